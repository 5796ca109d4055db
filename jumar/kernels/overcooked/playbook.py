"""The playbook: a macro for every situation, which is what a simulated cook does when it is right.

It is found by the cross-entropy method, so it is good, and not proved best. Its score is reported with the ceiling's.
"""

from collections.abc import Callable

import numpy as np

from jumar.engine.overcooked.situations import UNDECIDED
from jumar.kernels.overcooked.episodes import MANY, NO_CHOICE, Habits, Stage, Trace
from jumar.kernels.overcooked.space import Integers

RESTARTS, GENERATIONS = 8, 40
ELITE = MANY // 10
PRIOR = 20
"""How many elite episodes the last generation's odds are worth."""
EXPLORATION = 0.02
STUMBLES = np.float32(0.1)

Trial = Callable[[Habits, Integers, Integers], tuple[Trace, Integers]]
"""Plays (habits, orders, keys), and gives each episode's loss."""


def find_playbook(stage: Stage, trial: Trial) -> Integers:
    """First the best line of play, and then the ways back to it after a mistake."""
    random, menus = np.random.default_rng(0), stage.menus
    faultless, nothing = Habits(menus[:, 0], np.float32(0)), np.zeros(len(menus), bool)
    tries = (_evolve(menus, trial, faultless, nothing, random) for _ in range(RESTARTS))
    _, best, on_line, _ = min(tries, key=lambda found: found[0])
    *_, likeliest = _evolve(menus, trial, Habits(best, STUMBLES), on_line, random)
    return np.where(on_line, best, likeliest)


def _evolve(
    menus: Integers, trial: Trial, habits: Habits, left_to_habit: Integers, random: np.random.Generator
) -> tuple[float, Integers, Integers, Integers]:
    """The least loss, the orders that gave it, the situations that they met, and the likeliest orders at the end."""
    even = (menus != UNDECIDED) / (menus != UNDECIDED).sum(axis=1, keepdims=True)
    odds, record = even, (np.inf, menus[:, 0], left_to_habit)
    for _ in range(GENERATIONS):
        draws, orders = random.integers(255, size=(MANY, len(menus)), dtype=np.uint8), menus[:, 0]
        for macros, threshold in zip(menus.T[1:], np.rint(odds.cumsum(axis=1).T * 255).astype(np.uint8), strict=False):
            orders = np.where(draws < threshold, orders, macros)
        keys = random.integers(2**32, size=(MANY, 2), dtype=np.uint32)
        trace, losses = trial(habits, np.where(left_to_habit, UNDECIDED, orders), keys)
        elite = np.argsort(losses, kind="stable")[:ELITE]
        met = np.zeros((ELITE, len(menus) + 1), bool)
        met[np.arange(ELITE)[:, None, None], trace.situations[elite]] = True
        met = met[:, :NO_CHOICE]
        votes = ((orders[elite, :, None] == menus) & met[:, :, None]).sum(axis=0) + PRIOR * odds
        odds = (1 - EXPLORATION) * votes / votes.sum(axis=1, keepdims=True) + EXPLORATION * even
        if losses[elite[0]] < record[0]:
            record = losses[elite[0]], orders[elite[0]], met[0]
    return *record, menus[np.arange(len(menus)), odds.argmax(axis=1)]
