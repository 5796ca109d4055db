"""Where new agents come from, under each strategy, and what sends one back for repair."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from jumar.engine.adas import meta, prompts
from jumar.engine.adas.agent import Agent, flaw
from jumar.engine.adas.answering import META, Question, Response, Setup, is_grid_task
from jumar.engine.adas.archive import Entry, Results
from jumar.engine.adas.lineage import Lineage
from jumar.engine.adas.plan import Plan
from jumar.engine.adas.seeds import chain_of_thought
from jumar.engine.attempts import clipped
from jumar.engine.concurrent import gather
from jumar.engine.crew import Crew
from jumar.engine.task import Splits, Task, position

Rehearse = Callable[[str, Question, str], Awaitable[Response]]
"""Runs code on a question with a scripted model that puts this text in every free field."""
FILLERS = ("1", "True")
BROKEN_BELOW = 0.01
LEADERS = 8


@dataclass(frozen=True)
class Designer:
    plan: Plan
    task: Task
    splits: Splits
    setup: Setup
    crew: Crew
    rehearse: Rehearse
    results: Results
    lineage: Lineage

    async def design(self, number: int, parent: Entry | None) -> Agent:
        if self.plan.strategy == "opro":
            return await self._new_instruction(number)
        last = self.lineage.entries[-1]
        previous = last.code if self.plan.strategy == "paper" and last.generation else ""
        prompt = await self._prompt(number, parent)
        return await self.crew.run(META, meta.design, prompt, previous, self.plan.reflections, self._sample(number))

    async def repair(self, number: int, entry: Entry, fault: str) -> Agent:
        prompt = await self._prompt(number, None) if self.plan.strategy == "paper" else self._briefing()
        return await self.crew.run(META, meta.repair, prompt, entry, fault, self._sample(number))

    async def fault_before_race(self, agent: Agent) -> str | None:
        """What can be found without spending a token."""
        return flaw(agent.code) or (await self.dry_run(agent) if self.plan.strategy == "race" else None)

    async def dry_run(self, agent: Agent) -> str | None:
        """One crash may be the script's doing, so it takes one on every script."""
        question = Question.of(self.task, (self.splits.train or self.splits.gate)[0])
        trials = await gather(self.rehearse(agent.code, question, filler) for filler in FILLERS)
        if all(trial.error for trial in trials):
            return f"In a dry run, where the model wrote {FILLERS[0]!r} in every free field:\n{trials[0].error}"
        return None

    async def fault_after_race(self, entry: Entry) -> str | None:
        if entry.fault or not (standing := self.lineage.standing(entry.id)):
            return entry.fault
        if self.plan.strategy == "paper":
            results = await self.results.over(entry, self.splits.gate, "gate")
            nothing_right = "It got almost no question right." if standing.score < BROKEN_BELOW else None
            return next((result.error for result in results if result.error), nothing_right)
        if 2 * standing.outcomes.get("crashed", 0) < standing.questions:
            return None
        results = await self.results.over(entry, self.splits.train, "train")  # a traceback may quote its question
        return next((result.error for result in results if result.error), None)

    def _sample(self, number: int) -> int:
        return (self.setup.seed << 20) + number

    def _briefing(self) -> str:
        sample = Question.of(self.task, self.splits.train[0]).shown["text"] if self.splits.train else "None is shown."
        return prompts.briefing(self.setup, is_grid_task(self.task), sample)

    async def _prompt(self, number: int, parent: Entry | None) -> str:
        lineage = self.lineage
        if parent is None:
            repaired = {entry.parent for entry in lineage.entries if entry.repairs}
            kept = [entry for entry in lineage.entries if entry.id not in repaired]
            archive = [(entry, entry.generation, got) for entry in kept if (got := lineage.standing(entry.id))]
            return f"{self._briefing()}\n\n{prompts.whole_archive(archive)}"
        results = await self.results.over(parent, self.splits.train, "train")
        failures = [pair for pair in zip(self.splits.train, results, strict=True) if pair[1].score < 1]
        failures.sort(key=lambda pair: position(number, pair[0].id))  # so that siblings learn from different ones
        leaders = [
            f"- {entry.name}: {got.score:.0%} right, at {got.calls:.1f} calls a question. {clipped(entry.thought, 200)}"
            for entry in lineage.ranked()[:LEADERS]
            if (got := lineage.standing(entry.id))
        ]
        edited = sorted(lineage.entries, key=lambda entry: (entry.parent != parent.id, -entry.number))
        edits = [self._edit(entry) for entry in edited if entry.generation]
        body = prompts.one_parent(parent, failures, leaders, edits, self.plan.prompt_characters)
        return f"{self._briefing()}\n\n{body}"

    def _edit(self, entry: Entry) -> str:
        step, source = self.lineage.steps[entry.number], self.lineage.first[entry.parent or entry.id].name
        if step.gain:
            rival = self.lineage.first[step.incumbent].name
            effect = (
                f"{100 * step.gain.estimate:+.0f} points against {rival} on {step.probes} questions, {step.verdict}"
            )
        else:
            effect = "failed: " + clipped((entry.fault or step.reason).splitlines()[-1], 150)
        return f"- {entry.name}, from {source} ({clipped(' '.join(entry.thought.split()), 200)}): {effect}"

    async def _new_instruction(self, number: int) -> Agent:
        scored = [
            (entry.thought, got.score)
            for entry in self.lineage.first.values()
            if (got := self.lineage.standing(entry.id))
        ]
        prompt = prompts.instructions_so_far(scored, self.splits.train[:3])
        instruction = await self.crew.run(META, meta.instruct, prompt, self._sample(number))
        return chain_of_thought(instruction, grids=is_grid_task(self.task), name=f"Instruction {number}")
