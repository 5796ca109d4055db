"""The exact mean of the gated process with a fixed decrease. Its count of acceptances is a birth chain."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MOST_STATES = 1 << 14
MOST_STATES_TO_SQUARE = 600
MOST_STEPS = 1 << 15


def reachable_chances(c1: float, c2: float, beta: float, r0: float, horizon: int) -> NDArray[np.float64] | None:
    """The chance of acceptance in each state that matters by `horizon`, or None if those are too many.

    By Chernoff's bound on the summed waits, later states hold under e^-40 of the runs, and less of the risk.
    """
    chances = np.minimum(c1 * r0**beta * ((1 - c2) ** beta) ** np.arange(min(horizon + 1, MOST_STATES)), 1)
    with np.errstate(divide="ignore", over="ignore"):
        last = int(np.searchsorted(np.cumsum(np.log1p(40 / horizon / chances)), 80))
    return chances[: last + 1] if last < MOST_STATES else None


def exact_mean(c1: float, c2: float, beta: float, r0: float, rounds: Sequence[int]) -> NDArray[np.float64] | None:
    """E[R] at each of the rising `rounds`, or None where that would take more than about a second."""
    if beta == 0:
        return r0 * (1 - min(c1, 1) * c2) ** np.asarray(rounds, np.float64)
    chances = reachable_chances(c1, c2, beta, r0, rounds[-1])
    if chances is None:
        return None
    # A state's weight is its probability times its risk.
    stay, move = 1 - chances, chances[:-1] * (1 - c2)
    weights = np.zeros((len(rounds), len(chances)))
    weights[:, 0] = r0
    if rounds[-1] > 4 * len(chances) and len(chances) <= MOST_STATES_TO_SQUARE:
        power, left = np.diag(stay) + np.diag(move, 1), np.asarray(rounds, np.int64)
        while left.any():
            weights[left & 1 == 1] = weights[left & 1 == 1] @ power
            power, left = power @ power, left >> 1
            power[power < 1e-300] = 0  # subnormal numbers are a hundred times slower
        return weights.sum(axis=1)
    if rounds[-1] > MOST_STEPS:
        return None
    weight, means = weights[0], []
    for gap in np.diff(rounds, prepend=0):
        for _ in range(gap):
            moved = weight[:-1] * move
            weight *= stay
            weight[1:] += moved
        means.append(weight.sum())
    return np.array(means)
