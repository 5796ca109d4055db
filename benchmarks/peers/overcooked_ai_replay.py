"""Plays given actions in overcooked-ai, and records every state and reward. Runs in that package's own environment.

python overcooked_ai_replay.py ACTIONS.npz STATES.npy
"""

import sys
from typing import Any

import numpy as np
from overcooked_ai_py.mdp.actions import Action, Direction
from overcooked_ai_py.mdp.overcooked_mdp import OvercookedGridworld

SETTINGS = {"start_all_orders": [{"ingredients": ["onion"] * 3}], "start_bonus_orders": []}


def item(thing: Any) -> int:
    if thing is None:
        return 0
    return 6 - len(thing.ingredients) if thing.name == "soup" else {"onion": 1, "dish": 2}[thing.name]


def describe(world: Any, state: Any, counters: list[int]) -> list[int]:
    pots = [state.objects.get(place) for place in sorted(world.get_pot_locations(), key=lambda place: place[::-1])]
    lying = [state.objects.get(divmod(cell, world.width)[::-1]) for cell in counters]
    assert len(state.objects) == sum(thing is not None for thing in pots + lying)
    return [
        *(y * world.width + x for x, y in state.player_positions),
        *(Direction.DIRECTION_TO_INDEX[facing] for facing in state.player_orientations),
        *(item(player.held_object) for player in state.players),
        *(0 if soup is None else len(soup.ingredients) for soup in pots),
        *(21 if soup is None or soup.is_idle else soup.cook_time_remaining for soup in pots),
        *map(item, lying),
    ]


def main(source: str, target: str) -> None:
    given = np.load(source)
    if name := str(given["name"]):
        world = OvercookedGridworld.from_layout_name(name)
    else:
        world = OvercookedGridworld.from_grid(given["rows"].tolist(), SETTINGS)
    counters, rows = given["counters"].tolist(), []
    for episode in given["actions"].tolist():
        state = world.get_standard_start_state()
        for joint in episode:
            state, facts = world.get_state_transition(state, [Action.ALL_ACTIONS[each] for each in divmod(joint, 6)])
            rows.append(bytes([*describe(world, state, counters), sum(facts["sparse_reward_by_agent"])]))
    np.save(target, np.frombuffer(b"".join(rows), np.uint8).reshape(*given["actions"].shape, -1))


if __name__ == "__main__":
    main(*sys.argv[1:])
