"""Theorem 5 and its neighbours: under a grounded gate the risk goes to zero, at a known rate."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jumar.engine.bounds import gated_curve, gated_rounds_to
from jumar.engine.chain import reachable_chances
from jumar.engine.errors import InputError
from jumar.engine.verdicts import Claim, Evidence
from jumar.experiments.checks.base import POINTS, Case, Check, Sample, cases
from jumar.experiments.ensembles import Plan
from jumar.kernels.drift import Drift
from jumar.kernels.ensemble import recorded_rounds
from jumar.kernels.gated import Gated, Rates

FAR_HORIZON, NEAR_HORIZON, FEW_STATES = 10**6, 256, 150
SAMPLED_SHARE = 0.1
"""With no exact mean to fall back on, runs end when the bound has fallen to this share of the start."""

COLUMNS = "c1 c2 beta r0 decrease"
SMALL_DECREASES = cases(
    COLUMNS,
    (0.5, 0.38, 0.52, 0.65, "fixed"),
    (1.0, 0.5, 1.0, 1.0, "fixed"),
    (1.0, 0.5, 0.0, 1.0, "fixed"),
    (0.01, 0.5, 1.0, 0.01, "fixed"),
    (0.1, 0.05, 0.0, 0.65, "fixed"),
    (0.9, 0.01, 0.5, 0.3, "fixed"),
    (0.3, 0.3, 0.05, 1.0, "fixed"),
)
ALL_DECREASES = SMALL_DECREASES + cases(
    COLUMNS,
    (0.5, 1.0, 0.5, 1.0, "fixed"),
    (1.0, 1.0, 0.0, 1.0, "fixed"),
    (0.5, 0.38, 0.52, 0.65, "random"),
    (0.2, 0.9, 0.0, 1.0, "random"),
    (1.0, 0.1, 1.0, 1.0, "random"),
)


def sampled_horizon(rates: Rates, start: float) -> int:
    return min(gated_rounds_to(rates.c1 * rates.c2, rates.beta, start, SAMPLED_SHARE), 1 << 16)


def unmet_by_rates(rates: Rates) -> str | None:
    return "c1 <= 1 (Assumption 5)" if rates.c1 > 1 else "r0 > 0" if rates.r0 == 0 else None


class Theorem5(Check[Gated]):
    name = "theorem-5"
    statement = "The mean risk falls geometrically at beta = 0, and otherwise at least as fast as T^(-1/beta)."
    process = Gated
    grid = ALL_DECREASES
    constants = ("c1", "c2", "beta")

    def unmet_assumption(self, process: Gated) -> str | None:
        return unmet_by_rates(process)

    def horizon(self, case: Case[Gated]) -> int:
        own = case.simulated
        if not isinstance(own, Gated) or own.exact_mean([1]) is None:
            return sampled_horizon(case.claimed, case.claimed.r0)
        states = reachable_chances(own.c1, own.c2, own.beta, own.r0, FAR_HORIZON)
        return FAR_HORIZON if states is not None and len(states) <= FEW_STATES else NEAR_HORIZON

    def claims(self, claimed: Gated, sample: Sample) -> Iterator[Claim]:
        bound = gated_curve(claimed.c1 * claimed.c2, claimed.beta, claimed.r0, sample.rounds)
        return sample.mean_risk_claims("<=", bound, self.tolerance)


class Proposition3(Theorem5):
    name = "proposition-3"
    statement = "Theorem 5's rate cannot be bettered: a process that meets its assumptions stays above it at 4c."
    grid = SMALL_DECREASES

    def unmet_assumption(self, process: Gated) -> str | None:
        if process.decrease != "fixed":
            return "a fixed decrease"
        return "c2 <= 1/2" if process.c2 > 0.5 else unmet_by_rates(process)

    def claims(self, claimed: Gated, sample: Sample) -> Iterator[Claim]:
        rate = claimed.c1 * claimed.c2 * (4 if claimed.beta else 1)
        bound = gated_curve(rate, claimed.beta, claimed.r0, sample.rounds)
        return sample.mean_risk_claims(">=" if claimed.beta else "=", bound, self.tolerance)


class Proposition2(Theorem5):
    name = "proposition-2"
    statement = "The risk never rises, and from risk R one round lowers it by at least c1 c2 R^(1 + beta) on average."
    grid = [case | {"r0": r0} for case in ALL_DECREASES[::2] for r0 in (1.0, 0.2)]
    custom_grid = cases("r0", (1.0,), (0.65,), (0.3,), (0.1,))

    def plan(self, case: Case[Gated], horizon: int | None) -> Plan:
        """The process is Markov, so the first round from each start stands for any round from that risk."""
        return Plan(case.simulated, self.runs, tuple(sorted({1, horizon or 16})), deepest=1.0)

    def claims(self, claimed: Gated, sample: Sample) -> Iterator[Claim]:
        yield Claim("largest rise", sample.rounds[-1:], sample.worst("rise")[-1:], "<=", 0.0)
        start = claimed.r0
        promised = claimed.c1 * claimed.c2 * start ** (1 + claimed.beta)
        # The ceiling is sound unless a run rose, and then the claim above has fallen already.
        claim = Claim(
            "mean fall in a round", sample.rounds[:1], sample.mean(ceiling=start)[:1].scaled(-1, start), ">=", promised
        )
        if claim.verdicts(self.tolerance)[0] == "undecided" and sample.exact:
            claim = replace(claim, evidence=sample.exact[:1].scaled(-1, start))
        yield claim


class Remark2(Theorem5):
    name = "remark-2"
    statement = "log R is linear in t at beta = 0. Otherwise it ends up linear in log t, with slope -1/beta."
    runs = 1 << 18
    grid = cases(
        COLUMNS,
        (0.5, 0.38, 0.52, 0.65, "fixed"),
        (1.0, 0.5, 1.0, 1.0, "fixed"),
        (0.1, 0.05, 0.5, 1.0, "fixed"),
        (0.5, 0.5, 0.1, 0.1, "fixed"),
        (0.5, 0.38, 0.52, 0.65, "random"),
        (1.0, 0.5, 0.0, 1.0, "fixed"),
        (0.05, 0.3, 0.0, 0.65, "random"),
    )

    def unmet_assumption(self, process: Gated) -> str | None:
        return "c2 <= 1/2, as in Proposition 3" if process.c2 > 0.5 else unmet_by_rates(process)

    def plan(self, case: Case[Gated], horizon: int | None) -> Plan:
        """The slope is taken between T/16 and T, far enough out for the start to bend it by under half a percent."""
        own = case.simulated if isinstance(case.simulated, Gated) else case.claimed
        rate = own.c1 * own.c2
        enough = 1600 / (rate * own.beta * own.r0**own.beta) if own.beta else 32 / rate
        last = max(horizon or 0, 16 * math.ceil(enough / 16))
        if last > 4e9:
            raise InputError(f"remark-2 is about the tail, which {own} reaches only after {last:.2g} rounds.")
        log_fall = math.log1p(rate * own.beta * last) / own.beta if own.beta else rate * last
        return Plan(
            case.simulated,
            self.runs,
            (last // 16 if case.claimed.beta else last // 2, last),
            deepest=min(40 + 4 * log_fall - math.log(own.r0), 700),
        )

    def claims(self, claimed: Gated, sample: Sample) -> Iterator[Claim]:
        assert sample.plan.deepest
        rounds, fall = sample.rounds, sample.mean("depth").scaled(sample.plan.deepest, math.log(claimed.r0))
        if sample.worst("depth").high[-1] >= 1:  # some run fell further than was measured
            fall = replace(fall, high=np.full(2, np.inf))
        late = Evidence(np.diff(fall.estimate), fall.low[1:] - fall.high[:1], fall.high[1:] - fall.low[:1])
        if claimed.beta:
            slope = late.scaled(-1 / math.log(rounds[1] / rounds[0]))
            yield Claim("slope of log R in log t", rounds[-1:], slope, "=", -1 / claimed.beta, is_limit=True)
        else:
            early = fall[:1].scaled((rounds[1] - rounds[0]) / rounds[0])
            with np.errstate(divide="ignore", invalid="ignore"):
                ratio = Evidence(late.estimate / early.estimate, late.low / early.high, late.high / early.low.clip(0))
            yield Claim("late slope of log R in t, over the early one", rounds[-1:], ratio, "=", 1.0)


class Proposition5(Check[Drift]):
    name = "proposition-5"
    statement = "With re-anchoring, Theorem 5 holds afresh from the last shift of the risk."
    process = Drift
    runs = 1 << 19
    grid = cases(
        "c1 c2 beta r1 period shifts",
        (0.5, 0.38, 0.52, 0.65, 20, 1),
        (1.0, 0.5, 0.0, 1.0, 5, 3),
        (0.2, 0.3, 0.0, 0.5, 1, 1),
        (1.0, 1.0, 1.0, 0.9, 50, 2),
        (0.5, 0.2, 1.0, 0.3, 10, 1),
        (0.5, 0.38, 0.52, 0.65, 10, 0),
    )

    def unmet_assumption(self, process: Drift) -> str | None:
        return "the re-anchored gate" if process.gate != "re-anchored" else unmet_by_rates(process)

    def plan(self, case: Case[Drift], horizon: int | None) -> Plan:
        last_shift, start = self._last_segment(case.claimed)
        if horizon and horizon <= last_shift:
            raise InputError(f"proposition-5 needs a horizon past the last shift, which is at round {last_shift:,}.")
        after = recorded_rounds(
            horizon - last_shift if horizon else sampled_horizon(case.claimed, start), POINTS, "log"
        )
        return Plan(case.simulated, self.runs, tuple(last_shift + gap for gap in after))

    def claims(self, claimed: Drift, sample: Sample) -> Iterator[Claim]:
        last_shift, start = self._last_segment(claimed)
        bound = gated_curve(claimed.c1 * claimed.c2, claimed.beta, start, sample.rounds - last_shift)
        yield Claim("mean risk", sample.rounds, sample.mean(), "<=", bound)

    @staticmethod
    def _last_segment(drift: Drift) -> tuple[int, float]:
        return drift.period * drift.shifts, drift.r1 if drift.shifts else drift.r0
