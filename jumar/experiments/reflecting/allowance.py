"""Dividing a budget, so that a run which reaches it can still certify what it has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from jumar.engine.attempts import Attempt
from jumar.engine.budget import Budget
from jumar.engine.task import Example

TEST_SHARE = 0.4
"""The most of a budget that goes on the test split."""
CHARACTERS_A_TOKEN, TOKEN_MARGIN = 3, 1.25


@dataclass(frozen=True)
class Allowance:
    """What one attempt costs, as a few first ones showed."""

    calls: float
    tokens: float

    @classmethod
    def of(cls, pilot: Sequence[Attempt]) -> "Allowance":
        calls = max((attempt.calls for attempt in pilot), default=0)
        return cls(max(calls, 1), TOKEN_MARGIN * sum(attempt.tokens for attempt in pilot) / max(len(pilot), 1))

    def cost(self, attempts: int, added_characters: int = 0) -> tuple[float, float]:
        """Calls and tokens, with a memory that has grown by so much."""
        growth = self.calls * added_characters / CHARACTERS_A_TOKEN if self.tokens else 0
        return attempts * self.calls, attempts * (self.tokens + growth)

    def affordable(self, test: Sequence[Example], budget: Budget, memories: int, most: int) -> list[Example]:
        """The first of the test examples, which are in random order, that so many memories can be scored on."""
        calls, tokens = self.cost(memories, 500)
        count = min(
            most, TEST_SHARE * budget.max_calls / calls, TEST_SHARE * budget.max_tokens / tokens if tokens else math.inf
        )
        return list(test[: max(int(count), 1)])
