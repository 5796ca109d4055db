"""Exact answers, by one backward breadth-first search over all states at once.

Layer t holds, for each state, the most soups that t ticks can serve. The layer at which a state first shows k is the
fewest ticks to k deliveries: k = 1 is the verifier, and the start's counts give the best score at any horizon.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from jumar.engine.errors import InputError
from jumar.engine.overcooked.layout import NO_STATION, Layout
from jumar.kernels.overcooked.rules import ACTIONS, INTERACT, STAY, Kitchen, start
from jumar.kernels.overcooked.space import (
    JOINT_ACTIONS,
    OUTSIDE,
    Integers,
    Poses,
    kitchens_at,
    pair_number,
    pick,
    split_actions,
    step_many,
    stock_count,
    stock_number,
)

NEVER = np.iinfo(np.uint16).max
"""No delivery can follow without a counter or a soup short of onions."""
ROW_BYTES = 1 << 18


class _Work(NamedTuple):
    """Pairs at which the same stations can be worked, with where the other cook may move meanwhile."""

    pairs: Integers
    successors: Integers
    stocks: Integers
    served: Integers | None


def ticks_to_serve(layout: Layout, poses: Poses, horizon: int, cache: str) -> list[Integers]:
    """Entry k - 1 is the fewest ticks to k deliveries, by pair and stock, up to one more than the horizon allows.

    The first is complete. The others hold NEVER where they would exceed the last entry's value at the start.
    """
    work = list(_find_work(layout, poses, cache))
    soups = np.zeros((len(poses.successors), stock_count(layout)), np.uint8)
    ticks: list[Integers] = []
    within_horizon, is_growing, layer = 0, True, 0
    while is_growing or layer < horizon or soups[0, 0] <= within_horizon:
        layer += 1
        before, soups = soups, _next_layer(soups, work)
        grown = np.flatnonzero(soups != before)
        old, new = before.ravel()[grown], soups.ravel()[grown]
        ticks += [np.full(soups.shape, NEVER, np.uint16) for _ in range(len(ticks), new.max(initial=0))]
        for count in range(old.min(initial=len(ticks)), len(ticks)):
            ticks[count].ravel()[grown[(old <= count) & (count < new)]] = layer
        is_growing = bool((old == 0).any())
        if not is_growing and not soups[0, 0]:
            raise InputError(
                "No soup can be served in this kitchen without passing things over a counter, which the exact search "
                "leaves out. Let one cook reach onions and a pot, and one reach dishes, that pot and a hatch."
            )
        if layer <= horizon:
            within_horizon = int(soups[0, 0])
    return ticks[: within_horizon + 1]


def _next_layer(soups: Integers, work: list[_Work]) -> Integers:
    layer = np.zeros_like(soups)
    for pairs, successors, stocks, served in work:
        best = soups[successors[0]]
        for others in successors[1:]:
            np.maximum(best, soups[others], out=best)
        best = best.take(stocks, axis=1)
        if served is not None:
            best += served
        layer[pairs] = np.maximum(best, layer[pairs], out=best)
    return layer


def _find_work(layout: Layout, poses: Poses, cache: str) -> Iterator[_Work]:
    stocks = np.arange(stock_count(layout))
    rows = max(ROW_BYTES // len(stocks), 1)  # so that the maxima stay in the processor's cache
    for acts in product((False, True), repeat=2):
        first, second = ([INTERACT] if acting else range(STAY + 1) for acting in acts)
        joint = [ACTIONS * one + other for one, other in product(first, second)]
        worked = np.where(np.array(acts)[:, None], poses.stations, NO_STATION)
        for stations in np.unique(worked, axis=1).T:
            if ((stations != NO_STATION) != acts).any():
                continue
            pairs = np.flatnonzero((stations == worked.T).all(axis=1))
            kitchens = kitchens_at(layout, poses, np.full_like(stocks, pairs[0]), stocks)
            after, served = step_many(layout, cache, kitchens, split_actions(np.full_like(stocks, joint[0])))
            following = stock_number(after, np)
            if not any(acts):
                idle = following
            # A tick that leaves the table is worth no more than standing still.
            served, following = served * (following != OUTSIDE), np.where(following == OUTSIDE, idle, following)
            for block in np.split(pairs, range(rows, len(pairs), rows)):
                successors = _distinct(poses.successors[block][:, joint]).T
                yield _Work(block, successors, following.astype(np.intp), served if served.any() else None)


def _distinct(rows: Integers) -> Integers:
    """Each row's different values, repeated to fill the width of the row that has most."""
    values = [np.unique(row) for row in rows]
    return np.array([np.resize(row, max(map(len, values))) for row in values])


def look_up(table: Integers, poses: Poses, kitchens: Kitchen) -> Integers:
    """A table's entries for any states: OUTSIDE for those that it does not cover."""
    pairs, stocks = pair_number(poses, kitchens), stock_number(kitchens, np)
    return np.where((pairs == OUTSIDE) | (stocks == OUTSIDE), OUTSIDE, table[pairs, stocks].astype(np.int32))


def ticks_left(ticks: list[Integers], poses: Poses, kitchens: Kitchen, soups: Integers) -> Integers:
    """The fewest ticks in which each state can serve its number of soups, or NEVER."""
    left = np.zeros(len(soups), np.int32)
    for count in np.unique(soups[soups > 0]):
        left[soups == count] = look_up(ticks[count - 1], poses, pick(kitchens, soups == count))
    return np.where(left == OUTSIDE, NEVER, left)


def fastest_plan(layout: Layout, poses: Poses, ticks: list[Integers], horizon: int, cache: str) -> Integers:
    """A joint action for each tick, on the quickest way to every soup that the horizon allows.

    Of equally good actions it takes the one nearest the next delivery, and then the one that moves least.
    """
    joint = np.array(sorted(range(JOINT_ACTIONS), key=lambda action: -divmod(action, ACTIONS).count(STAY)))
    kitchen, wanted, plan = start(layout, 1), len(ticks) - 1, []
    for _ in range(horizon):
        after, served = step_many(layout, cache, pick(kitchen, np.zeros_like(joint)), split_actions(joint))
        left = wanted - served.astype(np.int32)
        urgency = (
            ticks_left(ticks, poses, after, left),
            look_up(ticks[0], poses, after).astype(np.uint16) * (served == 0),
        )
        best = np.lexsort(urgency[::-1])[0]
        kitchen, wanted = pick(after, [best]), left[best]
        plan.append(joint[best])
    return np.array(plan, np.uint8)
