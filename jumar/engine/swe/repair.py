"""Repair one issue on the bilevel loop. The workboard is the workers' memory: the patch so far, and notes on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from jumar.engine.attempts import clipped
from jumar.engine.bilevel import Bilevel, Proposal, Turn
from jumar.engine.budget import Usage
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.ledger import Probe
from jumar.engine.model import Model, RequestRefused, chat
from jumar.engine.notes import Edit, Memories, Note, Notes
from jumar.engine.probes import BudgetSpent, Outage
from jumar.engine.swe import briefs
from jumar.engine.swe.briefs import Brief, Stint, page
from jumar.engine.swe.instances import Issue
from jumar.engine.swe.patches import rebased
from jumar.engine.swe.verifier import Site, Verifier

Arm = Literal["gated", "free-form", "single"]
SHOWN_PATCH, LONGEST_NOTE = 8000, 1200
TRIES_TO_REPRODUCE = 2


@dataclass(frozen=True)
class Team:
    workers: int
    rounds: int
    brief: Brief
    """What every brief of the run has in common."""
    agent: Callable[..., Stint]
    """Runs one agent in a workspace."""
    orchestrator: Model


class Decided(BaseModel):
    round: int
    worker: int
    verdict: str
    risk_before: float | None
    risk: float | None
    finding: str
    note: str
    patch: str


class Solution(BaseModel):
    patch: str = ""
    risk: float | None = None
    is_verified: bool | None = None
    """The gate's own verdict: there are reproductions, and the patch passes them all."""
    reproductions: dict[str, str] = {}
    existing_tests: list[str] = []
    decisions: list[Decided] = []
    is_out_of_budget: bool = False
    cost: Usage = Field(default_factory=Usage)


@dataclass(frozen=True)
class _Change(Edit):
    """A worker's patch and note. With a `start`, only the files changed since are taken, as in a shared tree."""

    patch: str = ""
    start: str | None = None

    def __bool__(self) -> bool:
        return True

    def applied(self, notes: Notes, cap: int) -> Notes:
        patch = self.patch if self.start is None else rebased(self.start, self.patch, notes[0].text)
        return Note(patch), *dict.fromkeys([*notes[1:], *self.add])


def _patch(board: Memories) -> str:
    return board.execution[0].text


