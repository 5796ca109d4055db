"""Numbering the states that the search covers: empty counters, and no soup short of onions.

There a state is a *pair* (where the cooks stand and what they face) and a *stock* (what they hold and what is in the
pots). A tick moves the pair whatever the stock, and changes the stock by the stations worked at alone, so two small
tables, both read off the kernel, give every transition. All facings that work at no station count as one.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jumar.engine.errors import InputError
from jumar.engine.overcooked.layout import COOKING_TICKS, MAX_CELLS, NO_STATION, RECIPE, SOUP, Layout
from jumar.kernels.compiling import run_compiled
from jumar.kernels.overcooked.rules import ACTIONS, IDLE, Bytes, Kitchen, start, step

HANDS = SOUP + 1
POT_STATES = RECIPE + 1 + COOKING_TICKS
JOINT_ACTIONS = ACTIONS**2
MAX_FLOOR = 64
MAX_STATES = 32_000_000
OUTSIDE = -1
BLOCK = 1 << 14

Integers = NDArray[Any]


class Poses(NamedTuple):
    pose_of: Integers
    """By 4 * cell + facing."""
    pair_of: Integers
    """By the two cooks' poses. OUTSIDE where they cannot get from the start."""
    cells: Integers
    """These three are by cook, then pair. Pair 0 is the start."""
    facings: Integers
    stations: Integers
    successors: Integers
    """By pair, then 6 * the first cook's action + the second's."""


def stock_count(layout: Layout) -> int:
    return HANDS**2 * POT_STATES ** len(layout.pots)


def find_poses(layout: Layout, cache: str) -> Poses:
    """Refuses a kitchen past the limits before anything is compiled."""
    numbers: dict[tuple[int, int], int] = {}
    poses: list[tuple[int, int, int]] = []
    pose_of = np.zeros(4 * MAX_CELLS, np.int32)
    for cell in layout.floor:
        for facing, offset in enumerate(layout.offsets):
            station = layout.station(cell + offset)
            key = cell, facing if station != NO_STATION else -1
            if key not in numbers:
                numbers[key] = len(poses)
                poses.append((cell, facing, station))
            pose_of[4 * cell + facing] = numbers[key]
    cells, facings, stations = np.array(poses, np.uint8).T
    first, second = (np.isin(cells, list(layout.region(cook))) for cook in (0, 1))
    candidates = np.array(np.nonzero(first[:, None] & second & (cells[:, None] != cells)))
    _check_size(layout, candidates.shape[1])

    each = np.repeat(candidates, JOINT_ACTIONS, axis=1)
    kitchens = start(layout, each.shape[1])._replace(cells=tuple(cells[each]), facings=tuple(facings[each]))
    moved, _ = step_many(layout, cache, kitchens, split_actions(np.arange(each.shape[1]) % JOINT_ACTIONS))
    pair_of = np.full((len(poses),) * 2, OUTSIDE, np.int32)
    pair_of[*candidates] = np.arange(candidates.shape[1])
    successors = _pair(pose_of, pair_of, moved).reshape(-1, JOINT_ACTIONS)

    reached = frontier = _pair(pose_of, pair_of, start(layout, 1))
    while (frontier := np.setdiff1d(successors[frontier], reached)).size:
        reached = np.concatenate([reached, frontier])
    kept, renumbered = candidates[:, reached], np.full(len(successors) + 1, OUTSIDE, np.int32)
    renumbered[reached] = np.arange(len(reached))
    return Poses(
        pose_of, renumbered[pair_of], cells[kept], facings[kept], stations[kept], renumbered[successors[reached]]
    )


def _check_size(layout: Layout, pairs: int) -> None:
    if len(layout.floor) > MAX_FLOOR:
        raise InputError(f"The kitchen has {len(layout.floor)} floor cells, and the exact search takes {MAX_FLOOR}.")
    if (states := pairs * stock_count(layout)) > MAX_STATES:
        raise InputError(
            f"The kitchen has {states:,} states ({len(layout.pots)} pots, {len(layout.floor)} floor cells), and the "
            f"exact search takes {MAX_STATES:,}. Each pot multiplies them by {POT_STATES}: remove a pot or some floor."
        )


def pair_number(poses: Poses, kitchen: Kitchen) -> Any:
    return _pair(poses.pose_of, poses.pair_of, kitchen)


def _pair(pose_of: Any, pair_of: Any, kitchen: Kitchen) -> Any:
    places = (4 * cell.astype(np.int32) + facing for cell, facing in zip(kitchen.cells, kitchen.facings, strict=True))
    return pair_of[*(pose_of[place] for place in places)]


def stock_number(kitchen: Kitchen, xp: Any = jnp) -> Any:
    """OUTSIDE with anything on a counter, or a soup short of onions in a hand or a pot."""
    number, is_outside = 0, False
    for count, timer in zip(kitchen.onions, kitchen.timers, strict=True):
        number = number * POT_STATES + (count + xp.where(timer == IDLE, 0, COOKING_TICKS - timer)).astype(np.int32)
        is_outside |= (timer != IDLE) & (count < RECIPE)
    for held in kitchen.held:
        number = number * HANDS + held.astype(np.int32)
        is_outside |= held > SOUP
    for lying in kitchen.counters:
        is_outside |= lying != 0
    return xp.where(is_outside, OUTSIDE, number)


def kitchens_at(layout: Layout, poses: Poses, pairs: Integers, stocks: Integers) -> Kitchen:
    shape = (*[POT_STATES] * len(layout.pots), HANDS, HANDS)
    *pots, first, second = np.array(np.unravel_index(stocks, shape), np.uint8)
    return start(layout, len(stocks))._replace(
        cells=tuple(poses.cells[:, pairs]),
        facings=tuple(poses.facings[:, pairs]),
        held=(first, second),
        onions=tuple(np.minimum(pot, RECIPE) for pot in pots),
        timers=tuple(np.where(pot > RECIPE, RECIPE + COOKING_TICKS - pot, IDLE) for pot in pots),
    )


def split_actions(joint: Any) -> Bytes:
    return tuple(action.astype(np.uint8) for action in divmod(joint, ACTIONS))


def step_many(layout: Layout, cache: str, kitchens: Kitchen, actions: Bytes) -> tuple[Kitchen, Integers]:
    return in_blocks(lambda *block: run_compiled(step, cache, *block, layout=layout), BLOCK, kitchens, actions)


def in_blocks(call: Any, size: int, *arrays: Any) -> Any:
    """Apply a kernel to any number of entries, in blocks of one size, so that it is compiled once."""
    count = len(jax.tree.leaves(arrays)[0])
    blocks = (np.minimum(np.arange(first, first + size), count - 1) for first in range(0, count, size))
    results = [call(*pick(arrays, block)) for block in blocks]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


def pick(arrays: Any, entries: Any) -> Any:
    return jax.tree.map(lambda array: array[entries], arrays)
