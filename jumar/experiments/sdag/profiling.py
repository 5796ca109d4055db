"""Asking every expert the same questions, and keeping the results as a profile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from jumar.engine.answers import plain
from jumar.engine.concurrent import gather
from jumar.engine.errors import JumarError
from jumar.engine.model import RequestRefused
from jumar.engine.scorers import Grade, grade
from jumar.engine.sdag.batches import in_parallel
from jumar.engine.sdag.evidence import Evidence, Record
from jumar.engine.sdag.methods import alone
from jumar.engine.sdag.questions import Question
from jumar.engine.sdag.team import Consultation
from jumar.engine.task import Example, Task
from jumar.experiments.progress import progress
from jumar.experiments.sdag.labelling import Labelling
from jumar.experiments.sdag.roster import OpenTeam, Roster
from jumar.experiments.sdag.router import Router, stem_of
from jumar.experiments.sdag.settings import AskingSettings
from jumar.store.files import fingerprint

OUTCOMES = ("right", "wrong", "unparsable", "truncated", "failed")


@dataclass(frozen=True)
class Exam:
    """The questions of a profile, with their subjects' weights."""

    task: Task
    examples: Sequence[Example]
    questions: Sequence[Question]
    blank: Evidence

    @classmethod
    def of(
        cls,
        settings: AskingSettings,
        task: Task,
        examples: Sequence[Example],
        labelling: Labelling,
        router: Router | None,
    ) -> "Exam":
        """A question with no label has the subjects that the router finds in it."""
        examples = examples if router else labelling.labelled(examples)
        predicted = router.predict_texts([example.prompt for example in examples]).top if router else None
        weights = np.zeros((len(examples), len(labelling.subjects))) if predicted is None else predicted.copy()
        for row, example in enumerate(examples):
            if label := labelling.labels.get(example.id):
                weights[row] = [label.weights.get(subject, 0.0) for subject in labelling.subjects]
        questions = [Question.of(example, task, **settings.sampling()) for example in examples]
        put = [
            (question.closing(question.text), each.answer) for question, each in zip(questions, examples, strict=True)
        ]
        blank = Evidence.model_construct(
            subjects=labelling.subjects,
            exam=fingerprint([put, settings.temperature, settings.reply_tokens])[:16],
            stems=list(map(stem_of, examples)),
            options=[len(example.options) for example in examples],
            weights=weights.round(4).tolist(),
            predicted=None if predicted is None else predicted.round(4).tolist(),
            experts={},
        )
        return cls(task, examples, questions, blank)

    async def sit(self, team: OpenTeam, roster: Roster) -> Evidence:
        rows = range(len(self.examples))

        @cache  # experts often agree, and a recorded answer is a few characters
        def marked(row: int, text: str) -> Grade:
            return grade(self.task.scorer, self.examples[row], text, self.task.labels)

        async def answer(name: str, row: int) -> Grade | RequestRefused:
            try:
                reply = await alone(Consultation(team.members, self.questions[row]), [name])
            except RequestRefused as refusal:
                return refusal
            finally:
                advance(1)
            return grade(self.task.scorer, self.examples[row], reply, self.task.labels)

        async def examine(name: str) -> Record:
            if recorded := roster.recorded.get(name):
                return _record(name, None, [marked(row, recorded[self.examples[row].id] or "") for row in rows])
            results = await in_parallel(partial(answer, name), rows, team.width)
            return _record(name, roster.fingerprint_of(name), results)

        with progress("Profiling", len(roster.routed) * len(rows)) as advance:
            records = await gather(map(examine, roster.routed))
        return self.blank.model_copy(update={"experts": dict(zip(roster.routed, records, strict=True))})


def _record(name: str, own: str | None, results: Sequence[Grade | RequestRefused]) -> Record:
    if all(isinstance(result, RequestRefused) for result in results):
        raise JumarError(f"{name} refused every question, so it has no profile. {results[0]}")
    kinds = [result.kind if isinstance(result, Grade) else "failed" for result in results]
    read = [each if isinstance(each, Grade) and each.kind in ("right", "wrong") else None for each in results]
    counts = Counter[str](kinds)
    return Record(
        fingerprint=own,
        answers=[plain(each.answer) if each else None for each in read],
        scores=[each.score if each else 0.0 for each in read],
        kinds={outcome: counts[outcome] for outcome in OUTCOMES},
    )
