"""The formulas of the SRMA paper (arXiv 2609.02750). `rounds` may be an array."""

import math
from typing import Any

import numpy as np


def drift_curve(gamma: float, nu: float, e0: float, rounds: Any) -> Any:
    """Theorems 2 and 3: the solution of e' = (1 - gamma) e + nu."""
    left = (1 - gamma) ** np.asarray(rounds, np.float64)
    return left * e0 + nu / gamma * (1 - left)


def drift_rounds_to(gamma: float, share: float) -> int:
    """When only this share is left of the distance from the start to the floor."""
    return 1 if gamma == 1 else max(math.ceil(math.log(share) / math.log1p(-gamma)), 1)


def gated_curve(c: float, beta: float, r0: float, rounds: Any) -> Any:
    """Theorem 5, with c = c1 c2. Proposition 3 is the same curve at 4c, for beta above 0."""
    rounds = np.asarray(rounds, np.float64)
    if beta == 0:
        return r0 * (1 - c) ** rounds
    return r0 * np.exp(-np.log1p(c * beta * r0**beta * rounds) / beta)


def gated_rounds_to(c: float, beta: float, r0: float, share: float) -> int:
    """When `gated_curve` has fallen to this share of r0."""
    if beta == 0:
        return drift_rounds_to(c, share)
    return math.ceil(math.expm1(-beta * math.log(share)) / (c * beta * r0**beta)) if r0 else 1
