"""What a run of `jumar reflect` returns, and the tables behind its report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field

from jumar.engine.bilevel import Acceptance
from jumar.engine.budget import Usage
from jumar.engine.interval import Interval
from jumar.engine.scores import gain_interval, score_interval
from jumar.engine.task import Example
from jumar.experiments.job import Summary
from jumar.store.memory import Memory


class Score(BaseModel):
    """A mean on the test split, with a 95% interval."""

    score: float
    low: float
    high: float

    @classmethod
    def of(cls, interval: Interval | None) -> "Score | None":
        return cls(score=interval.estimate, low=interval.low, high=interval.high) if interval else None


class ArmResult(BaseModel):
    before: Score | None
    after: Score | None
    """Of the memory that the climb ended with, certified or not."""
    gain: Interval | None
    over_majority: Interval | None = None
    """The paired gain over always giving the test split's commonest label."""
    certified: bool
    guarantee: str
    proposals: int
    accepted: int
    rounds: int
    stopped: str
    outcomes: dict[str, int]
    """That memory's test attempts, by kind."""
    acceptance: Acceptance | None = None


class TeamResult(BaseModel):
    """Means over the test split, for the decompositions chosen."""

    workers: float
    kappa: float
    d_max: float
    local: float
    guarantee: float
    moves: float


class Reflected(Summary, ArmResult):
    """The first arm's result, with every arm's under `arms`."""

    task: str
    source: str
    """What produced the scores."""
    splits: dict[str, int]
    majority: Score | None
    calls: int
    tokens: int
    usage: dict[str, Usage]
    audited: int
    """Test examples behind `acceptance` and the risks by round."""
    team: TeamResult | None
    arms: dict[str, ArmResult]
    memory: Memory = Field(exclude=True)
    """The result: the learned memory if it is certified, and otherwise the starting one."""
    learned: Memory = Field(exclude=True)


def against_majority(test: Sequence[Example], scores: Sequence[float]) -> tuple[Interval, Interval]:
    """The commonest label's score, and the gain over it."""
    commonest = Counter(example.answer.casefold() for example in test).most_common(1)[0][0]
    constant, groups = [example.answer.casefold() == commonest for example in test], [e.group for e in test]
    return score_interval(constant, groups), gain_interval(constant, scores, groups)


def columns_of(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
