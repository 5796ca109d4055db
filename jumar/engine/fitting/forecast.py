"""What a fit says of rounds to come, and how well it did on runs that it had not seen."""

import math
from typing import Any

import numpy as np
from pydantic import BaseModel

from jumar.engine.bounds import drift_rounds_to, gated_rounds_to
from jumar.engine.fitting.log import RiskLog, Transitions, transitions
from jumar.engine.fitting.regime import Diagnosis, GatedFit, fit_gated
from jumar.engine.fitting.regression import DriftFit, fit_drift
from jumar.engine.interval import Interval
from jumar.engine.scores import score_interval

MOST_STARTS, MOST_ACCEPTANCES = 32, 4096


class Forecast(BaseModel):
    target: float
    start: float
    """The mean of the runs' last risks."""
    rounds: Interval | None
    """The further rounds that it takes on average. None if the target is not clearly above the floor."""
    bound: int | None = None
    """The rounds after which Theorem 5's bound is at the target."""


class HeldOut(BaseModel):
    """The fit from some runs, against the mean risk by round of the others."""

    runs: int
    r: float | None
    rmse: float
    bound_r: float | None = None
    bound_rmse: float | None = None


class Calibration(BaseModel):
    """The verifier's risk against the oracle's."""

    r: float | None
    bias: float
    """The mean of the verifier's risk less the oracle's."""
    least_l: float | None
    """The smallest L for which oracle <= L risk in every row (Assumption 4). None if there is none."""
    harmful_accepted: Interval | None
    """The share of acceptances that raised the oracle's risk."""


def forecast(diagnosis: Diagnosis, last_risks: Any, target: float) -> Forecast:
    start = float(last_risks.mean())
    if not diagnosis.gated:
        assert diagnosis.drift
        return Forecast(target=target, start=start, rounds=_rounds_by_drift(diagnosis.drift, start, target))
    fit = diagnosis.gated
    rate, beta = min(fit.acceptance.c1.estimate, 1) * fit.c2.estimate, fit.acceptance.beta.estimate
    bound = gated_rounds_to(rate, beta, start, target / start) if target < start else 0
    return Forecast(target=target, start=start, rounds=_rounds_by_gate(fit, last_risks, target), bound=bound)


def _rounds_by_gate(fit: GatedFit, last_risks: Any, target: float) -> Interval:
    starts = np.quantile(last_risks, (np.arange(MOST_STARTS) + 0.5) / MOST_STARTS, method="inverted_cdf")

    def expected(c1: float, beta: float, log_step: float) -> float:
        """The summed mean waits for the acceptances that it takes."""
        log_step = max(log_step, 1e-9)
        waits = 0.0
        for start in starts[starts > target]:
            needed = math.ceil(math.log(start / target) / log_step - 1e-6)
            steps = np.linspace(0, needed - 1, min(needed, MOST_ACCEPTANCES))
            log_waits = -math.log(c1) - beta * (math.log(start) - log_step * steps)
            waits += needed * float(np.exp(np.clip(log_waits, 0, 600)).mean()) if needed else 0
        return waits / MOST_STARTS

    acceptance, step = fit.acceptance, fit.log_step
    return Interval(
        estimate=expected(acceptance.c1.estimate, acceptance.beta.estimate, step.estimate),
        low=min(expected(c1, beta, step.high) for c1, beta in acceptance.edge),
        high=max(expected(c1, beta, step.low) for c1, beta in acceptance.edge),
    )


def _rounds_by_drift(drift: DriftFit, start: float, target: float) -> Interval | None:
    if drift.floor is None or target <= drift.floor.high:
        return None
    if start <= target:
        return Interval(estimate=0, low=0, high=0)

    def rounds(gamma: float, floor: float) -> int:
        return drift_rounds_to(min(gamma, 1), (target - floor) / (start - floor))

    gamma, floor = drift.gamma, drift.floor
    return Interval(
        estimate=rounds(gamma.estimate, floor.estimate),
        low=rounds(gamma.high, floor.low),
        high=rounds(gamma.low, floor.high),
    )


def hold_out(log: RiskLog, is_held_out: Any, whole: Diagnosis) -> HeldOut | None:
    """Fit the kind of model that the whole log got, on the runs that are not held out."""
    held, steps = log.only(is_held_out[log.run]), transitions(log.only(~is_held_out[log.run]))
    gated = fit_gated(steps) if whole.gated else None
    ages, seen = held.mean_curve()
    expected = Diagnosis(whole.regime, "", fit_drift(steps.before, steps.after), gated).curve(seen[0], ages)
    if expected is None or len(ages) < 3 or (whole.gated and not gated):
        return None
    result = HeldOut(runs=int(is_held_out.sum()), r=_correlation(expected, seen), rmse=_rmse(expected, seen))
    if gated:
        bound = gated.bound(seen[0], ages)
        result.bound_r, result.bound_rmse = _correlation(bound, seen), _rmse(bound, seen)
    return result


def calibrate(log: RiskLog, steps: Transitions) -> Calibration | None:
    known = ~np.isnan(log.oracle)
    if not known.any():
        return None
    risk, oracle = log.risk[known], log.oracle[known]
    with np.errstate(divide="ignore"):
        least_l = float((oracle[oracle > 0] / risk[oracle > 0]).max(initial=0))
    changes = (log.oracle[steps.rows + 1] - log.oracle[steps.rows])[steps.accepted]
    harmful = changes[~np.isnan(changes)] > 0
    return Calibration(
        r=_correlation(risk, oracle),
        bias=float((risk - oracle).mean()),
        least_l=least_l if math.isfinite(least_l) else None,
        harmful_accepted=score_interval(harmful.astype(float)) if len(harmful) else None,
    )


def _correlation(first: Any, second: Any) -> float | None:
    return float(np.corrcoef(first, second)[0, 1]) if min(np.ptp(first), np.ptp(second)) > 1e-12 else None


def _rmse(first: Any, second: Any) -> float:
    return float(np.sqrt(np.mean((first - second) ** 2)))
