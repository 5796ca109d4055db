"""One tick of overcooked-ai 1.1.0's kitchen, counters and under-filled soups included.

Every field is an array of bytes with one entry a kitchen, and the grid is compiled in as comparisons. There is no
look-up in the tick, so a vector instruction serves 64 kitchens.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jumar.engine.overcooked.layout import (
    COOKING_TICKS,
    DISH,
    DISHES,
    HATCH,
    NOTHING,
    ONION,
    ONIONS,
    RECIPE,
    SOUP,
    Layout,
)

NORTH, SOUTH, EAST, WEST, STAY, INTERACT = range(6)
ACTIONS = 6
IDLE = COOKING_TICKS + 1

Bytes = tuple[Any, ...]


class Kitchen(NamedTuple):
    cells: Bytes
    """These three have an entry for each cook."""
    facings: Bytes
    held: Bytes
    onions: Bytes
    """These two have an entry for each pot."""
    timers: Bytes
    """Ticks until the soup is ready, or IDLE before the pot is started."""
    counters: Bytes


def start(layout: Layout, count: int) -> Kitchen:
    def filled(values: Iterable[int]) -> Bytes:
        return tuple(np.full(count, value, np.uint8) for value in values)

    pots, counters = len(layout.pots), len(layout.counters)
    cooks = filled(layout.starts), filled([NORTH] * 2), filled([NOTHING] * 2)
    return Kitchen(*cooks, filled([0] * pots), filled([IDLE] * pots), filled([NOTHING] * counters))


def step(kitchen: Kitchen, actions: Bytes, *, layout: Layout) -> tuple[Kitchen, Array]:
    """The next state, and how many full soups were served."""
    kitchen, first = _interact(layout, kitchen, 0, actions[0] == INTERACT)
    kitchen, second = _interact(layout, kitchen, 1, actions[1] == INTERACT)
    timers = tuple(timer - byte((timer > 0) & (timer < IDLE)) for timer in kitchen.timers)
    return _move(layout, kitchen, actions)._replace(timers=timers), byte(first) + byte(second)


def byte(value: Any) -> Array:
    return jnp.asarray(value).astype(jnp.uint8)


def replaced(pair: Bytes, cook: int, value: Any) -> Bytes:
    return (value, pair[1]) if cook == 0 else (pair[0], value)


def _interact(layout: Layout, kitchen: Kitchen, cook: int, acts: Array) -> tuple[Kitchen, Array]:
    faced, held = _ahead(layout, kitchen.cells[cook], kitchen.facings[cook]), kitchen.held[cook]
    is_empty = held == NOTHING
    serves = acts & (held >= SOUP) & _among(faced, layout.cells(HATCH))
    after = jnp.where(serves, NOTHING, held)
    for source, item in ((ONIONS, ONION), (DISHES, DISH)):
        after = jnp.where(acts & is_empty & _among(faced, layout.cells(source)), item, after)
    counters = []
    for cell, lying in zip(layout.counters, kitchen.counters, strict=True):
        swaps = acts & (faced == cell) & (is_empty != (lying == NOTHING))
        after = jnp.where(swaps, lying, after)
        counters.append(jnp.where(swaps, held, lying))
    onions, timers = [], []
    for cell, count, timer in zip(layout.pots, kitchen.onions, kitchen.timers, strict=True):
        here = acts & (faced == cell)
        adds = here & (timer == IDLE) & (held == ONION) & (count < RECIPE)
        lights = here & (timer == IDLE) & is_empty & (count > 0)
        plates = here & (timer == 0) & (held == DISH)
        after = jnp.where(plates, SOUP + RECIPE - count, jnp.where(adds, NOTHING, after))
        onions.append(jnp.where(plates, 0, count + byte(adds)))
        timers.append(jnp.where(plates, IDLE, jnp.where(lights, COOKING_TICKS, timer)))
    things = replaced(kitchen.held, cook, after), tuple(onions), tuple(timers), tuple(counters)
    return Kitchen(kitchen.cells, kitchen.facings, *things), serves & (held == SOUP)


def _move(layout: Layout, kitchen: Kitchen, actions: Bytes) -> Kitchen:
    old, new, facings = kitchen.cells, [], []
    for cell, facing, action in zip(old, kitchen.facings, actions, strict=True):
        target = _ahead(layout, cell, action)
        new.append(jnp.where((action < STAY) & _among(target, layout.floor), target, cell))
        facings.append(jnp.where(action < STAY, action, facing))
    collide = (new[0] == new[1]) | ((new[0] == old[1]) & (new[1] == old[0]))
    cells = tuple(jnp.where(collide, stood, went) for stood, went in zip(old, new, strict=True))
    return kitchen._replace(cells=cells, facings=tuple(facings))


def _ahead(layout: Layout, cell: Array, direction: Array) -> Array:
    north, south, east, west = (np.uint8(offset % 256) for offset in layout.offsets)  # a byte's sum wraps around
    vertical, horizontal = jnp.where(direction == NORTH, north, south), jnp.where(direction == EAST, east, west)
    return cell + jnp.where(direction < EAST, vertical, horizontal)


def _among(cell: Array, cells: tuple[int, ...]) -> Array:
    return reduce(jnp.logical_or, (cell == each for each in cells))
