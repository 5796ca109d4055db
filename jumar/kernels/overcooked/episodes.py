"""Whole episodes of macro actions, many at once."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jumar.engine.overcooked.layout import Layout
from jumar.engine.overcooked.situations import UNDECIDED, situations
from jumar.kernels.compiling import run_compiled
from jumar.kernels.overcooked.macros import Shift, advance, assign, open_shift, situation_number
from jumar.kernels.overcooked.rules import byte
from jumar.kernels.overcooked.space import Integers, Poses, in_blocks, pair_number, stock_number
from jumar.kernels.random import threefry, to_uniform

NO_CHOICE = -1
FEW, MANY = 64, 1024


class Habits(NamedTuple):
    """What a cook does in a situation that its orders leave UNDECIDED."""

    usual: Integers
    """A macro for each situation."""
    error: np.float32
    """The chance, at each choice, of taking another from the menu."""


class Trace(NamedTuple):
    """By episode and tick, and for the last two by cook. The state is the one after the tick."""

    actions: Integers
    served: Integers
    pairs: Integers
    stocks: Integers
    situations: Integers
    """NO_CHOICE where the cook was in the middle of a macro."""
    macros: Integers


class Stage(NamedTuple):
    """The tables that macros are played by."""

    poses: Poses
    routes: Integers
    menus: Integers
    """By situation, padded with UNDECIDED."""


def set_stage(layout: Layout, poses: Poses, routes: Integers) -> Stage:
    menus = [situation.menu for situation in situations(layout)]
    width = max(map(len, menus))
    return Stage(poses, routes, np.array([menu + (UNDECIDED,) * (width - len(menu)) for menu in menus], np.uint8))


def play(
    layout: Layout, stage: Stage, habits: Habits, orders: Integers, keys: Integers, horizon: int, cache: str
) -> Trace:
    """An episode for each row of `orders` (a macro by situation) and of `keys` (two random words)."""

    def block(orders: Integers, keys: Integers) -> Trace:
        trace = run_compiled(_play, cache, stage, habits, orders, keys, layout=layout, horizon=horizon)
        return Trace(*(np.moveaxis(np.asarray(part), -1, 0) for part in trace))

    return in_blocks(block, FEW if len(keys) <= 4 * FEW else MANY, orders, keys)


def _play(stage: Stage, habits: Habits, orders: Array, keys: Array, *, layout: Layout, horizon: int) -> Trace:
    episodes = jnp.arange(len(orders), dtype=jnp.int32)
    # With the usual macro moved to the front, the mistakes are the rest of the row.
    ranks = jnp.argsort(stage.menus != habits.usual[:, None], axis=1, stable=True)
    menus, mistakes = jnp.take_along_axis(stage.menus, ranks, axis=1), byte((stage.menus != UNDECIDED).sum(axis=1) - 1)

    def tick(shift: Shift, now: Array) -> tuple[Shift, Trace]:
        met = []
        for cook, word in enumerate(threefry(keys[:, 0], keys[:, 1], now, now)):
            situation, luck = situation_number(shift, cook), to_uniform(word, jnp.float32)
            slip = jnp.where(luck < habits.error, jnp.ceil(luck / habits.error * mistakes[situation]), 0)
            ordered = orders[episodes, situation]
            met.append(jnp.where(shift.macros[cook] == UNDECIDED, situation, NO_CHOICE).astype(jnp.int16))
            shift = assign(shift, cook, jnp.where(ordered == UNDECIDED, menus[situation, byte(slip)], ordered))
        after, action, served = advance(shift, stage.poses, stage.routes, layout=layout)  # type: ignore[arg-type]
        state = pair_number(stage.poses, after.kitchen), stock_number(after.kitchen)
        return after, Trace(action, served, *state, jnp.stack(met), jnp.stack(shift.macros))  # type: ignore[arg-type]

    return lax.scan(tick, open_shift(layout, len(orders)), jnp.arange(horizon, dtype=jnp.uint32))[1]
