"""Macro actions. Both cooks walk at once, by a table of joint moves that takes them round each other."""

from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jumar.engine.overcooked.layout import DISH, FIRST_POT, NO_STATION, NOTHING, ONION, RECIPE, SOUP, Layout
from jumar.engine.overcooked.situations import ERRANDS, HANDS, READY, STATUSES, UNDECIDED, WAIT, WAIT_TICKS
from jumar.kernels.overcooked.rules import ACTIONS, IDLE, INTERACT, STAY, Bytes, Kitchen, byte, replaced, start, step
from jumar.kernels.overcooked.space import JOINT_ACTIONS, Integers, Poses, pair_number, split_actions

URGENCY = (64, 8, 4)
"""The cost of a tick on the way: to work, to a pot not ready for the dish, to one with no room for the onion."""
DISCOUNT = 0.98
MOVE_COST = 0.01


class Shift(NamedTuple):
    """A kitchen, with the workboard: each cook's macro, and for how long that has had nothing to do."""

    kitchen: Kitchen
    macros: Bytes
    waited: Bytes


def open_shift(layout: Layout, count: int) -> Shift:
    return Shift(start(layout, count), (np.full(count, UNDECIDED, np.uint8),) * 2, (np.zeros(count, np.uint8),) * 2)


def plan_routes(layout: Layout, poses: Poses) -> Integers:
    """The joint action by the first cook's goal, the second's and the pair.

    A goal is a station to work at, or after those, a pot to queue at with a dish, and then with an onion.
    """
    pots = range(FIRST_POT, FIRST_POT + len(layout.pots))
    goals = [*((station, 0) for station in range(pots.stop)), *((pot, kind) for kind in (1, 2) for pot in pots)]
    actions = split_actions(np.arange(JOINT_ACTIONS))
    rows = np.arange(len(poses.successors))
    values: dict[tuple[int, int], Any] = {}
    routes = np.zeros((len(goals), len(goals), len(rows)), np.uint8)
    for wanted in product(range(len(goals)), repeat=2):  # finished work leaves goal 0, whose values come first
        cost, finishes = np.zeros(poses.successors.shape), []
        for goal, faced, action in zip(wanted, poses.stations, actions, strict=True):
            station, kind = goals[goal]
            is_there = (faced == station)[:, None]
            finishes.append(is_there & (action == INTERACT) & (station != NO_STATION and kind == 0))
            on_the_way = URGENCY[kind] * (station != NO_STATION) * ~(is_there & (kind > 0))
            cost += np.where((action == INTERACT) & ~finishes[-1], np.inf, on_the_way + MOVE_COST * (action < STAY))
        first, second = finishes
        for alone, left in ((first & ~second, (0, wanted[1])), (second & ~first, (wanted[0], 0))):
            if alone.any():
                cost += alone * DISCOUNT * values[left][poses.successors]
        routes[wanted], values[wanted[0], wanted[1]] = _cheapest(cost, DISCOUNT * ~(first | second), poses.successors)
    return routes


def _cheapest(cost: Any, carried: Any, successors: Integers) -> tuple[Integers, Any]:
    """Value iteration, down from what standing still for ever would cost."""
    values = cost[:, ACTIONS * STAY + STAY] / (1 - DISCOUNT)
    while True:
        totals = cost + carried * values[successors]
        values, before = totals.min(axis=1), values
        if (before - values).max() < 1e-9:
            return totals.argmin(axis=1), values


def situation_number(shift: Shift, cook: int) -> Array:
    kitchen, other = shift.kitchen, 1 - cook
    gone_for = jnp.where(shift.macros[other] < SOUP, shift.macros[other], NOTHING)  # a source is numbered as its item
    errand = jnp.where(kitchen.held[other] == NOTHING, gone_for, kitchen.held[other])
    number = (cook * len(HANDS) + kitchen.held[cook].astype(jnp.int32)) * len(ERRANDS) + errand
    return reduce(lambda number, status: number * len(STATUSES) + status, _statuses(kitchen), number)


def assign(shift: Shift, cook: int, macro: Array) -> Shift:
    """Give a cook a macro, in the kitchens where it has none."""
    held = shift.macros[cook]
    return shift._replace(macros=replaced(shift.macros, cook, jnp.where(held == UNDECIDED, macro, held)))


def advance(shift: Shift, poses: Poses, routes: Array, *, layout: Layout) -> tuple[Shift, Array, Array]:
    """One tick of both macros: the shift after it, the joint action and the soups served.

    A macro ends when its work is done. One with nothing to do yet ends when a pot's status changes, or in WAIT_TICKS.
    """
    before, pots = shift.kitchen, len(layout.pots)
    can_work = [_can_work(before, cook, shift.macros[cook]) for cook in range(2)]
    goals = [
        macro + byte(~can & (macro != WAIT)) * jnp.where(held == DISH, byte(pots), byte(2 * pots))
        for macro, can, held in zip(shift.macros, can_work, before.held, strict=True)
    ]
    joint = routes[*goals, pair_number(poses, before)]
    after, served = step(before, split_actions(joint), layout=layout)
    news = reduce(jnp.logical_or, map(jnp.not_equal, _statuses(before), _statuses(after)))
    macros, waited = [], []
    for cook, (macro, could) in enumerate(zip(shift.macros, can_work, strict=True)):
        ticks = jnp.where(could, 0, shift.waited[cook] + 1)
        ends = ~_can_work(after, cook, macro) & (could | news | (ticks == WAIT_TICKS))
        macros.append(jnp.where(ends, UNDECIDED, macro))
        waited.append(jnp.where(ends, 0, ticks))
    return Shift(after, tuple(macros), tuple(waited)), joint, served


def _statuses(kitchen: Kitchen) -> list[Array]:
    return [jnp.where(timer == 0, READY, count) for count, timer in zip(kitchen.onions, kitchen.timers, strict=True)]


def _can_work(kitchen: Kitchen, cook: int, macro: Array) -> Array:
    """Whoever fills a pot can still work there, and so goes on to start it."""
    held = kitchen.held[cook]
    can = jnp.where(held == NOTHING, (macro == ONION) | (macro == DISH), (held == SOUP) & (macro == SOUP))
    for pot, (count, timer) in enumerate(zip(kitchen.onions, kitchen.timers, strict=True), FIRST_POT):
        lights = (held == NOTHING) & (count == RECIPE) & (timer == IDLE)
        can |= (macro == pot) & (((held == ONION) & (count < RECIPE)) | ((held == DISH) & (timer == 0)) | lights)
    return can
