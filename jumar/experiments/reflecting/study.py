"""The course of a run: a pilot, then each arm's climb and certificate, then the audit."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from jumar.engine.attempts import Attempt
from jumar.engine.bilevel import Arm, Bilevel
from jumar.engine.errors import InputError
from jumar.engine.notes import Memories
from jumar.engine.probes import BudgetSpent
from jumar.engine.release import Release
from jumar.engine.task import Example
from jumar.experiments.models import Staff
from jumar.experiments.progress import log
from jumar.experiments.reflecting.allowance import Allowance
from jumar.experiments.reflecting.attempts import Attempts
from jumar.experiments.reflecting.inputs import Inputs
from jumar.experiments.reflecting.learner import TaskLearner, train_order
from jumar.experiments.reflecting.settings import ReflectSettings
from jumar.store.runs import Run

PILOT = 4


@dataclass(frozen=True)
class Climb:
    loop: Bilevel
    release: Release[Memories]
    by_round: list[Memories]
    """The memories before the first round, and after each."""
    train_risks: list[float]
    stopped: str


class Study:
    def __init__(self, settings: ReflectSettings, inputs: Inputs, staff: Staff, run: Run) -> None:
        self.settings, self.inputs, self.staff, self._run = settings, inputs, staff, run
        self.attempts = Attempts(inputs, staff, run, settings.worker.concurrency or settings.concurrency)
        self.splits, self.start = inputs.splits, inputs.start.memories
        self.climbs: dict[Arm, Climb] = {}
        self.audited: list[Example] = []

    async def carry_out(self) -> None:
        settings, budget, arms = self.settings, self.staff.budget, list(dict.fromkeys(self.settings.arms))
        allowance = Allowance.of(await self._pilot())
        test = allowance.affordable(self.splits.test, budget, 1 + len(arms), settings.test_items)
        self.splits = self.splits._replace(test=test)
        log.info("%s: %d train, %d gate and %d test examples.", self.inputs.task.name, *map(len, self.splits))
        with suppress(BudgetSpent):
            await self.attempts.all("verifier", self.start, test)
        climbing = [arm for arm in arms if arm != "no-memory"]
        baseline = allowance.cost(len(test))
        for arm in sorted(arms, key=lambda arm: arm in climbing):
            later = len(climbing) - 1 - climbing.index(arm) if arm in climbing else 0
            limits = zip((budget.max_calls, budget.max_tokens), baseline, strict=True)
            shares = [
                (limit - cost) * later / len(climbing) if later and limit < float("inf") else 0
                for limit, cost in limits
            ]
            with budget.holding_back(*shares):
                self.climbs[arm] = await self._climb(arm, allowance)
        self.climbs = {arm: self.climbs[arm] for arm in arms}
        await self._audit()

    def scored(self, memories: Memories, examples: list[Example]) -> list[Attempt]:
        """The attempts that were made, or none if any is missing."""
        found = [self.attempts.made.get((memories.key, example.id, 0)) for example in examples]
        return [attempt for attempt in found if attempt] if all(found) else []

    def audited_risk(self, memories: Memories) -> float:
        return 1 - fmean(attempt.grade.score for attempt in self.scored(memories, self.audited))

    async def _pilot(self) -> list[Attempt]:
        """A few attempts show what one costs, and whether the agent runs at all."""
        order = train_order(self.splits.train, bool(self.inputs.task.labels), self.settings.seed)
        try:
            pilot = await self.attempts.all("worker", self.start, list(islice(order, PILOT)))
            if all(attempt.grade.kind == "crashed" for attempt in pilot):
                pilot += await self.attempts.all("worker", self.start, list(islice(order, 2 * PILOT)))
        except BudgetSpent:
            return []
        if all(attempt.grade.kind == "crashed" for attempt in pilot):
            raise InputError(f"The first {len(pilot)} attempts all failed. {pilot[0].grade.diagnostic}")
        return pilot

    async def _climb(self, arm: Arm, allowance: Allowance) -> Climb:
        settings, splits = self.settings, self.splits
        learner = TaskLearner(settings, self.inputs, splits, self.attempts, self.staff.crew)
        loop = Bilevel(
            learner,
            arm,
            self.start,
            settings.gate,
            workers=settings.workers,
            slow=settings.slow if self.inputs.team else None,
            cap=settings.memory_size,
            items=[example.group for example in splits.gate],
            held_out=[example.group for example in splits.test],
            seed=settings.seed,
            journal=self._run,
            name=arm,
        )
        if not self.climbs:
            log.info("%s", loop.ascent.reach())
        by_round = [loop.memories]
        try:
            stopped = await self._rounds(loop, learner, allowance, by_round)
        except BudgetSpent:
            stopped = "the budget was reached"
        release = await loop.certify(self.start)
        train_risks = [fmean(risks) for risks in learner.train_risks if risks]
        return Climb(loop, release, by_round, train_risks, stopped)

    async def _rounds(self, loop: Bilevel, learner: TaskLearner, allowance: Allowance, by_round: list[Memories]) -> str:
        """Returns why the climb stopped."""
        budget, test, rounds, flawless = self.staff.budget, len(self.splits.test), self.settings.rounds, 0
        for number in range(0 if loop.arm == "no-memory" else rounds):
            learner.deal()
            grown = max(_size(loop.memories) - _size(self.start), 0)
            with budget.holding_back(*allowance.cost(test, grown)):
                edits = await loop.reflect(number)
            grown += sum(note.size for _, edit in edits for note in edit.add)
            try:
                with budget.holding_back(*allowance.cost(test, min(grown, self.settings.memory_size))):
                    decided = await loop.decide(edits)
            finally:
                by_round.append(loop.memories)
            learner.hear(decided)
            risks, kept = learner.train_risks[-1], sum(proposal.step.accepted for proposal in decided)
            line = "%s, round %d of %d: %.0f%% on its batch; %d of %d proposals kept; %d calls so far."
            log.info(
                line, loop.arm, number + 1, rounds, 100 - 100 * fmean(risks), kept, len(decided), budget.total.calls
            )
            if not loop.ascent.climbing:
                return "the budget was reached"
            flawless = 0 if any(risks) else flawless + len(risks)
            if flawless >= len(self.splits.train):
                return "no train example was left to learn from"
        return "all rounds were run"

    async def _audit(self) -> None:
        """After every certificate, so that nothing is chosen on it. It takes only what is left of a budget."""
        examples, climbs = self.splits.test[: self.settings.audit], self.climbs.values()
        memories = [each.candidate for climb in climbs for each in climb.loop.proposals]
        memories += [climb.by_round[0] for climb in climbs]
        if examples:
            log.info("Auditing %d memories on %d test examples.", len(set(memories)), len(examples))
        with suppress(BudgetSpent):
            for each in dict.fromkeys(memories):
                await self.attempts.all("verifier", each, examples)
            self.audited = examples


def _size(memories: Memories) -> int:
    return sum(note.size for note in (*memories.execution, *memories.strategy))
