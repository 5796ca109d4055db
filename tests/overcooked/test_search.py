from functools import cache

import numpy as np
import pytest

from benchmarks.kitchen_agreement import in_overcooked_ai
from jumar.engine.errors import InputError
from jumar.engine.overcooked.layout import GRIDS, ONION, SOUP, Layout
from jumar.kernels.overcooked.rules import start
from jumar.kernels.overcooked.search import NEVER, fastest_plan, look_up, ticks_to_serve
from jumar.kernels.overcooked.solved import Verifier
from jumar.kernels.overcooked.space import OUTSIDE, find_poses, kitchens_at, split_actions, step_many, stock_count
from jumar.store.files import cache_folder


@cache
def searched(name):
    layout, compiled = Layout(GRIDS[name]), str(cache_folder("jax"))
    poses = find_poses(layout, compiled)
    return layout, poses, ticks_to_serve(layout, poses, 200, compiled), compiled


@pytest.mark.parametrize(
    ("name", "first", "optimum"),
    [("cramped_room", 34, 120), ("asymmetric_advantages", 31, 240), ("centre_pots", 31, 240)],
)
def test_the_figures_of_an_independent_search_are_found_and_overcooked_ai_pays_them(name, first, optimum):
    layout, poses, ticks, compiled = searched(name)
    assert ticks[0][0, 0] == first
    assert ticks[optimum // 20 - 1][0, 0] <= 200 < ticks[optimum // 20][0, 0]
    plan = fastest_plan(layout, poses, ticks, 200, compiled)
    assert in_overcooked_ai(layout, plan[None])[..., -1].sum() == optimum


@pytest.mark.parametrize("name", GRIDS)
def test_the_table_solves_bellmans_equation_under_the_kernel(name):
    """The search never steps a whole state, so this checks its splitting of one into a pair and a stock."""
    layout, poses, ticks, compiled = searched(name)
    random, count = np.random.default_rng(0), 2000
    pairs, stocks = random.integers(len(poses.successors), size=count), random.integers(stock_count(layout), size=count)
    states = kitchens_at(layout, poses, np.repeat(pairs, 36), np.repeat(stocks, 36))
    after, served = step_many(layout, compiled, states, split_actions(np.tile(np.arange(36), count)))
    onward = look_up(ticks[0], poses, after)
    costs = np.where(onward == OUTSIDE, NEVER, np.where(served, 1, np.minimum(onward + 1, NEVER)))
    expected = costs.reshape(count, 36).min(axis=1)
    assert np.array_equal(ticks[0][pairs, stocks], expected)
    assert {1, NEVER} < set(expected)


def test_a_state_outside_the_table_is_refused_and_a_dead_end_is_infinite():
    layout, poses, ticks, _ = searched("cramped_room")
    verifier, kitchen = Verifier(poses, ticks[0], None), start(layout, 1)

    def filled(*values):
        return tuple(np.array([value], np.uint8) for value in values)

    assert verifier.ticks(kitchen) == 34
    assert verifier.ticks(kitchen._replace(held=filled(ONION, ONION), onions=filled(3))) == np.inf
    for change in (
        {"counters": filled(ONION) + kitchen.counters[1:]},
        {"held": filled(SOUP + 1, 0)},
        {"onions": filled(2), "timers": filled(5)},
        {"cells": kitchen.cells[:1] * 2},
    ):
        with pytest.raises(InputError, match="outside the verifier's table"):
            verifier.ticks(kitchen._replace(**change))
