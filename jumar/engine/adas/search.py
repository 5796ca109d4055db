"""The search, a round at a time: `propose` adds entries to the archive, and `race` has the ascent loop judge them.

To resume, run it again on the same journal. Entries and answers that are there are taken from it.
"""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from jumar.engine.adas.agent import Agent
from jumar.engine.adas.answering import Respond, Setup
from jumar.engine.adas.archive import Entry, Results
from jumar.engine.adas.designer import Designer, Rehearse
from jumar.engine.adas.lineage import Lineage
from jumar.engine.adas.plan import Plan
from jumar.engine.adas.playoff import Stage, play_off
from jumar.engine.ascent import Ascent
from jumar.engine.bilevel import Stopped
from jumar.engine.climb import settle
from jumar.engine.concurrent import gather
from jumar.engine.crew import Crew
from jumar.engine.errors import JumarError
from jumar.engine.ledger import Journal, Probe
from jumar.engine.model import RequestRefused
from jumar.engine.probes import BudgetSpent, Outage, Outcome
from jumar.engine.task import Splits, Task

SATURATED = 0.95
SEED_QUESTIONS = 256
"""The most on which the best seed is chosen."""

log = logging.getLogger("jumar")


class Search:
    def __init__(
        self,
        plan: Plan,
        task: Task,
        splits: Splits,
        setup: Setup,
        seeds: Sequence[Agent],
        crew: Crew,
        respond: Respond,
        rehearse: Rehearse,
        journal: Journal,
    ) -> None:
        self.plan, self.task, self.splits, self.setup, self.journal = plan, task, splits, setup, journal
        self.results = Results(task, respond, journal)
        self.lineage = Lineage(self.results, splits.gate)
        self.winner = self.best_seed = seeds[0]
        self.stages: list[Stage] = []
        self.warnings: list[str] = []
        self.stopped = ""
        """Why the search ended, once it has."""
        self.ascent = Ascent(
            seeds[0],
            plan.ascent,
            items=[example.group for example in splits.gate[: plan.race_questions]],
            held_out=[example.group for example in splits.test],
            key=lambda agent: agent.id,
            lookahead=plan.width,
            seed=setup.seed,
            journal=journal,
        )
        self._seeds = seeds
        self.designer = Designer(plan, task, splits, setup, crew, rehearse, self.results, self.lineage)
        self._recorded = {record["number"]: Entry(**record) for record in journal.records("agent")}
        self._round: list[Entry] = []
        self._orders: dict[int, list[int]] = {}

    async def run(self) -> None:
        """With no Tune to drive it."""
        while await self.propose():
            await self.race()

    async def propose(self) -> bool:
        """Open the next round. False when the search is over."""
        try:
            if not self.ascent.climbing:
                raise BudgetSpent
            self._round = await self._next_entries() if self.lineage.entries else self._seed_entries()
        except BudgetSpent:
            self._round, self.stopped = [], "the budget was spent"
        for entry in self._round:
            if entry.number not in self._recorded:
                self.journal.append("agent", **entry.model_dump())
            self.lineage.add(entry)
            if entry.number:
                order = self.ascent.plan(self.ascent.propose(entry, veto=entry.fault))
                self._orders[entry.number] = [probe.item for probe in order]
        if not self._round:
            self.stopped = self.stopped or "every generation was tried"
        return bool(self._round)

    async def race(self, respond: Respond | None = None) -> None:
        """Decide the open round. `respond` says where its agents run."""
        if len(self._round) == 1 and not self._round[0].number:  # a lone seed has no rival, and still needs a score
            await self._score_alone(self._round[0], respond)
        for step in await settle(self.ascent, partial(self.score, respond=respond)):
            entry = self.lineage.entries[step.number + 1]
            self.lineage.decide(entry.number, step, self._orders.pop(entry.number))
            outcome = f"not raced. {entry.fault.splitlines()[-1][:200]}" if entry.fault else str(step)
            log.info("%s", f"{entry.number}. {entry.name!r}: {outcome}".encode("unicode_escape").decode())
        if not self._round[0].generation:
            self.best_seed = self.ascent.incumbent
            self._check_seeds()

    async def choose(self) -> None:
        """Name the winner and the best seed, once the last round is over."""
        self.winner = self.ascent.incumbent
        if self.plan.strategy == "race":
            entries, questions = self.lineage.ranked(), len(self.splits.gate)
            self.winner, self.stages = await self._play_off("all", self.winner, entries, questions)
            seeds = [entry for entry in entries if not entry.generation]
            if any(seed.id == self.winner.id for seed in seeds):
                self.best_seed = self.winner
            else:
                self.best_seed, _ = await self._play_off("seeds", self.best_seed, seeds, min(questions, SEED_QUESTIONS))

    def racing(self, code: str) -> Entry | None:
        """The entry with this code, while the gate still wants its answers."""
        entries = (entry for entry in self._round if entry.number and entry.code == code)
        return next((entry for entry in entries if not self.is_decided(entry.number)), None)

    def is_decided(self, number: int) -> bool:
        """Whether this entry exists and wants no more answers, at least until the incumbent changes."""
        return number < len(self.lineage.entries) and not self.ascent.is_open(number - 1)

    async def score(self, probe: Probe[Agent], respond: Respond | None = None) -> Outcome:
        example = getattr(self.splits, probe.split)[probe.item]
        try:
            result = await self.results.of(probe.candidate, example, probe.split, respond)
        except Outage as outage:  # or each later candidate would be designed only to end undecided
            raise Stopped(str(outage)) from None
        return Outcome(1 - result.score, result.tokens)

    async def _play_off(
        self, name: str, leader: Agent, others: Sequence[Agent], questions: int
    ) -> tuple[Agent, list[Stage]]:
        """Journalled, because a resumed run finds less of the budget left than the first did."""
        record = next((record for record in self.journal.records("play-off") if record["name"] == name), None)
        if record is None:
            entrants = [leader, *(agent for agent in others if agent.id != leader.id)]
            record = {"name": name, "stages": await play_off(entrants, questions, self.plan.gate, self.score)}
            self.journal.append("play-off", **record)
        stages = [Stage.model_validate(stage) for stage in record["stages"]]
        for stage in stages:
            for agent_id in stage.agents:
                self.lineage.judge(agent_id, range(stage.questions))
        return self.lineage.first[stages[-1].agents[0]] if stages else leader, stages

    def _seed_entries(self) -> list[Entry]:
        return [self._recorded.get(n) or Entry(**dict(seed), number=n) for n, seed in enumerate(self._seeds)]

    async def _next_entries(self) -> list[Entry]:
        """Repairs of the last round's failures, then new designs."""
        entries, designer = self.lineage.entries, self.designer
        repairable = [
            entry
            for entry in self._round
            if entry.generation and entry.repairs < self.plan.repairs and self.plan.strategy != "opro"
        ]
        faults = await gather(map(designer.fault_after_race, repairable))
        broken = [(entry, fault) for entry, fault in zip(repairable, faults, strict=True) if fault]
        done = max(entry.generation for entry in entries)
        count = min(self.plan.width - len(broken), self.plan.generations - done)
        random = np.random.default_rng([self.setup.seed, len(entries)])
        parents = self.lineage.parents(count, random) if self.plan.strategy == "race" else [None] * count
        orders = [(entry.generation, entry, fault) for entry, fault in broken]
        orders += [(done + turn, parent, "") for turn, parent in enumerate(parents, 1)]  # type: ignore[misc]
        made = await gather(self._make(number, *order) for number, order in enumerate(orders, len(entries)))
        return self._without_duplicates(made) if self.plan.strategy == "race" else made

    async def _make(self, number: int, generation: int, parent: Entry | None, mend: str) -> Entry:
        if number in self._recorded:
            return self._recorded[number]
        designer, repairs = self.designer, parent.repairs + 1 if parent and mend else 0
        try:
            agent = await (
                designer.repair(number, parent, mend) if parent and mend else designer.design(number, parent)
            )
            fault = await designer.fault_before_race(agent)
        except RequestRefused as refusal:
            agent, fault, repairs = Agent.of("", ""), f"The meta-agent gave no design. {refusal}", self.plan.repairs
        return Entry(
            **dict(agent),
            number=number,
            generation=generation,
            parent=parent.id if parent else None,
            repairs=repairs,
            fault=fault,
        )

    def _without_duplicates(self, made: list[Entry]) -> list[Entry]:
        seen, kept = dict(self.lineage.first), []
        for entry in made:
            twin = seen.setdefault(entry.id, entry)
            is_copy = twin is not entry and not entry.fault
            fault = f"It is the same code as {twin.name!r}. Change what the agent does."
            kept.append(entry.model_copy(update={"fault": fault}) if is_copy else entry)
        return kept

    async def _score_alone(self, seed: Entry, respond: Respond | None) -> None:
        items = range(len(self.splits.gate[: self.plan.race_questions]))
        try:
            await gather(self.score(Probe(seed, seed.id, "gate", item, 0), respond) for item in items)
            self.lineage.judge(seed.id, items)
        except BudgetSpent:
            self.ascent.stop()

    def _check_seeds(self) -> None:
        if not (standing := self.lineage.standing(self.best_seed.id)):
            return
        examples = self.lineage.judged_on(self.best_seed.id)
        if standing.outcomes.get("crashed") == standing.questions:
            error = self.results.known[self.best_seed.id, examples[0].id].error
            raise JumarError(f"Even the best seed fails on every question:\n{error}")
        if standing.score >= SATURATED:
            self.warnings.append(
                f"The seed {self.best_seed.name} already scores {standing.score:.1%}, which leaves a search almost "
                "nothing to find. Use harder questions or a smaller model."
            )
            log.warning("%s", self.warnings[-1])
