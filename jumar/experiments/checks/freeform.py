"""Theorems 2 and 3 and what follows from them: free-form reflection ends at a floor."""

import math
from collections.abc import Iterator

from jumar.engine.bounds import drift_curve, drift_rounds_to
from jumar.engine.verdicts import Claim
from jumar.experiments.checks.base import Case, Check, Sample, cases
from jumar.experiments.ensembles import Plan
from jumar.kernels.freeform import Freeform
from jumar.kernels.leader import Leader

SMALLEST_WORTH_SAMPLING = 0.03
COLUMNS = "gamma nu e0 noise spread variation"
WITH_FLOOR = cases(
    COLUMNS,
    (0.2, 0.05, 0.65, "uniform", 0, "random"),
    (0.2, 0.05, 0.0, "relapse", 0, "random"),
    (0.02, 0.006, 1.0, "uniform", 0, "random"),
    (0.5, 0.2, 0.1, "bernoulli", 0, "random"),
    (1.0, 0.3, 1.0, "bernoulli", 0, "random"),
    (1.0, 1.0, 0.0, "uniform", 0, "random"),
    (0.1, 0.1, 0.3, "relapse", 0, "random"),
    (0.001, 1e-6, 0.65, "none", 0, "random"),
)
VARYING = cases(
    COLUMNS,
    (0.2, 0.05, 0.65, "uniform", 0.5, "random"),
    (0.3, 0.1, 0.0, "bernoulli", 0.3, "periodic"),
    (0.3, 0.05, 1.0, "relapse", 0.9, "state"),
)


class DriftCheck(Check[Freeform]):
    process = Freeform
    constants = ("gamma", "nu")

    def horizon(self, case: Case[Freeform]) -> int:
        """Until the curve has levelled out, or is too near zero to sample."""
        gamma, nu = case.claimed.limits.least_gamma, case.claimed.limits.most_nu
        if nu / gamma < SMALLEST_WORTH_SAMPLING < case.claimed.e0 and not case.simulated.kernel().is_deterministic():
            return min(drift_rounds_to(gamma, SMALLEST_WORTH_SAMPLING / case.claimed.e0), 4096)
        return min(max(drift_rounds_to(gamma, 0.01), 8), 4096)


class Theorem2(DriftCheck):
    name = "theorem-2"
    statement = "The mean error stays under a curve that falls to nu / gamma."
    grid = [
        *WITH_FLOOR,
        *VARYING,
        *cases("gamma nu e0", (0.1, 0.0, 1.0), (1.0, 0.0, 0.65), (0.1, 0.3, 0.2)),
    ]

    def claims(self, claimed: Freeform, sample: Sample) -> Iterator[Claim]:
        bound = drift_curve(claimed.limits.least_gamma, claimed.limits.most_nu, claimed.e0, sample.rounds)
        yield Claim("mean error", sample.rounds, sample.mean(), "<=", bound.clip(max=1))


class Theorem3(DriftCheck):
    name = "theorem-3"
    statement = "If every round adds some error, the mean stays above a curve that tends to nu / gamma."
    grid = WITH_FLOOR + VARYING

    def unmet_assumption(self, process: Freeform) -> str | None:
        return None if 0 < process.limits.least_nu <= process.limits.most_gamma else "0 < nu <= gamma"

    def claims(self, claimed: Freeform, sample: Sample) -> Iterator[Claim]:
        bound = drift_curve(claimed.limits.most_gamma, claimed.limits.least_nu, claimed.e0, sample.rounds)
        yield Claim("mean error", sample.rounds, sample.mean(), ">=", bound)


class Corollary2(Theorem3):
    name = "corollary-2"
    statement = "The long-run error lies between the floors of Theorems 3 and 2."

    def plan(self, case: Case[Freeform], horizon: int | None) -> Plan:
        """Long enough for what is left of the start to be a tenth of the tolerance."""
        limits = case.claimed.limits
        enough = drift_rounds_to(limits.least_gamma, self.tolerance / 10 * limits.least_nu / limits.most_gamma)
        return super().plan(case, max(horizon or 0, enough))

    def claims(self, claimed: Freeform, sample: Sample) -> Iterator[Claim]:
        limits, last, error = claimed.limits, sample.rounds[-1:], sample.mean()[-1:]
        yield Claim("long-run error", last, error, ">=", limits.least_nu / limits.most_gamma, is_limit=True)
        yield Claim("long-run error", last, error, "<=", min(limits.most_nu / limits.least_gamma, 1), is_limit=True)


class Proposition1(Corollary2):
    name = "proposition-1"
    statement = "With constant drift, Theorem 2 is an equality and the error tends to nu / gamma."
    grid = WITH_FLOOR + cases("gamma nu e0 noise", (1e-5, 1e-9, 1.0, "none"), (1.0, 1e-3, 0.0, "none"))

    def unmet_assumption(self, process: Freeform) -> str | None:
        return "constant drift (spread = 0)" if process.spread else super().unmet_assumption(process)

    def claims(self, claimed: Freeform, sample: Sample) -> Iterator[Claim]:
        curve = drift_curve(claimed.gamma, claimed.nu, claimed.e0, sample.rounds)
        yield Claim("mean error", sample.rounds, sample.mean(), "=", curve)
        floor = claimed.nu / claimed.gamma
        yield Claim("long-run error", sample.rounds[-1:], sample.mean()[-1:], "=", floor, is_limit=True)


class LeaderBound(Check[Leader]):
    name = "leader-bound"
    statement = "After K episodes the leader's mean error is at most (1 - gamma_o)^K v0 + nu_o / gamma_o."
    process = Leader
    grid = cases(
        "gamma_o nu_o v0 coupling rounds noise",
        (0.1, 0.01, 0.65, 0.05, 4, "uniform"),
        (0.05, 0.01, 1.0, 0.0, 1, "uniform"),
        (0.3, 0.0, 0.0, 0.3, 16, "uniform"),
        (0.3, 0.05, 1.0, 0.2, 3, "bernoulli"),
        (1.0, 0.2, 0.5, 0.8, 2, "bernoulli"),
        (0.001, 0.0, 1.0, 0.0, 1, "none"),
    )

    def horizon(self, case: Case[Leader]) -> int:
        return min(max(math.ceil(3 / case.claimed.gamma_o), 8), 4096)

    def claims(self, claimed: Leader, sample: Sample) -> Iterator[Claim]:
        """The theorem's nu_o is all that an episode adds: its own part, and the followers' at Theorem 2's bound."""
        added = claimed.nu_o + claimed.coupling * drift_curve(claimed.gamma, claimed.nu, claimed.e0, claimed.rounds)
        bound = (1 - claimed.gamma_o) ** sample.rounds * claimed.v0 + added / claimed.gamma_o
        yield Claim("leader's mean error", sample.rounds, sample.mean(), "<=", bound)
