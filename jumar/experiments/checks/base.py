"""What a check is: a grid of cases, a plan for each, and claims about what the runs showed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from jumar.engine.moments import Moments
from jumar.engine.verdicts import Claim, Evidence, Relation, sampled_mean
from jumar.experiments.ensembles import Plan
from jumar.kernels.ensemble import recorded_rounds
from jumar.kernels.process import Process

P = TypeVar("P", bound=Process)

POINTS = 12


@dataclass(frozen=True)
class Case(Generic[P]):
    simulated: Process
    claimed: P
    """The constants that the bound is worked out from. The simulated ones, unless the user claims others."""


@dataclass(frozen=True)
class Sample:
    """A case's runs."""

    plan: Plan
    moments: dict[str, Moments]
    error_rate: float
    """Of each interval."""

    @property
    def rounds(self) -> Any:
        return np.array(self.plan.rounds)

    def mean(self, name: str = "risk", ceiling: float = 1.0) -> Evidence:
        """The mean of something that lies in [0, ceiling]."""
        if self.plan.process.kernel().is_deterministic():
            return Evidence.certain(self.moments[name].mean, "exact")
        return sampled_mean(self.moments[name], self.error_rate, ceiling)

    def worst(self, name: str) -> Evidence:
        """The largest value in any run, for a claim about every run."""
        return Evidence.certain(self.moments[name].most, "every run")

    @cached_property
    def exact(self) -> Evidence | None:
        means = self.plan.process.exact_mean(self.plan.rounds)
        return None if means is None else Evidence.certain(means, "exact")

    def mean_risk_claims(self, relation: Relation, bound: Any, tolerance: float) -> Iterator[Claim]:
        """The sample decides where it can, and the exact mean, if there is one, decides the rest."""
        claim = Claim("mean risk", self.rounds, self.mean(), relation, bound)
        is_open = claim.verdicts(tolerance) == "undecided"
        if not is_open.any() or self.exact is None:
            yield claim
            return
        yield claim.at(~is_open)
        yield replace(claim, evidence=self.exact).at(is_open)


class Check(Generic[P]):
    name: ClassVar[str]
    statement: ClassVar[str]
    process: type[P]
    grid: ClassVar[list[dict[str, Any]]]
    """The cases: parameters that differ from the process's defaults."""
    runs: ClassVar[int] = 1 << 20
    constants: ClassVar[tuple[str, ...]] = ()
    """What must be claimed of a user's own process. Empty if the check applies to none."""
    custom_grid: ClassVar[list[dict[str, Any]]] = [{}]

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance

    def unmet_assumption(self, process: P) -> str | None:
        """What the theorem needs and these parameters lack."""
        return None

    def horizon(self, case: Case[P]) -> int:
        raise NotImplementedError

    def plan(self, case: Case[P], horizon: int | None) -> Plan:
        """`horizon` is the user's, if they gave one."""
        rounds = recorded_rounds(horizon or self.horizon(case), POINTS, self.process.spacing)
        return Plan(case.simulated, self.runs, rounds)

    def claims(self, claimed: P, sample: Sample) -> Iterable[Claim]:
        raise NotImplementedError


def cases(names: str, *rows: tuple[Any, ...]) -> list[dict[str, Any]]:
    """A grid, written as a table."""
    return [dict(zip(names.split(), row, strict=True)) for row in rows]
