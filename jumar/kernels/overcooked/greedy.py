"""The greedy baseline, after overcooked-ai's GreedyHumanModel.

Each cook takes the first step to the nearest useful station and ignores the other. After a tick in which neither
moved or turned, each steps at random to a free cell.
"""

from functools import cache, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jumar.engine.overcooked.layout import (
    DISH,
    DISH_SOURCE,
    FIRST_POT,
    MAX_CELLS,
    NOTHING,
    ONION,
    ONION_SOURCE,
    RECIPE,
    SOUP,
    Layout,
)
from jumar.kernels.compiling import run_compiled
from jumar.kernels.overcooked.rules import ACTIONS, IDLE, INTERACT, STAY, Kitchen, byte, start, step
from jumar.kernels.overcooked.space import Integers, in_blocks
from jumar.kernels.random import threefry, to_uniform

FAR = 10_000
BLOCK = 256


def play_greedy(layout: Layout, keys: Integers, horizon: int, cache_folder: str) -> tuple[Integers, Integers]:
    """The joint actions and the soups served, by episode and tick. An episode's key is two random words."""
    walks = _walks(layout)
    return in_blocks(
        lambda keys: run_compiled(_play, cache_folder, walks, keys, layout=layout, horizon=horizon), BLOCK, keys
    )


@cache
def _walks(layout: Layout) -> Integers:
    """ACTIONS * the ticks to work at a station + the first action on the way, by station and 4 * cell + facing."""
    walks = np.full((FIRST_POT + len(layout.pots), MAX_CELLS, 4), ACTIONS * FAR, np.int32)
    floor, offsets = np.array(layout.floor), np.array(layout.offsets)
    ahead = floor[:, None] + offsets
    walks[np.vectorize(layout.station)(ahead), floor[:, None], np.arange(4)] = INTERACT
    landing = np.where(np.isin(ahead, floor), ahead, floor[:, None])
    for _ in range(len(floor) + 1):
        onward = (walks[:, landing, np.arange(4)] // ACTIONS + 1) * ACTIONS + np.arange(4)
        walks[:, floor] = np.minimum(walks[:, floor], onward.min(axis=2, keepdims=True))
    return walks.reshape(len(walks), -1)


def _play(walks: Array, keys: Array, *, layout: Layout, horizon: int) -> tuple[Array, Array]:
    def tick(carried: Any, now: Array) -> tuple[Any, Any]:
        kitchen, is_stuck = carried
        first, second = (
            jnp.where(is_stuck, _sidestep(layout, kitchen, cook, word), _greedy_action(walks, kitchen, cook))
            for cook, word in enumerate(threefry(keys[:, 0], keys[:, 1], now, now))
        )
        after, served = step(kitchen, (first, second), layout=layout)
        still = map(jnp.equal, kitchen.cells + kitchen.facings, after.cells + after.facings)
        return (after, reduce(jnp.logical_and, still)), (ACTIONS * first + second, served)

    beginning = start(layout, len(keys)), np.zeros(len(keys), bool)
    actions, served = lax.scan(tick, beginning, jnp.arange(horizon, dtype=jnp.uint32))[1]
    return actions.T, served.T


def _greedy_action(walks: Array, kitchen: Kitchen, cook: int) -> Array:
    held, onions, timers = kitchen.held[cook], jnp.stack(kitchen.onions), jnp.stack(kitchen.timers)
    is_lit, is_full = timers != IDLE, (onions == RECIPE) & (timers == IDLE)
    wants_dish = (held == NOTHING) & is_lit.any(axis=0) & (kitchen.held[1 - cook] != DISH)
    is_free = (held == NOTHING) & ~wants_dish
    at_pots = (is_free & is_full) | ((held == ONION) & (onions < RECIPE) & ~is_lit) | ((held == DISH) & is_lit)
    useful = jnp.concatenate([jnp.stack([is_free & ~is_full.any(axis=0), wants_dish, held == SOUP]), at_pots])
    ways = walks[:, 4 * kitchen.cells[cook].astype(jnp.int32) + kitchen.facings[cook]]
    best = jnp.where(useful, ways[ONION_SOURCE:], ACTIONS * FAR).min(axis=0)
    nearest = jnp.concatenate([ways[ONION_SOURCE : DISH_SOURCE + 1], ways[FIRST_POT:]]).min(axis=0)
    loiter = jnp.where(nearest == INTERACT, STAY, nearest % ACTIONS)  # interacting might start a pot too soon
    return byte(jnp.where(best < ACTIONS * FAR, best % ACTIONS, loiter))


def _sidestep(layout: Layout, kitchen: Kitchen, cook: int, word: Array) -> Array:
    def moves(direction: int) -> Array:
        actions = [jnp.full_like(word, direction if mover == cook else STAY, jnp.uint8) for mover in range(2)]
        return step(kitchen, tuple(actions), layout=layout)[0].cells[cook] != kitchen.cells[cook]

    ranks = jnp.stack([moves(direction) for direction in range(STAY)]).cumsum(axis=0)
    return byte((ranks <= jnp.floor(to_uniform(word) * ranks[-1])).sum(axis=0))  # STAY if no cell is free
