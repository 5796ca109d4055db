"""Theorem 4: no gate that reads only text can help in both of two environments."""

from collections.abc import Iterator

from jumar.engine.bounds import drift_curve, drift_rounds_to
from jumar.engine.verdicts import Claim
from jumar.experiments.checks.base import Case, Check, Sample, cases
from jumar.kernels.ambiguous import Ambiguous


class Theorem4(Check[Ambiguous]):
    name = "theorem-4"
    statement = "A text-only gate leaves one of two environments no better than it began. A grounded gate mends both."
    process = Ambiguous
    grid = cases(
        "gate kappa mu e0",
        ("accept-all", 0.2, 0.25, 0.25),
        ("accept-all", 0.99, 0.5, 0.0),
        ("accept-all", 0.05, 0.3, 0.5),
        ("reject-all", 0.2, 0.25, 0.25),
        ("random", 0.2, 0.25, 0.25),
        ("random", 0.9, 0.02, 0.5),
        ("history", 0.2, 0.25, 0.1),
        ("history", 0.5, 0.5, 0.5),
        ("grounded", 0.2, 0.25, 0.25),
        ("grounded", 0.9, 0.5, 0.5),
        ("grounded", 0.05, 0.3, 0.4),
    )

    def unmet_assumption(self, process: Ambiguous) -> str | None:
        return "e0 <= 1/2" if process.e0 > 0.5 else None

    def horizon(self, case: Case[Ambiguous]) -> int:
        return min(drift_rounds_to(case.claimed.kappa * case.claimed.mu, 0.15), 4096)

    def claims(self, claimed: Ambiguous, sample: Sample) -> Iterator[Claim]:
        rounds, rate = sample.rounds, claimed.kappa * claimed.mu
        if claimed.gate in ("grounded", "accept-all"):
            gamma, nu = (rate, 0.0) if claimed.gate == "grounded" else (2 * rate, rate)
            for side in ("plus", "minus"):
                yield Claim(
                    f"mean error ({side})", rounds, sample.mean(side), "=", drift_curve(gamma, nu, claimed.e0, rounds)
                )
        if claimed.gate == "grounded":
            return
        # The worse environment is at least as bad as the mean of the two, which the coupled runs pin down closely.
        yield Claim("mean error of the two", rounds, sample.mean(), ">=", claimed.e0)
        never_accepts = claimed.gate == "reject-all" or (
            claimed.gate == "random" and claimed.accept0 + claimed.accept1 == 0
        )
        if claimed.e0 < 0.5 and not never_accepts:
            yield Claim("final error of the two", rounds[-1:], sample.mean()[-1:], ">", claimed.e0)
