"""The most soups that any sequence of choices from the macros' menus can serve."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jumar.engine.overcooked.layout import Layout
from jumar.engine.overcooked.situations import UNDECIDED
from jumar.kernels.compiling import run_compiled
from jumar.kernels.overcooked.episodes import Stage
from jumar.kernels.overcooked.macros import Shift, advance, assign, open_shift, situation_number
from jumar.kernels.overcooked.search import ticks_left
from jumar.kernels.overcooked.space import Integers, in_blocks, pair_number, pick, stock_number

WIDTHS = (512, 32_768)
"""The most states kept at a tick: first to find a way, then to prove that there is none."""
BLOCK = 2048


class Ceiling(NamedTuple):
    soups: int
    is_proved: bool
    """If not, the search had to drop states, and more soups may be possible."""


def find_ceiling(layout: Layout, stage: Stage, ticks: list[Integers], horizon: int, cache: str) -> Ceiling:
    def search(count: int, width: int) -> bool | None:
        return _can_serve(layout, stage, ticks, count, horizon, width, cache)

    soups = next((count for count in range(len(ticks) - 1, 0, -1) if search(count, WIDTHS[0])), 0)
    while soups + 1 < len(ticks):
        if not (found := search(soups + 1, WIDTHS[1])):
            return Ceiling(soups, found is not None)
        soups += 1
    return Ceiling(soups, True)


def _can_serve(
    layout: Layout, stage: Stage, ticks: list[Integers], count: int, horizon: int, width: int, cache: str
) -> bool | None:
    """Breadth first, without the states from which even free movement would be too late. None if it cannot tell."""
    choices = np.array(list(np.ndindex(stage.menus.shape[1], stage.menus.shape[1])), np.uint8)
    shifts, wanted, is_complete = open_shift(layout, 1), np.array([count]), True
    for now in range(1, horizon + 1):
        is_free = np.array(shifts.macros).T == UNDECIDED
        parents, choice = np.nonzero((is_free[:, None] | (choices == 0)).all(axis=2))
        shifts, served = in_blocks(
            lambda *block: run_compiled(_branch, cache, stage, *block, layout=layout),
            BLOCK,
            pick(shifts, parents),
            choices[choice],
        )
        wanted, kitchens = wanted[parents] - served, shifts.kitchen
        if wanted.min() <= 0:
            return True
        parts = pair_number(stage.poses, kitchens), stock_number(kitchens, np), *shifts.macros, *shifts.waited, wanted
        _, kept = np.unique(np.ravel_multi_index(parts, [int(part.max()) + 1 for part in parts]), return_index=True)
        left = ticks_left(ticks, stage.poses, pick(kitchens, kept), wanted[kept])
        kept = kept[np.argsort(left, kind="stable")[: (left <= horizon - now).sum()]]
        if not kept.size:
            break
        is_complete &= len(kept) <= width
        shifts, wanted = pick((shifts, wanted), kept[:width])
    return False if is_complete else None


def _branch(stage: Any, shift: Shift, choices: Array, *, layout: Layout) -> tuple[Shift, Array]:
    for cook in range(2):
        menu = stage.menus[situation_number(shift, cook)]
        chosen = jnp.take_along_axis(menu, choices[:, cook, None], axis=1)[:, 0]
        shift = assign(shift, cook, jnp.where(chosen == UNDECIDED, menu[:, 0], chosen))
    after, _, served = advance(shift, stage.poses, stage.routes, layout=layout)
    return after, served
