"""What a profile is made from: every expert's answers to the same questions. It is what `profile.json` holds."""

from collections.abc import Iterable, Sized
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, model_validator

from jumar.engine.sdag.cascade import NO_ANSWER, Cascade, Queue, fit_cascade
from jumar.engine.sdag.profiles import Floats, Profile


class Record(BaseModel):
    """One expert's results, in the order of the questions."""

    fingerprint: str | None
    """Of its model and settings. Recorded answers have none."""
    answers: list[str | None]
    scores: list[float]
    kinds: dict[str, int]
    """How many were right, wrong, unparsable, truncated and failed."""


class Evidence(BaseModel):
    format: Literal[1] = 1
    subjects: tuple[str, ...]
    exam: str
    """A hash of the questions, their answers and how they were put."""
    stems: list[str]
    """A hash of each question, so that no later test includes it."""
    options: list[int]
    weights: list[list[float]]
    predicted: list[list[float]] | None = None
    """The router's chances for the same questions. The cascade is fitted on them, as it will be run on such."""
    experts: dict[str, Record]

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        records = self.experts.values()
        columns: list[Sized] = [
            self.options,
            self.weights,
            *(each.answers for each in records),
            *(each.scores for each in records),
        ]
        if {*map(len, columns)} != {len(self.stems)} or {*map(len, self.weights)} != {len(self.subjects)}:
            raise ValueError("its lists differ in length")
        if self.predicted and list(map(len, self.predicted)) != list(map(len, self.weights)):
            raise ValueError("its lists differ in length")
        if not (self.stems and self.experts):
            raise ValueError("it is empty")
        return self

    def only(self, experts: Iterable[str]) -> "Evidence":
        return self.model_copy(update={"experts": {name: self.experts[name] for name in experts}})

    def profile(self) -> Profile:
        has_answer = np.array([[answer is not None for answer in each.answers] for each in self.experts.values()])
        return Profile.of(self.subjects, tuple(self.experts), np.array(self.weights), self._scores(), has_answer.T)

    def cascade(self, budget: float) -> Cascade:
        codes: dict[str | None, int] = {None: NO_ANSWER}
        answers = [[codes.setdefault(answer, len(codes)) for answer in each.answers] for each in self.experts.values()]
        queue = Queue.of(self.profile(), np.array(self.predicted or self.weights), np.array(self.options))
        return fit_cascade(queue, np.array(answers).T, self._scores(), budget)

    def _scores(self) -> Floats:
        return np.array([each.scores for each in self.experts.values()]).T
