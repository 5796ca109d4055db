"""A task of labelled examples, as the bilevel loop sees it."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice

from jumar.engine import reflection
from jumar.engine.bilevel import Proposal, Turn
from jumar.engine.crew import Crew
from jumar.engine.errors import JumarError
from jumar.engine.ledger import Probe
from jumar.engine.model import RequestRefused
from jumar.engine.notes import Edit, Memories
from jumar.engine.probes import Outcome
from jumar.engine.task import Example, Splits
from jumar.experiments.reflecting.attempts import Attempts
from jumar.experiments.reflecting.inputs import Inputs
from jumar.experiments.reflecting.settings import ReflectSettings

SHOWN_REFUSALS = 8


def train_order(train: Sequence[Example], by_label: bool, seed: int) -> Iterator[Example]:
    """Endless epochs. With classes, each is spread evenly through an epoch, so that a batch holds them all."""
    for epoch in count():
        chance = random.Random(f"{seed} {epoch}")
        classes: dict[str, list[Example]] = defaultdict(list)
        for example in chance.sample(train, len(train)):
            classes[example.answer if by_label else ""].append(example)
        places = [((n + chance.random()) / len(same), each) for same in classes.values() for n, each in enumerate(same)]
        yield from (example for _, example in sorted(places, key=lambda place: place[0]))


class TaskLearner:
    def __init__(
        self, settings: ReflectSettings, inputs: Inputs, splits: Splits, attempts: Attempts, crew: Crew
    ) -> None:
        self._settings, self._inputs, self._splits, self._attempts, self._crew = (
            settings,
            inputs,
            splits,
            attempts,
            crew,
        )
        self._order = train_order(splits.train, bool(inputs.task.labels), settings.seed)
        self._batches: list[list[Example]] = []
        self._refused: dict[str, list[str]] = defaultdict(list)
        self._refused_examples = 0
        self.train_risks: list[list[float]] = []

    def deal(self) -> None:
        """Give each worker its batch for a new round."""
        size = min(self._settings.batch, len(self._splits.train))
        self._batches = [list(islice(self._order, size)) for _ in range(self._settings.workers)]
        self.train_risks.append([])

    def hear(self, proposals: Sequence[Proposal]) -> None:
        """Later reflections are told what the gate refused."""
        for proposal in proposals:
            edit, is_refused = proposal.edit, proposal.step.verdict == "rejected"
            if any(note.answer is not None for note in edit.add):
                self._refused_examples = self._refused_examples + 1 if is_refused else 0
            elif is_refused and proposal.step.reason != "unchanged":
                self._refused[edit.level] += [note.text for note in (*edit.add, *(new for _, new in edit.rewrite))]

    async def reflect(self, turn: Turn) -> list[Edit]:
        settings, batch = self._settings, self._batches[turn.worker]
        cases = list(zip(batch, await self._attempts.all("worker", turn.memories, batch), strict=True))
        self.train_risks[-1] += [1 - attempt.grade.score for _, attempt in cases]
        if all(attempt.grade.score == 1 for _, attempt in cases):
            return []
        refused = list(dict.fromkeys(self._refused[turn.level]))[-SHOWN_REFUSALS:]
        notes, task = turn.memories.at(turn.level), self._inputs.task
        experience = reflection.Experience(turn.level, notes, cases, task.instruction, refused)
        role = "orchestrator" if turn.level == "strategy" else "worker"
        try:
            edits = [await self._crew.run(role, reflection.propose_rules, experience, self._sample(turn))]
        except RequestRefused as error:
            raise JumarError(f"The reflector cannot read a batch. Try a smaller --batch. {error}") from None
        # Examples that keep being refused are offered less often, since judging them costs calls.
        if settings.examples and not self._inputs.team and (self._refused_examples < 2 or turn.round % 4 == 0):
            edits.append(reflection.propose_examples(cases, bool(task.labels), settings.memory_size // 3))
        return edits

    async def risk(self, probe: Probe[Memories]) -> Outcome:
        example = getattr(self._splits, probe.split)[probe.item]
        attempt = await self._attempts.one("verifier", probe.candidate, example, probe.draw)
        return Outcome(1 - attempt.grade.score, attempt.tokens)

    async def judge(self, turn: Turn, memories: Memories, edit: Edit) -> str | None:
        return await self._crew.run(
            "verifier", reflection.judge, memories.at(edit.level), edit, self._settings.memory_size
        )

    def _sample(self, turn: Turn) -> int:
        return (self._settings.seed << 24) + turn.round * self._settings.workers + turn.worker
