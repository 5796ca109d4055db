"""Proposition 4: with a noisy verifier, a gate with a margin seldom lets a worse candidate through."""

from collections.abc import Iterator

import numpy as np

from jumar.engine.rules import RULES
from jumar.engine.verdicts import Claim
from jumar.experiments.checks.base import Case, Check, Sample, cases
from jumar.experiments.ensembles import Plan
from jumar.kernels.noisy import Noisy

COLUMNS = "rule run_wide delta max_probes r0 helpful harm shared"


class Proposition4(Check[Noisy]):
    name = "proposition-4"
    statement = (
        "With probability at least 1 - sum of delta_t, every acceptance lowers the true risk. "
        "Jumar's betting gate promises the same, and its climb promises it of the release."
    )
    process = Noisy
    runs = 1 << 14
    # Harmless, useless proposals at risk 1/2 with independent noise are the hardest to refuse.
    grid = cases(
        COLUMNS,
        *(
            (rule, True, *row)
            for rule in ("hoeffding", "hoeffding-adaptive", "betting")
            for row in (
                (0.05, 200, 0.65, 0.5, 0.3, 0.5),
                (0.05, 1000, 0.5, 0.0, 0.0, 0.0),
                (0.5, 16, 0.5, 0.0, 0.0, 0.0),
                (0.01, 400, 0.05, 0.2, 0.01, 0.9),
            )
        ),
        ("climb", False, 0.05, 64, 0.5, 0.0, 0.0, 0.0),
        ("climb", False, 0.2, 64, 0.5, 0.05, 0.02, 0.5),
    )

    def unmet_assumption(self, process: Noisy) -> str | None:
        if RULES[process.rule].guarantees or process.certifies:
            return None
        return "a rule with an error rate (hoeffding, hoeffding-adaptive, betting), or a certificate"

    def horizon(self, case: Case[Noisy]) -> int:
        return case.claimed.horizon()

    def plan(self, case: Case[Noisy], horizon: int | None) -> Plan:
        """A certificate comes at the end of the budget."""
        return super().plan(case, max(horizon or 0, self.horizon(case)) if case.claimed.certifies else horizon)

    def claims(self, claimed: Noisy, sample: Sample) -> Iterator[Claim]:
        if RULES[claimed.rule].guarantees:
            decisions = 1 if claimed.run_wide else np.maximum(sample.moments["proposals"].most, 1)
            bound = np.minimum(claimed.delta * decisions, 1)
            yield Claim("chance of any false accept", sample.rounds, sample.mean("any_false_accept"), "<=", bound)
        if claimed.certifies:
            released = sample.mean("released_no_better")[-1:]
            yield Claim("chance of releasing no better", sample.rounds[-1:], released, "<=", claimed.delta)