class Repair:
    """A `Learner`. `on_stint` is given each agent's work, under a label."""

    def __init__(
        self,
        issue: Issue,
        arm: Arm,
        team: Team,
        site: Site,
        verifier: Verifier,
        on_stint: Callable[[str, Stint], object],
    ) -> None:
        self._team = replace(team, workers=1, rounds=1) if arm == "single" else team
        self._issue, self._is_gated, self._site, self._verifier = issue, arm == "gated", site, verifier
        self._on_stint, self._solution = on_stint, Solution()
        self._tasks: Sequence[str] = ()
        self._context: dict[str, str] = {}

    async def solve(self) -> Solution:
        gate, start = AscentSettings(rule="strict", retries=0), Memories((Note(""),))
        loop = Bilevel(
            self, "grounded" if self._is_gated else "free-form", start, gate, workers=self._team.workers, items=1
        )
        try:
            if self._is_gated:
                await self._reproduce()
            for round in range(self._team.rounds):
                await self._split(round, loop.memories)
                edits = await loop.reflect(round)
                if self._is_gated:
                    await self._verifier.widen(edit.patch for _, edit in edits if isinstance(edit, _Change))
                await self._record(await loop.decide(edits))
                if self._is_gated and not (await self._verifier.examine(_patch(loop.memories))).risk:
                    break  # nothing can be strictly better
        except BudgetSpent:
            self._solution.is_out_of_budget = True
        return await self._conclude(_patch(loop.memories))

    async def reflect(self, turn: Turn) -> Sequence[Edit]:
        task = page(self._context | {"Your part": self._tasks[turn.worker], "Instructions": briefs.REPAIR})
        start, draw = _patch(turn.memories), turn.round * self._team.workers + turn.worker
        stint = await self._work(f"round-{turn.round + 1}.worker-{turn.worker + 1}", task, start, draw)
        notes = (Note(f"Worker {turn.worker + 1}: {clipped(stint.note, LONGEST_NOTE)}"),) if stint.note else ()
        merged = _Change(notes, patch=stint.patch, start=start)
        # A later worker's patch may be better without what an earlier one has just added.
        return (
            [merged, replace(merged, start=None)]
            if self._is_gated and turn.worker and stint.patch != start
            else [merged]
        )

    async def risk(self, probe: Probe[Memories]) -> float:
        return (await self._verifier.examine(_patch(probe.candidate))).risk

    async def judge(self, turn: Turn, memories: Memories, edit: Edit) -> str | None:
        return None

    async def _reproduce(self) -> None:
        """Before any patch exists, so that no test is written to suit one."""
        refused: dict[str, str] = {}
        for attempt in range(TRIES_TO_REPRODUCE):
            earlier = "\n".join(f"{name}: {why}" for name, why in refused.items())
            task = page({"Issue": self._issue.statement, "Scripts refused": earlier, "Instructions": briefs.REPRODUCE})
            refused = await self._verifier.admit((await self._work(f"tester-{attempt + 1}", task, "", attempt)).scripts)
            if self._verifier.reproductions:
                return

    async def _split(self, round: int, board: Memories) -> None:
        self._context = {
            "Issue": self._issue.statement,
            "Changes so far, already in /testbed": clipped(_patch(board), SHOWN_PATCH),
            "Workboard": "\n".join(note.text for note in board.execution[1:]),
            "Test results": await self._results(board) if self._is_gated and round else "",
        }
        workers, reply = self._team.workers, ""
        if workers > 1:
            prompt = page(self._context | {"Instructions": briefs.SPLIT.format(workers=workers)})
            request = chat(prompt, schema=briefs.tasks_schema(workers), sample=self._team.brief.sample + round)
            try:
                answer = await self._team.orchestrator.complete(request)
            except RequestRefused:
                pass
            else:
                self._solution.cost.add(answer.prompt_tokens, answer.reply_tokens, cached=False)
                reply = answer.text
        self._tasks = briefs.read_tasks(reply, workers)

    async def _results(self, board: Memories) -> str:
        """What the tests showed. A rejected note is never passed on."""
        now = await self._verifier.examine(_patch(board))
        rejected = [each for each in self._solution.decisions if each.verdict == "rejected"]
        lines = [f"Round {each.round}, worker {each.worker} was rejected: {each.finding}." for each in rejected]
        return "\n".join([*lines, f"Now: {now}.", now.output])

    async def _work(self, label: str, task: str, patch: str, draw: int) -> Stint:
        brief = replace(self._team.brief, task=task, patch=patch, sample=self._team.brief.sample + draw)
        self._on_stint(label, stint := await self._site(self._team.agent, brief, role="worker"))
        cost = self._solution.cost
        cost.calls += stint.calls
        cost.prompt_tokens += stint.prompt_tokens
        cost.reply_tokens += stint.reply_tokens
        return stint

    async def _record(self, proposals: Sequence[Proposal]) -> None:
        seen = set()
        for proposal in proposals:
            turn, step, patch = proposal.turn, proposal.step, _patch(proposal.candidate)
            if step.reason == "outage":
                raise Outage(step.detail)
            if (turn.worker, patch) not in seen:
                seen.add((turn.worker, patch))
                decided = Decided(
                    round=turn.round + 1,
                    worker=turn.worker + 1,
                    verdict=step.verdict,
                    risk_before=step.incumbent_risk,
                    risk=step.candidate_risk,
                    finding=str(await self._verifier.examine(patch)) if self._is_gated else "",
                    note="".join(note.text for note in proposal.edit.add),
                    patch=patch,
                )
                self._solution.decisions.append(decided)

    async def _conclude(self, patch: str) -> Solution:
        solution, verifier = self._solution, self._verifier
        solution.patch = patch
        if self._is_gated:
            finding = await verifier.examine(patch)
            solution.risk = finding.risk
            solution.is_verified = bool(verifier.reproductions) and not finding.unfixed and finding.risk < 1
            solution.reproductions = {check.name: check.source for check in verifier.reproductions}
            solution.existing_tests = [check.name for check in verifier.existing]
        return solution
