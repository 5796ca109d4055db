"""The kernel against overcooked-ai 1.1.0, which is installed into an environment of its own."""

import numpy as np
import pytest

from benchmarks.kitchen_agreement import agreement, in_jumar, in_overcooked_ai, mixed_play
from jumar.engine.overcooked.layout import GRIDS, Layout, parse_layout

# One cook's stations are the other's too, so the order in which they act matters.
SHARED_POT = parse_layout("XXXDX\nO1P2O\nS X S\nXDXXX")


@pytest.mark.parametrize("layout", [*map(Layout, GRIDS.values()), SHARED_POT], ids=[*GRIDS, "shared_pot"])
def test_every_state_and_reward_agrees(layout):
    counts = agreement(layout, mixed_play(layout, 40))
    assert counts.pop("differing") == 0
    assert min(counts.values()) > 0, "the play must meet deliveries, counters and under-filled soups"


def test_the_comparison_sees_one_changed_action():
    layout = Layout(GRIDS["cramped_room"])
    actions = mixed_play(layout, 40)[:1]
    changed = actions.copy()
    changed[0, 0] = (actions[0, 0] + 7) % 36
    assert not np.array_equal(in_jumar(layout, actions)[0], in_overcooked_ai(layout, changed))
