"""Intervals for scores: paired where two systems met the same items, and clustered where items come in groups."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jumar.engine.errors import InputError
from jumar.engine.interval import Interval
from jumar.engine.rules import BETS, Betting

Floats = NDArray[np.float64]
Groups = Sequence[Hashable] | None


def mean_interval(values: ArrayLike, groups: Groups = None, level: float = 0.95) -> Interval:
    """Student's interval for a mean of any numbers, such as rewards by seed. One value alone has infinite width."""
    mean, variance, units = _clustered_mean(*totals_by_group(values, groups))
    reach = _quantile(level, units) * variance**0.5 if units > 1 else np.inf
    return Interval(estimate=mean, low=mean - reach, high=mean + reach)


def score_interval(scores: ArrayLike, groups: Groups = None, level: float = 0.95) -> Interval:
    """Wilson's interval for a mean score in [0, 1], at the number of independent items that the scores are worth."""
    totals, sizes = totals_by_group(_within(scores, 0, 1), groups)
    mean, variance, units = _clustered_mean(totals, sizes)
    worth = mean * (1 - mean) / variance if variance > 1e-18 else units
    slack = _quantile(level, units) ** 2 / worth
    middle, reach = mean + slack / 2, (slack * mean * (1 - mean) + slack**2 / 4) ** 0.5
    low, high = (middle - reach) / (1 + slack), (middle + reach) / (1 + slack)
    return Interval(estimate=mean, low=min(max(low, 0.0), mean), high=max(min(high, 1.0), mean))


def gain_interval(old: ArrayLike, new: ArrayLike, groups: Groups = None, level: float = 0.95) -> Interval:
    """An interval for the mean of `new - old`, on paired scores in [0, 1].

    Half a win and half a loss are added to the spread, so that few disagreements do not read as certainty.
    """
    old, new = _within(old, 0, 1), _within(new, 0, 1)
    if old.shape != new.shape:
        raise InputError(f"Paired scores must be equally many, not {old.size} and {new.size}.")
    mean, variance, units = _clustered_mean(*totals_by_group(new - old, groups))
    reach = _quantile(level, units) * (variance + 1 / units**2) ** 0.5
    return Interval(estimate=mean, low=max(mean - reach, -1.0), high=min(mean + reach, 1.0))


def weighed(sizes: ArrayLike, delta: float) -> tuple[Floats, Betting]:
    """Each group's size beside that of the median item's group, and the bets that suit one look at them all."""
    ordered = np.sort(np.asarray(sizes, dtype=float))
    weights = np.asarray(sizes) / ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
    return weights, Betting(round(weights @ weights), delta)


def betting_interval(gains: ArrayLike, weights: ArrayLike, rule: Betting, span: float = 1.0) -> Interval:
    """The weighted mean gains that `rule` would not refute. Each end errs with probability at most its delta.

    Each gain lies within `span` of zero and is one independent unit. If no weight is above 1, the number of units may
    depend on the gains.
    """
    pairs, repeats = np.unique(np.asarray(gains) / span + 1j * np.asarray(weights), return_counts=True)
    scaled, weight = pairs.real, pairs.imag
    goal = np.log(BETS / rule.delta)
    low, high = (side * _least_gain(side * scaled, *rule.stakes(weight), repeats, goal) for side in (1, -1))
    mean = float(np.average(scaled, weights=weight * repeats))
    return Interval(estimate=span * mean, low=span * min(low, mean), high=span * max(high, mean))


def _least_gain(gains: Floats, stakes: Floats, excess: Floats, repeats: NDArray[np.intp], goal: float) -> float:
    """The margin at which the fortune is just enough. Its log is convex in -log(1 + margin), so Newton cannot miss."""
    kept, staked, tolls = 1 + excess - stakes, stakes * (1 + gains), excess @ repeats
    if not staked.any():
        return -1.0
    position = min(0.1 - np.log((1 + gains) @ (stakes[0] * repeats) / (stakes[0] @ repeats)), 30.0)
    for _ in range(100):
        returned = staked * np.exp(position)
        factors = kept + returned
        logs = np.log(factors) @ repeats - tolls
        top = logs.max()
        shares = np.exp(logs - top)
        total = shares.sum()
        step = (top + np.log(total) - goal) * total / (shares @ ((returned / factors) @ repeats))
        position = min(position - step, 30.0)
        if abs(step) < 1e-7 or (position == 30.0 and step < 0):
            break
    return float(np.expm1(-position))


def totals_by_group(values: ArrayLike, groups: Groups) -> tuple[Floats, Floats]:
    """Each group's sum and size. Without groups, every value is its own."""
    numbers = _within(values, -np.inf, np.inf)
    if groups is None:
        return numbers, np.ones(len(numbers))
    if len(groups) != len(numbers):
        raise InputError(f"There are {len(numbers)} values but {len(groups)} group labels.")
    codes: dict[Hashable, int] = {}
    members = [codes.setdefault(group, len(codes)) for group in groups]
    return np.bincount(members, numbers).astype(float), np.bincount(members).astype(float)


def _clustered_mean(totals: Floats, sizes: Floats) -> tuple[float, float, float]:
    """The mean over items, its variance, and how many equal groups these are worth.

    The variance is the jackknife's: a large group drags the mean toward itself, so its residual understates its luck.
    """
    groups, items = len(totals), sizes.sum()
    mean = float(totals.sum() / items)
    shifts = (totals - mean * sizes) / np.maximum(items - sizes, 1)
    return mean, float(shifts @ shifts) * (groups - 1) / groups, float(items**2 / (sizes @ sizes))


def _within(values: ArrayLike, low: float, high: float) -> Floats:
    numbers = np.asarray(values, dtype=float)
    if numbers.ndim != 1 or not numbers.size:
        raise InputError("An interval needs a list of at least one number.")
    if (wrong := ~(np.isfinite(numbers) & (low <= numbers) & (numbers <= high))).any():
        raise InputError(f"Item {wrong.argmax()} is {numbers[wrong.argmax()]}, not a number in [{low}, {high}].")
    return numbers


def _quantile(level: float, units: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(units - 1, 1), (1 + level) / 2))
