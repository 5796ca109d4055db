"""Least squares with errors that allow for uneven noise, and Assumption 3's test built on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtrit

from jumar.engine.interval import Interval

ARITHMETIC = 1e-9


@dataclass(frozen=True)
class Regression:
    coefficients: Any
    covariance: Any
    freedom: int

    def interval(self, weights: Any, offset: float = 0.0, level: float = 0.95) -> Interval:
        """Of `weights @ coefficients + offset`."""
        value = float(np.dot(weights, self.coefficients)) + offset
        variance = max(float(np.dot(weights, self.covariance @ weights)), 0)
        radius = stdtrit(self.freedom, (1 + level) / 2) * variance**0.5 + ARITHMETIC
        return Interval(estimate=value, low=value - radius, high=value + radius)


def regress(values: Any, *covariates: Any) -> Regression | None:
    """With an intercept first, and HC3 errors (MacKinnon and White, 1985). None if the data cannot pin it down."""
    design = np.column_stack([np.ones(len(values)), *covariates])
    if len(values) <= design.shape[1] + 1 or np.linalg.cond(design.T @ design) > 1e14:
        return None
    solver = np.linalg.solve(design.T @ design, design.T)
    coefficients = solver @ values
    leverage = np.minimum(np.einsum("ij,ji->i", design, solver), 1 - 1e-9)
    scaled = solver * ((values - design @ coefficients) / (1 - leverage))
    return Regression(coefficients, scaled @ scaled.T, len(values) - design.shape[1])


class DriftFit(BaseModel):
    """The line E[next risk] = (1 - gamma) risk + nu."""

    gamma: Interval
    nu: Interval
    floor: Interval | None
    """nu / gamma, if gamma is clearly above zero."""


def fit_drift(before: Any, after: Any) -> DriftFit | None:
    line = regress(after, before)
    if line is None:
        return None
    gamma, nu = line.interval([0, -1], offset=1), line.interval([1, 0])
    if gamma.low <= 0:
        return DriftFit(gamma=gamma, nu=nu, floor=None)
    # Fieller's interval for a ratio: the floors at which a drift of zero is not rejected.
    spread = stdtrit(line.freedom, 0.975) ** 2 * line.covariance
    square = gamma.estimate**2 - spread[1, 1]
    linear, constant = nu.estimate * gamma.estimate + spread[0, 1], nu.estimate**2 - spread[0, 0]
    radius = max(linear**2 - square * constant, 0) ** 0.5 / square + ARITHMETIC
    floor, low, high = np.clip([nu.estimate / gamma.estimate, linear / square - radius, linear / square + radius], 0, 1)
    return DriftFit(gamma=gamma, nu=nu, floor=Interval(estimate=floor, low=low, high=high))
