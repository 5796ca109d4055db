"""Every attempt of a run. Each is made once, on an actor, and journalled, whichever arm or stage asks for it."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from pydantic import TypeAdapter

from jumar.adapters.command_scorer import CommandScorer
from jumar.engine import team
from jumar.engine.attempts import Attempt
from jumar.engine.concurrent import gather_some
from jumar.engine.notes import Memories
from jumar.engine.roles import CONCURRENCY
from jumar.engine.task import Example
from jumar.experiments.models import Staff
from jumar.experiments.reflecting.inputs import Inputs
from jumar.store.runs import Run

OWN_CALLS = "agent"
"""The role under which an agent that calls its own model is counted: one call for each attempt."""


class Attempts:
    def __init__(self, inputs: Inputs, staff: Staff, run: Run, concurrency: int | None) -> None:
        self._inputs, self._staff, self._run = inputs, staff, run
        self._stored: TypeAdapter[Attempt] = TypeAdapter(team.Episode if inputs.team else Attempt)
        self._is_opaque = not inputs.acting_roles
        # Twice the requests in flight, so that the next are always waiting at the model.
        bound = concurrency or CONCURRENCY
        self._at_once = bound if self._is_opaque else min(max(2 * bound, 128), 4096)
        self._slots = asyncio.Semaphore(self._at_once)
        self._has_worked = False
        self._in_flight: dict[tuple[str, str, int], asyncio.Lock] = {}
        self.made: dict[tuple[str, str, int], Attempt] = {}
        for record in run.records("attempt"):
            self._note(
                (record["memory"], record["example"], record["draw"]), self._stored.validate_python(record["result"])
            )

    async def all(self, role: str, memories: Memories, examples: Sequence[Example]) -> list[Attempt]:
        return await gather_some(partial(self.one, role, memories), examples, self._at_once)

    async def one(self, role: str, memories: Memories, example: Example, draw: int = 0) -> Attempt:
        key = memories.key, example.id, draw
        if key in self.made:
            return self.made[key]
        async with self._in_flight.setdefault(key, asyncio.Lock()), self._slots:
            if key not in self.made:
                async with self._staff.budget.room_for(0) if self._is_opaque else nullcontext():
                    attempt = await self._make(role, memories, example, draw)
                    self._note(key, attempt)
                    if self._has_worked:  # until then the folder stays free for a mended agent
                        result = self._stored.dump_python(attempt)
                        self._run.append("attempt", memory=memories.key, example=example.id, draw=draw, result=result)
                del self._in_flight[key]
        return self.made[key]

    async def _make(self, role: str, memories: Memories, example: Example, draw: int) -> Attempt:
        if self._inputs.team:
            return await team.play(self._inputs.team, self._staff.crew, memories, example, draw)
        crew, solo, grader = self._staff.crew, self._inputs.solo, self._inputs.grader
        if isinstance(grader.scorer, CommandScorer):
            return await grader.grade(example, await crew.run(role, solo.answer, memories.execution, example, draw))
        return await crew.run(role, solo.attempt, grader, memories.execution, example, draw)

    def _note(self, key: tuple[str, str, int], attempt: Attempt) -> None:
        self.made[key] = attempt
        self._has_worked |= attempt.grade.kind != "crashed"
        if self._is_opaque:
            self._staff.budget.count(OWN_CALLS, 0, 0, cached=False)
