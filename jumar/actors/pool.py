"""Spread independent work over actors that may die, or be slow to get a place."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray
from ray.exceptions import RayActorError, RayTaskError

from jumar.engine.errors import JumarError

IN_FLIGHT = 2  # the second call hides the round trip of the first
MOST_ATTEMPTS = 4
SECONDS_BETWEEN_LOOKS = 2.0
SECONDS_BEFORE_NOTICE = 30.0

Item = TypeVar("Item")

log = logging.getLogger("jumar")


def spread(
    items: Sequence[Item], start: Callable[[], Any], call: Callable[[Any, Item], Any], room: Callable[[int], int]
) -> Iterator[tuple[Item, Any]]:
    """Yield each item with its result, once, as they finish.

    `start` makes an actor, and `call` sends it an item. `room` is how many actors to have for so many unfinished items;
    it is asked again now and then, so that new nodes get work. An actor is fed only once it runs. A dead one's items go
    to others.
    """
    waiting, deaths = deque(range(len(items))), Counter[int | None]()
    actors: set[Any] = set()
    pending: dict[Any, tuple[Any, int | None]] = {}  # None stands for an actor's start
    finished, began, next_look = 0, time.monotonic(), 0.0

    def feed(actor: Any) -> None:
        if waiting and actor in actors:
            index = waiting.popleft()
            pending[call(actor, items[index])] = actor, index

    try:
        while finished < len(items):
            if time.monotonic() > next_look:
                next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
                for _ in range(min(max(room(len(items) - finished), 1), len(items) - finished) - len(actors)):
                    actors.add(actor := start())
                    pending[actor.__ray_ready__.remote()] = actor, None
                if time.monotonic() > began + SECONDS_BEFORE_NOTICE and all(i is None for _, i in pending.values()):
                    began = time.monotonic()
                    log.warning("Waiting for Ray to place an actor. Free now: %s", ray.available_resources())
            for done in _finished(list(pending)):
                actor, index = pending.pop(done)
                try:
                    result = ray.get(done)
                except RayActorError as error:
                    actors.discard(actor)
                    deaths[index] += 1
                    if deaths[index] >= MOST_ATTEMPTS and (index is not None or not finished):
                        raise JumarError(f"An actor died {deaths[index]} times on the same work: {error}") from None
                    if index is not None:
                        waiting.appendleft(index)
                    for idle in actors - {busy for busy, _ in pending.values()}:
                        feed(idle)
                    continue
                except RayTaskError as error:
                    raise error.cause from error
                for _ in range(1 if index is not None or len(waiting) < len(actors) * IN_FLIGHT else IN_FLIGHT):
                    feed(actor)
                if index is not None:
                    finished, deaths[None] = finished + 1, 0
                    yield items[index], result
    finally:
        for actor in actors:
            ray.kill(actor)


def _finished(calls: list[Any]) -> list[Any]:
    """Wait for one, then take all that are there: a wait costs time in step with the number of calls."""
    if not calls:
        time.sleep(SECONDS_BETWEEN_LOOKS / 10)
        return []
    ray.wait(calls, timeout=SECONDS_BETWEEN_LOOKS)
    return ray.wait(calls, num_returns=len(calls), timeout=0)[0]
