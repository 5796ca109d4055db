"""Judging a claim about a mean from simulated runs, with a stated error rate."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from jumar.engine.moments import Moments

Verdict = Literal["holds", "refuted", "undecided"]
Relation = Literal["<=", ">=", "=", ">"]

ROUNDING = 1e-6
"""No claim is refuted by a smaller relative gap, which arithmetic alone can open."""


@dataclass(frozen=True)
class Evidence:
    """What is known of a quantity at each recorded round."""

    estimate: Any
    low: Any
    high: Any
    method: str = "sampled"

    @classmethod
    def certain(cls, values: Any, method: str) -> "Evidence":
        return cls(values, values, values, method)

    def __getitem__(self, index: Any) -> "Evidence":
        return Evidence(self.estimate[index], self.low[index], self.high[index], self.method)

    def scaled(self, factor: Any, offset: Any = 0.0) -> "Evidence":
        ends = self.low * factor + offset, self.high * factor + offset
        return replace(self, estimate=self.estimate * factor + offset, low=np.minimum(*ends), high=np.maximum(*ends))


def sampled_mean(moments: Moments, error_rate: float, ceiling: float = 1.0) -> Evidence:
    """The empirical Bernstein interval (Maurer and Pontil, 2009) for values in [0, ceiling].

    It holds for any law and any number of runs. So a mean that rests on runs too rare to have been seen gets a wide
    interval, where a normal approximation would give a narrow and wrong one.
    """
    level = math.log(4 / error_rate)
    radius = np.sqrt(2 * moments.variance * level / moments.runs) + 7 * ceiling * level / (3 * max(moments.runs - 1, 1))
    return Evidence(moments.mean, np.maximum(moments.mean - radius, 0), moments.mean + radius)


@dataclass(frozen=True)
class Claim:
    """`quantity relation bound`, at each of `rounds`."""

    quantity: str
    rounds: Any
    evidence: Evidence
    relation: Relation
    bound: Any
    is_limit: bool = False
    """The claim is about the long run, so a finite round refutes it only by more than the tolerance."""

    def at(self, chosen: NDArray[np.bool_]) -> "Claim":
        bound = np.broadcast_to(self.bound, chosen.shape)[chosen]
        return replace(self, rounds=self.rounds[chosen], evidence=self.evidence[chosen], bound=bound)

    def verdicts(self, tolerance: float) -> NDArray[np.str_]:
        """A claim holds when the whole interval is on its side of the bound, or within `tolerance` of it."""
        low, high, bound = self.evidence.low, self.evidence.high, np.broadcast_to(self.bound, np.shape(self.rounds))
        allowed, excused = tolerance * np.abs(bound), (tolerance if self.is_limit else ROUNDING) * np.abs(bound)
        # A quantity that cannot be negative has mean 0 only if every run is 0, which is a claim about each run.
        is_under = (high <= bound + allowed) | ((bound == 0) & (self.evidence.estimate == 0))
        is_over = low > bound if self.relation == ">" else low >= bound - allowed
        wants_under, wants_over = self.relation in ("<=", "="), self.relation != "<="
        holds = (is_under | (not wants_under)) & (is_over | (not wants_over))
        refuted = (wants_under & (low > bound + excused)) | (wants_over & (high < bound - excused))
        return np.where(refuted, "refuted", np.where(holds, "holds", "undecided"))


def overall(verdicts: Iterable[str]) -> Verdict:
    found = set(verdicts)
    return "refuted" if "refuted" in found else "holds" if found == {"holds"} else "undecided"
