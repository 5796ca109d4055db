"""From cases to verdicts. A case that its sample leaves open is run again with more runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jumar.engine.verdicts import Claim, overall
from jumar.experiments.checks.base import Case, Check, Sample
from jumar.experiments.ensembles import Plan, Simulator

GROWTH = (1, 8, 64)
SECONDS_FOR_FIRST_SAMPLE, SECONDS_FOR_LATER_SAMPLE = 2.0, 10.0
FEWEST_RUNS = 64


@dataclass
class Inquiry:
    """One case of one check."""

    check: Check[Any]
    case: Case[Any]
    plan: Plan
    cases: int
    """How many cases share the check's error rate."""
    claims: list[Claim] = field(default_factory=list)
    runs: int = 0

    @property
    def verdict(self) -> str:
        return overall(verdict for claim in self.claims for verdict in claim.verdicts(self.check.tolerance))

    def comparisons(self) -> Iterator[dict[str, Any]]:
        for claim in self.claims:
            evidence, bounds = claim.evidence, np.broadcast_to(claim.bound, np.shape(claim.rounds))
            for slot, verdict in enumerate(claim.verdicts(self.check.tolerance)):
                yield {
                    "quantity": claim.quantity,
                    "t": int(claim.rounds[slot]),
                    "estimate": float(evidence.estimate[slot]),
                    "low": float(evidence.low[slot]),
                    "high": float(evidence.high[slot]),
                    "relation": claim.relation,
                    "bound": float(bounds[slot]),
                    "method": evidence.method,
                    "verdict": str(verdict),
                }


def judge(inquiries: list[Inquiry], simulator: Simulator, runs: int | None, error_rate: float) -> None:
    """Fill in each inquiry's claims. The error rate is split evenly over every interval that could be looked at."""
    costs = [inquiry.plan.ensemble(simulator.settings.seed).seconds / inquiry.plan.runs for inquiry in inquiries]
    for look, growth in enumerate((1,) if runs else GROWTH):
        refuted = {inquiry.check for inquiry in inquiries if inquiry.verdict == "refuted"}
        due = []
        for inquiry, cost in zip(inquiries, costs, strict=True):
            affordable = int((SECONDS_FOR_LATER_SAMPLE if look else SECONDS_FOR_FIRST_SAMPLE) / cost)
            wanted = runs or max(min(inquiry.plan.runs * growth, affordable), FEWEST_RUNS)
            if inquiry.plan.process.kernel().is_deterministic():
                wanted = 1
            if inquiry.verdict == "undecided" and inquiry.check not in refuted and wanted > inquiry.runs:
                inquiry.runs = wanted
                due.append((inquiry, replace(inquiry.plan, runs=wanted)))
        results = simulator.simulate([plan for _, plan in due], "Looking closer" if look else "Checking")
        for (inquiry, plan), (_, tally) in zip(due, results, strict=True):
            intervals = len(GROWTH) * inquiry.cases * len(plan.rounds) * len(tally.moments)
            sample = Sample(plan, tally.moments, error_rate / intervals)
            inquiry.claims = list(inquiry.check.claims(inquiry.case.claimed, sample))
