"""Calls in both directions between the driver and one actor, carried in batches.

An actor cannot call the driver, where the cache and the budgets are. So each side queues messages, and the driver
delivers its own and collects the actor's.
"""

import asyncio
import itertools
import time
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

from jumar.engine.errors import JumarError
from jumar.engine.model import OnText

Message = tuple[Literal["call", "streamed call", "text", "result", "failure", "cancel"], int, Any]
Serve = Callable[[Any, OnText | None], Awaitable[Any]]

PAUSE_SHARE, LONGEST_PAUSE = 0.05, 0.025
"""A batch costs Ray more CPU than several calls do. So batches are spaced by a share of the time that a call takes."""


class Line:
    """One end. `serve` answers the other end's calls."""

    def __init__(self, serve: Serve) -> None:
        self._serve = serve
        self._outbox: list[Message] = []
        self._has_mail = asyncio.Event()
        self._usual_seconds = self._next_batch = 0.0
        self._numbers = itertools.count()
        self._asked: dict[int, tuple[asyncio.Future[Any], OnText | None]] = {}
        self._serving: dict[int, asyncio.Task[None]] = {}

    async def call(self, payload: Any, on_text: OnText | None = None) -> Any:
        number, future = next(self._numbers), asyncio.get_running_loop().create_future()
        self._asked[number] = future, on_text
        self._post("streamed call" if on_text else "call", number, payload)
        began = time.monotonic()
        try:
            return await future
        except asyncio.CancelledError:
            self._post("cancel", number, None)
            raise
        finally:
            del self._asked[number]
            self._note_time(began)

    async def collect(self) -> list[Message]:
        """Wait for messages to the other end, and take them all."""
        await self._has_mail.wait()
        await asyncio.sleep(self._next_batch - time.monotonic())
        self._next_batch = time.monotonic() + min(PAUSE_SHARE * self._usual_seconds, LONGEST_PAUSE)
        self._has_mail.clear()
        messages, self._outbox = self._outbox, []
        return messages

    def deliver(self, messages: list[Message]) -> None:
        for kind, number, payload in messages:
            if kind in ("call", "streamed call"):
                on_text = partial(self._post, "text", number) if kind == "streamed call" else None
                self._serving[number] = asyncio.create_task(self._answer(number, payload, on_text))
                self._serving[number].add_done_callback(partial(self._serving.pop, number))
            elif kind == "cancel":
                if number in self._serving:
                    self._serving[number].cancel()
            elif number in self._asked and not self._asked[number][0].done():
                future, listener = self._asked[number]
                if kind != "text":
                    future.set_result(payload) if kind == "result" else future.set_exception(payload)
                elif listener:
                    listener(payload)

    def break_off(self, error: Exception) -> None:
        """Fail this end's calls. What it is serving goes on, since those replies are paid for and will be wanted."""
        self.deliver([("failure", number, error) for number in self._asked])

    async def _answer(self, number: int, payload: Any, on_text: OnText | None) -> None:
        began = time.monotonic()
        try:
            self._post("result", number, await self._serve(payload, on_text))
        except JumarError as error:
            self._post("failure", number, error)
        except Exception:  # it may be of a class that the other end cannot rebuild
            self._post("failure", number, RuntimeError(traceback.format_exc()))
        self._note_time(began)

    def _note_time(self, began: float) -> None:
        """Down at once and up slowly, so that quick calls are not held up by slow ones."""
        self._usual_seconds = min(time.monotonic() - began, self._usual_seconds + LONGEST_PAUSE)

    def _post(self, kind: Any, number: int, payload: Any) -> None:
        self._outbox.append((kind, number, payload))
        self._has_mail.set()
