"""Which regime a log is in, and why."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from jumar.engine.bounds import drift_curve, gated_curve
from jumar.engine.chain import exact_mean
from jumar.engine.fitting.acceptance import AcceptanceFit, fit_acceptance, stalls
from jumar.engine.fitting.log import Transitions
from jumar.engine.fitting.regression import DriftFit, fit_drift, regress
from jumar.engine.interval import Interval

Regime = Literal["geometric", "polynomial", "floor", "undecided"]

LEAST_ROUNDS, LEAST_CHANGES = 50, 10
NEGLIGIBLE_BETA, SMALL_BETA = 0.1, 0.2
MOST_RISES_UNDER_A_GATE = 0.25
SURE = 0.9999
"""The level of the tests that would overturn a regime, so that they seldom do by chance."""


@dataclass(frozen=True)
class GatedFit:
    acceptance: AcceptanceFit
    c2: Interval
    log_step: Interval
    """The mean fall in log risk at an acceptance. It is larger than c2 suggests when decreases vary."""

    def bound(self, start: float, rounds: Any) -> Any:
        """Theorem 5. A c1 above 1 is outside its assumptions, but then c1 = 1 is met."""
        rate = min(self.acceptance.c1.estimate, 1) * self.c2.estimate
        return gated_curve(rate, self.acceptance.beta.estimate, start, rounds)

    def curve(self, start: float, rounds: Any) -> Any:
        """The fitted process's own mean, which lies under the bound. They meet where steps are too many to count."""
        constants = (self.acceptance.c1.estimate, self.c2.estimate, self.acceptance.beta.estimate)
        means = exact_mean(*constants, start, rounds) if rounds[-1] else None
        return self.bound(start, rounds) if means is None else means


@dataclass(frozen=True)
class Diagnosis:
    regime: Regime
    reason: str
    drift: DriftFit | None
    gated: GatedFit | None = None

    def curve(self, start: float, rounds: Any) -> Any:
        """The mean risk that the fit expects, or None."""
        if self.gated:
            return self.gated.curve(start, rounds)
        if self.drift is None or self.drift.floor is None:
            return None
        gamma = min(self.drift.gamma.estimate, 1)
        return drift_curve(gamma, gamma * self.drift.floor.estimate, start, rounds)


def fit_gated(steps: Transitions) -> GatedFit | None:
    taken = steps.telling & steps.accepted
    kept = np.minimum(steps.after[taken] / steps.before[taken], 2)
    shares, logs = regress(1 - kept), regress(-np.log(np.maximum(kept, 1e-3)))
    if shares is None or logs is None or shares.coefficients[0] <= 0:
        return None
    c2 = shares.interval([1])
    c2 = Interval(estimate=min(c2.estimate, 1), low=max(c2.low, 0), high=min(c2.high, 1))
    return GatedFit(fit_acceptance(steps.before[steps.telling], steps.accepted[steps.telling]), c2, logs.interval([1]))


def diagnose(steps: Transitions) -> Diagnosis:
    drift, rounds, changes = fit_drift(steps.before, steps.after), len(steps.before), int(steps.accepted.sum())
    looks_gated = steps.rose.sum() <= MOST_RISES_UNDER_A_GATE * changes
    if rounds < LEAST_ROUNDS or changes < LEAST_CHANGES:
        reason = (
            f"The log has {rounds:,} rounds, of which {changes:,} changed the risk. A regime needs at least "
            f"{LEAST_ROUNDS} and {LEAST_CHANGES}: log more runs, or longer ones. Five runs of 80 rounds usually do."
        )
        return Diagnosis("undecided", reason, drift, fit_gated(steps) if looks_gated else None)
    if drift and drift.floor and drift.nu.low > 0 and (evidence := _evidence_of_floor(steps, drift.floor)):
        return Diagnosis("floor", evidence, drift)
    if looks_gated and (gated := fit_gated(steps)):
        return Diagnosis(*_read_beta(gated.acceptance.beta), drift, gated)
    if drift and drift.floor and drift.nu.low <= 0 and drift.floor.high < 0.01:
        return Diagnosis("geometric", "The risk shrinks by a steady share on average, with no floor above 0.01.", drift)
    reason = (
        "The risk goes up as well as down, and has not settled at a floor. Log longer runs. If it is measured with "
        "noise, add an `accepted` column, so that noise can be told from harm."
    )
    return Diagnosis("undecided", reason, drift)


def _evidence_of_floor(steps: Transitions, floor: Interval) -> str | None:
    """A straight line through a curved drift has an intercept too, so the intercept alone shows no floor."""
    if steps.rose.any() and not _is_still_falling(steps, floor):
        return "Rounds add error as well as remove it, and the two balance at a risk above zero (Assumption 3)."
    if steps.rose.mean() > MOST_RISES_UNDER_A_GATE * steps.accepted.mean():
        return None
    taken = steps.telling & steps.accepted
    if taken.sum() < LEAST_CHANGES:
        return None
    before = steps.before[taken]
    shares = regress(1 - steps.after[taken] / before, before.min() / before)
    if shares and shares.interval([0, 1], level=SURE).high < -0.01 * shares.coefficients[0]:
        return "Accepted changes shrink as the risk nears a level above zero."
    if stalls(steps.before[steps.telling], steps.accepted[steps.telling]):
        return "Acceptance dies out at a risk above zero."
    return None


def _is_still_falling(steps: Transitions, floor: Interval) -> bool:
    """Whether the risk goes on down through the supposed floor, as slow decay under measurement noise does."""
    change = regress((steps.after - steps.before)[steps.before < floor.estimate])
    if change and change.interval([1]).high < 0:
        return True
    third, fourth = np.quantile(steps.age, (0.5, 0.75))
    earlier, last = (steps.age > third) & (steps.age <= fourth), steps.age > fourth
    if not last.any() or steps.after[last].mean() > floor.estimate:
        return False
    with np.errstate(invalid="ignore"):
        before, after = (
            np.bincount(steps.run, steps.after * own) / np.bincount(steps.run, own) for own in (earlier, last)
        )
    falls = (before - after)[~np.isnan(before - after)]
    if by_run := regress(falls):  # runs are independent, where rounds are not
        return by_run.interval([1], level=0.995).low > 0
    by_round = regress(steps.after[earlier | last], last[earlier | last])
    return by_round is not None and by_round.interval([0, 1], level=SURE).high < 0


def _read_beta(beta: Interval) -> tuple[Regime, str]:
    if beta.high <= (NEGLIGIBLE_BETA if beta.low else SMALL_BETA):
        return "geometric", "Acceptance hardly slows as the risk falls, so the risk shrinks by a steady share."
    if beta.low > 1.25:
        return "undecided", "Acceptance slows faster than Assumption 5 allows. Longer runs would show if it stops."
    if beta.low:
        return (
            "polynomial",
            f"Acceptance slows as the risk falls, so the risk ends up falling as t^-{1 / beta.estimate:.2g}.",
        )
    more = math.ceil((beta.high / SMALL_BETA) ** 2)
    return "undecided", f"beta is between 0 and {beta.high:.2g}. About {more} times as many runs would settle it."
