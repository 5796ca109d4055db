"""A crew of Ray actors: one for each role and node, started when first needed and replaced when lost."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import ray
from ray.exceptions import NodeDiedError, ObjectLostError, OutOfMemoryError, RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from jumar.actors.line import Line
from jumar.actors.shell import Shell
from jumar.cluster.nodes import nodes_with
from jumar.engine.concurrent import gather
from jumar.engine.crew import CrewFailure
from jumar.engine.model import Models, OnText

T = TypeVar("T")
MAX_LOSSES = 3
"""How often one piece of work may lose its actor before it is taken for the cause."""
LOSSES = (RayActorError, OutOfMemoryError, NodeDiedError, ObjectLostError)

log = logging.getLogger("jumar")


class _ActorLost(Exception):
    pass


@dataclass
class _Seat:
    options: dict[str, Any]
    load: int = 0
    line: Line | None = None
    actor: Any = None
    pid: int | None = None
    pumps: set[asyncio.Task[None]] = field(default_factory=set)


class RayCrew:
    """Make it inside `ray_session`, on the event loop. Its actors reach `models` through this process."""

    def __init__(self, models: Models, model_roles: Sequence[str] | None = None) -> None:
        self._models, self._model_roles = models, list(models if model_roles is None else model_roles)
        self._seats: dict[str, list[_Seat]] = {}

    def hire(self, role: str, *, count: int | None = None, **options: Any) -> None:
        if count is None:
            nodes = nodes_with("CPU")
            places = [{"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=True)} for node in nodes]
        else:
            places = [{}] * count
        self._seats[role] = [_Seat({"num_cpus": 0} | place | options) for place in places or [{}]]
        for seat in self._seats[role]:
            self._fill(role, seat)

    def cores(self) -> int:
        return max(int(ray.cluster_resources().get("CPU", 1)), 1)

    def pids(self, role: str) -> list[int]:
        return [seat.pid for seat in self._seats.get(role, ()) if seat.pid]

    async def run(
        self, role: str, work: Callable[..., Awaitable[T]], *arguments: Any, on_text: OnText | None = None
    ) -> T:
        """With `on_text`, `work` is given one too, and what it passes there arrives here."""
        if role not in self._seats:
            self.hire(role)
        for _ in range(MAX_LOSSES + 1):
            seat = min(self._seats[role], key=lambda seat: seat.load)
            seat.load += 1
            try:
                return await (seat.line or self._fill(role, seat)).call((work, arguments), on_text)
            except _ActorLost as lost:
                cause = lost
            finally:
                seat.load -= 1
        raise CrewFailure(f"The {role}'s actor died {MAX_LOSSES + 1} times on the same work: {cause}")

    async def close(self) -> None:
        pumps = [pump for seats in self._seats.values() for seat in seats for pump in seat.pumps]
        for pump in pumps:
            pump.cancel()
        await asyncio.gather(*pumps, return_exceptions=True)
        for seat in (seat for seats in self._seats.values() for seat in seats if seat.actor):
            ray.kill(seat.actor)

    def _fill(self, role: str, seat: _Seat) -> Line:
        seat.actor = ray.remote(Shell).options(**seat.options).remote(role, self._model_roles)
        seat.line = Line(self._call_model)
        seat.pumps.add(asyncio.create_task(self._pump(role, seat, seat.actor, seat.line)))
        return seat.line

    async def _pump(self, role: str, seat: _Seat, actor: Any, line: Line) -> None:
        async def send() -> None:
            while True:
                await actor.deliver.remote(await line.collect())

        async def receive() -> None:
            while True:
                line.deliver(await actor.collect.remote())

        try:
            seat.pid = await actor.start.remote()
            await gather([send(), receive()])
        except Exception as error:
            ray.kill(actor)
            seat.line = seat.actor = seat.pid = None
            if isinstance(error, LOSSES):
                log.warning("The %s's actor was lost, and is replaced.", role)
                line.break_off(_ActorLost(" ".join(str(error).split())[-300:]))
            else:
                line.break_off(CrewFailure(f"Work could not travel to or from the {role}'s actor: {str(error)[-600:]}"))

    async def _call_model(self, payload: Any, on_text: OnText | None) -> Any:
        role, request = payload
        return await (self._models[role].complete(request, on_text) if request else self._models[role].identify())
