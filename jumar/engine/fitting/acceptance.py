"""Assumption 5's constants, by likelihood on the acceptances: P(accept) = min(1, c1 R^beta).

The log-log slope of the risk nears -1/beta only very late, and a bootstrap over five runs covers too seldom, so the
intervals come from the profile likelihood. It is concave in (log c1, beta), which lets bisection find everything.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar.engine.interval import Interval

HALF_CHI_SQUARED = 1.9207  # one degree of freedom, 95%
MOST_BETA, MOST_C1, LEAST_LOG_C1 = 3.0, 100.0, -30.0
MOST_LEVELS, GRID = 512, 33


@dataclass(frozen=True)
class AcceptanceFit:
    c1: Interval
    beta: Interval
    edge: Any
    """Pairs (c1, beta) round the 95% region. A function's range over them is its own profile interval."""


class Likelihood:
    def __init__(self, risks: Any, accepted: Any) -> None:
        logs = np.log(risks)
        levels, place = np.unique(logs, return_inverse=True)
        if len(levels) > MOST_LEVELS:  # bins of equal count and of equal width together, so that none is wide
            by_count = np.quantile(logs, np.linspace(0, 1, MOST_LEVELS // 2))
            edges = np.union1d(by_count, np.linspace(levels[0], levels[-1], MOST_LEVELS // 2))
            place = np.unique(np.searchsorted(edges, logs), return_inverse=True)[1]
        trials = np.bincount(place)
        self.log_risk, self.hits = np.bincount(place, logs) / trials, np.bincount(place, accepted)
        self.misses = trials - self.hits
        # With no rejection at all, any beta fits beside a large enough c1. Keep to the theory's c1 <= 1 then.
        self.most_log_c1 = np.log(MOST_C1) if self.misses.any() else 0.0

    def value(self, log_c1: Any, betas: Any) -> Any:
        log_chance = np.minimum(log_c1[:, None] + betas[:, None] * self.log_risk, -1e-300)
        return log_chance @ self.hits + np.log(-np.expm1(log_chance)) @ self.misses

    def best_log_c1(self, betas: Any) -> Any:
        def is_rising(log_c1: Any) -> Any:
            log_chance = log_c1[:, None] + betas[:, None] * self.log_risk
            odds = 1 / np.expm1(np.clip(-log_chance, 1e-200, 700))
            return (log_chance < 0) @ self.hits > odds @ self.misses

        return _bisect(is_rising, np.full_like(betas, LEAST_LOG_C1), np.full_like(betas, self.most_log_c1))

    def profile(self, betas: Any) -> Any:
        return self.value(self.best_log_c1(betas), betas)

    def peak(self, zooms: int = 4) -> tuple[float, float]:
        """The best beta, and the likelihood there."""
        low, high = 0.0, MOST_BETA
        for _ in range(zooms):
            betas = np.linspace(low, high, GRID)
            values = self.profile(betas)
            best = int(np.argmax(values >= values.max() - 1e-7))  # of equals, the simplest
            low, high = betas[max(best - 1, 0)], betas[min(best + 1, GRID - 1)]
        return float(betas[best]), float(values[best])


def _bisect(is_inside: Callable[[Any], Any], inside: Any, outside: Any, halvings: int = 32) -> Any:
    for _ in range(halvings):
        middle = (inside + outside) / 2
        stays = is_inside(middle)
        inside, outside = np.where(stays, middle, inside), np.where(stays, outside, middle)
    return inside


def fit_acceptance(risks: Any, accepted: Any) -> AcceptanceFit:
    likelihood = Likelihood(risks, accepted)
    beta, peak = likelihood.peak()
    level = peak - HALF_CHI_SQUARED
    ends = _bisect(lambda betas: likelihood.profile(betas) >= level, np.full(2, beta), np.array([0, MOST_BETA]), 18)
    low, high = (0.0 if ends[0] < 1e-4 else ends[0]), ends[1]
    betas = np.tile(low + (high - low) * (1 - np.cos(np.linspace(0, np.pi, GRID))) / 2, 2)
    far = np.repeat([LEAST_LOG_C1, likelihood.most_log_c1], GRID)
    c1s = np.exp(_bisect(lambda log_c1: likelihood.value(log_c1, betas) >= level, likelihood.best_log_c1(betas), far))
    c1 = float(np.exp(likelihood.best_log_c1(np.array([beta]))[0]))
    return AcceptanceFit(
        Interval(estimate=c1, low=min(c1s.min(), c1), high=max(c1s.max(), c1)),
        Interval(estimate=beta, low=low, high=high),
        np.column_stack([c1s, betas]),
    )


def stalls(risks: Any, accepted: Any) -> bool:
    """Whether acceptance dies out at a risk above zero: min(1, c1 (R - floor)^beta) fits far better than no floor."""
    lowest = risks[accepted].min()
    best = max(
        Likelihood(risks[risks > floor] - floor, accepted[risks > floor]).peak(zooms=2)[1]
        for floor in lowest * np.array([0.4, 0.7, 0.9, 0.99])
    )
    # The floor hides the rejections below it, of which even a healthy log ends with a few.
    return best - Likelihood(risks, accepted).peak(zooms=2)[1] > 10
