"""What each expert is good at, and the rules that match experts to subjects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from jumar.engine.task import position

Floats = NDArray[np.float64]
Matching = Literal["profile", "paper", "random"]
PRIOR_QUESTIONS = 20.0
"""An expert's mean counts as this many questions in every subject."""


@dataclass(frozen=True)
class Profile:
    subjects: tuple[str, ...]
    experts: tuple[str, ...]
    asked: Floats
    """Each subject's weight, summed over the questions."""
    answered: Floats
    """Experts by subjects: the same sum, over the questions to which an answer could be read."""
    earned: Floats
    """The same again, times the score."""

    @classmethod
    def of(
        cls, subjects: tuple[str, ...], experts: tuple[str, ...], weights: Floats, scores: Floats, has_answer: Floats
    ) -> "Profile":
        """`weights` is questions by subjects, and the other two are questions by experts."""
        return cls(subjects, experts, weights.sum(0), has_answer.T @ weights, scores.T @ weights)

    @cached_property
    def overall(self) -> Floats:
        return self.earned.sum(1) / self.asked.sum()

    @cached_property
    def accuracy(self) -> Floats:
        return (self.earned + PRIOR_QUESTIONS * self.overall[:, None]) / (self.asked + PRIOR_QUESTIONS)

    @cached_property
    def precision(self) -> Floats:
        """The accuracy of the answers that an expert does give. It is never 0 or 1."""
        mean = (self.earned.sum(1, keepdims=True) + 0.5) / (self.answered.sum(1, keepdims=True) + 1)
        return (self.earned + PRIOR_QUESTIONS * mean) / (self.answered + PRIOR_QUESTIONS)

    @cached_property
    def row_normalised(self) -> Floats:
        """The paper's score. It shows where an expert is best, but not how good it is there."""
        return self.earned / np.maximum(self.earned.sum(1, keepdims=True), 1e-12)

    @cached_property
    def strongest(self) -> list[str]:
        return self.best_first(self.overall)

    def best_first(self, merits: Floats) -> list[str]:
        return [self.experts[index] for index in np.lexsort((-self.overall, -merits))]

    def ranking(self, subject: str, matching: Matching = "profile", draw: str = "") -> list[str]:
        """The experts for a subject, best first. `draw` seeds the random rule."""
        if matching == "random":
            return sorted(self.experts, key=lambda expert: position(0, f"{draw} {subject} {expert}"))
        table = self.accuracy if matching == "profile" else self.row_normalised
        return self.best_first(table[:, self.subjects.index(subject)])
