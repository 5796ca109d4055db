"""SRMA's two timescales over the one ascent loop.

Every round each worker reflects, and proposes edits to the execution memory that they share. Every few rounds the
orchestrator proposes edits to its strategy. An agent only ever sees `memories`, which only the gate changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from jumar.engine.ascent import Ascent
from jumar.engine.bout import Step
from jumar.engine.climb import certify, settle
from jumar.engine.concurrent import gather
from jumar.engine.errors import JumarError
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.ledger import Probe
from jumar.engine.notes import Edit, Level, Memories
from jumar.engine.probes import Outage, Outcome
from jumar.engine.release import Release

Arm = Literal["no-memory", "free-form", "self-gated", "grounded"]


class Stopped(JumarError):
    """An outage that has outlasted a model's own retries. Stopping loses nothing, and going on would waste rounds."""


@dataclass(frozen=True)
class Turn:
    """One agent's chance to reflect. The orchestrator's has the level `strategy`."""

    round: int
    level: Level
    worker: int
    memories: Memories


@dataclass(frozen=True)
class Proposal:
    turn: Turn
    edit: Edit
    step: Step
    incumbent: Memories
    """The memories that it was judged against, which earlier proposals of its round may have changed."""
    candidate: Memories


class Learner(Protocol):
    """What a task supplies. Each method sends its work to an actor through a `Crew`."""

    async def reflect(self, turn: Turn) -> Sequence[Edit]:
        """Edits drawn from this agent's experience."""

    async def risk(self, probe: Probe[Memories]) -> float | Outcome:
        """The verifier: run with `probe.candidate`, and see."""

    async def judge(self, turn: Turn, memories: Memories, edit: Edit) -> str | None:
        """For the self-gated arm: the grounds for refusing an edit on its text alone, if any."""


class Bilevel:
    """`cap` bounds each memory, in characters. With `slow=None` there is no orchestrator. The rest go to `Ascent`."""

    def __init__(
        self,
        learner: Learner,
        arm: Arm,
        start: Memories,
        gate: AscentSettings,
        *,
        workers: int = 1,
        slow: int | None = None,
        cap: int = 6000,
        **ascent: Any,
    ) -> None:
        self.learner, self.arm, self._workers, self._slow = learner, arm, workers, slow
        self.ascent: Ascent[Memories] = Ascent(
            Memories() if arm == "no-memory" else start,
            gate if arm == "grounded" else gate.model_copy(update={"rule": "always"}),
            join=lambda memories, edit: memories.joined(edit, cap),
            key=lambda memories: memories.key,
            **ascent,
        )
        self.proposals: list[Proposal] = []

    @property
    def memories(self) -> Memories:
        return self.ascent.incumbent

    async def learn(self, round: int) -> list[Proposal]:
        return await self.decide(await self.reflect(round))

    async def reflect(self, round: int) -> list[tuple[Turn, Edit]]:
        """All agents at once. Their edits come back in a fixed order, whoever finished first."""
        if self.arm == "no-memory":
            return []
        turns = [Turn(round, "execution", worker, self.memories) for worker in range(self._workers)]
        if self._slow and round % self._slow == 0:
            turns.append(Turn(round, "strategy", 0, self.memories))
        reflections = await gather(map(self.learner.reflect, turns))
        return [(turn, edit) for turn, edits in zip(turns, reflections, strict=True) for edit in edits if edit]

    async def decide(self, edits: Sequence[tuple[Turn, Edit]]) -> list[Proposal]:
        first = len(self.proposals)
        # A judge must see what the edit before left. The ascent sees to that itself for a verifier.
        for batch in [[each] for each in edits] if self.arm == "self-gated" else [edits]:
            for turn, edit in batch:
                veto = await self.learner.judge(turn, self.memories, edit) if self.arm == "self-gated" else None
                self.ascent.propose(edit, veto=veto)
            named = self.ascent.candidates
            for (turn, edit), step in zip(batch, await settle(self.ascent, self._risk), strict=True):
                self.proposals.append(Proposal(turn, edit, step, named[step.incumbent], named[step.candidate]))
        return self.proposals[first:]

    async def certify(self, baseline: Memories) -> Release[Memories]:
        return await certify(self.ascent, self._risk, baseline=baseline)

    async def _risk(self, probe: Probe[Memories]) -> float | Outcome:
        try:
            return await self.learner.risk(probe)
        except Outage as error:
            raise Stopped(str(error)) from None


@dataclass
class Acceptance:
    """How many proposals did harm or helped, by a risk measured apart from the gate, and how many were accepted."""

    harmful: int = 0
    harmful_accepted: int = 0
    helpful: int = 0
    helpful_accepted: int = 0

    def count(self, gain: float, accepted: bool) -> None:
        self.harmful += gain < 0
        self.harmful_accepted += gain < 0 and accepted
        self.helpful += gain > 0
        self.helpful_accepted += gain > 0 and accepted
