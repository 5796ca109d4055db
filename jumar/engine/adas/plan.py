"""The settings that shape a search, and the division of its questions."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from jumar.engine.adas.answering import repeated
from jumar.engine.errors import InputError
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.settings import Count, Settings, Whole
from jumar.engine.task import Example, Splits, split

FEWEST_QUESTIONS = 2


class RaceSettings(AscentSettings):
    """A race only steers the search, so it is short. Close calls are left to the play-off."""

    max_probes: Count | None = Field(default=128, le=10**9)
    """The gate questions that races draw on. The play-off may use all."""
    give_up: float | None = Field(default=0.25, ge=0, lt=1)
    """How readily a race ends early. 0 never does."""
    budget: Count | None = None
    """The most answers in all the races together."""
    stationary: Literal[True] = True
    """An agent meets each question once, so its scores are always reused."""


class Plan(Settings):
    strategy: Literal["race", "paper", "opro"] = "race"
    """`race` stops losers early. `paper` is Meta Agent Search as published, and `opro` its prompt-only baseline."""
    generations: Whole = Field(default=30, le=10_000)
    """New agents to design. Repairs come on top."""
    parallel: Count = Field(default=4, le=64)
    """Agents designed, and then raced, side by side. `paper` and `opro` take one at a time."""
    reflections: Whole = Field(default=2, le=2)
    """The meta-agent's reviews of each draft."""
    repairs: Whole = Field(default=2, le=10)
    """Further tries at an agent that fails."""
    prompt_characters: Count = Field(default=16_000, ge=2000)
    """The most that `race` shows the meta-agent of the archive and of failed questions."""
    train_share: float = Field(default=0.1, ge=0, lt=1)
    """The share of the data that the meta-agent may read."""
    test_share: float = Field(default=0.45, gt=0, lt=1)
    """The share that is held out. The rest is the gate split."""
    train_questions: Count = 16
    """The most questions on which a parent's failures are looked for."""
    gate_questions: Count = Field(default=800, ge=FEWEST_QUESTIONS)
    """The most questions on which agents are compared."""
    test_questions: Count = Field(default=800, ge=FEWEST_QUESTIONS)
    """The most questions on which the winner is certified."""
    gate: RaceSettings = RaceSettings()

    @property
    def width(self) -> int:
        return self.parallel if self.strategy == "race" else 1

    @property
    def race_questions(self) -> int | None:
        return self.gate.max_probes if self.strategy == "race" else None

    @property
    def ascent(self) -> AscentSettings:
        """The published search scores every agent on every question, and the highest mean wins."""
        return self.gate if self.strategy == "race" else self.gate.model_copy(update={"rule": "strict"})

    def splits(self, examples: Sequence[Example], seed: int, repeats: int = 1) -> Splits:
        if self.train_share + self.test_share >= 1:
            raise InputError("--train-share and --test-share leave nothing for the gate split.")
        whole = split(examples, seed, self.train_share, self.test_share)
        if min(len(whole.gate), len(whole.test)) < FEWEST_QUESTIONS:
            raise InputError(
                f"Too few independent questions: {len(whole.gate)} fell in the gate split and {len(whole.test)} in the "
                "test split. A search needs dozens, and hundreds to certify a small gain."
            )
        train, gate, test = map(spread, whole, (self.train_questions, self.gate_questions, self.test_questions))
        return Splits(train, repeated(gate, repeats), repeated(test, repeats))


def spread(examples: Sequence[Example], count: int | None) -> list[Example]:
    """The first `count`, taking one of each group before any second, since a group counts only once."""
    seen: Counter[str] = Counter()

    def turn(example: Example) -> int:
        seen[example.group] += 1
        return seen[example.group]

    return sorted(examples, key=turn)[:count]
