"""A kitchen with everything that is worked out once: the verifier's table, the optimum, and the macros' tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import Array, lax

from jumar.engine.errors import InputError
from jumar.engine.overcooked.layout import POINTS, Layout
from jumar.kernels.compiling import run_compiled
from jumar.kernels.overcooked.ceiling import find_ceiling
from jumar.kernels.overcooked.episodes import Habits, Stage, Trace, play, set_stage
from jumar.kernels.overcooked.macros import plan_routes
from jumar.kernels.overcooked.playbook import find_playbook
from jumar.kernels.overcooked.rules import Kitchen, start, step
from jumar.kernels.overcooked.search import NEVER, fastest_plan, look_up, ticks_to_serve
from jumar.kernels.overcooked.space import OUTSIDE, Integers, Poses, find_poses, split_actions


class Verifier(NamedTuple):
    poses: Poses
    to_delivery: Integers
    """The fewest ticks to the next paying delivery, by pair and stock, or NEVER."""
    pace: Integers
    """Entry k is the fewest ticks from the start to k + 1 deliveries."""

    def ticks(self, kitchens: Kitchen) -> Any:
        """For any states. Infinite where no soup can follow without a counter or an under-filled pot."""
        found = look_up(self.to_delivery, self.poses, kitchens)
        if (found == OUTSIDE).any():
            raise InputError(
                f"State {(found == OUTSIDE).argmax()} is outside the verifier's table: it has an item on a counter, "
                "a soup short of onions, or cooks where they cannot get from the start."
            )
        return np.where(found == NEVER, np.inf, found)

    def risk(self, trace: Trace) -> Any:
        """The share of its time that each episode wasted, were it carried on faultlessly to its next delivery."""
        left = self.to_delivery[trace.pairs[:, -1], trace.stocks[:, -1]]
        spent = trace.served.shape[1] + np.where(left == NEVER, np.inf, left)
        return 1 - self.pace[trace.served.sum(axis=1)] / spent

    def delays(self, trace: Trace) -> Integers:
        """By how much each tick put off the next delivery. One that ruled out any more gets about NEVER."""
        left = self.to_delivery[trace.pairs, trace.stocks].astype(np.int32)
        before = np.pad(left[:, :-1], ((0, 0), (1, 0)), constant_values=self.pace[0])
        return np.where((trace.served > 0) | (before == NEVER), 0, left + 1 - before)


@dataclass(frozen=True)
class Solved:
    layout: Layout
    horizon: int
    arrays: Mapping[str, Integers]
    """All that `solve` found, in a form that can be stored."""
    cache: str
    """Where compiled code is kept."""

    @classmethod
    def solve(cls, layout: Layout, horizon: int, cache: str) -> Self:
        poses = find_poses(layout, cache)
        ticks = ticks_to_serve(layout, poses, horizon, cache)
        if ticks[0][0, 0] > horizon:
            raise InputError(f"The first soup takes {ticks[0][0, 0]} ticks in this kitchen. Raise --horizon.")
        arrays = poses._asdict() | {
            "to_delivery": ticks[0],
            "pace": np.array([table[0, 0] for table in ticks]),
            "plan": fastest_plan(layout, poses, ticks, horizon, cache),
            "routes": plan_routes(layout, poses),
        }
        solved = cls(layout, horizon, arrays, cache)
        arrays["ceiling"] = np.array(find_ceiling(layout, solved.stage, ticks, horizon, cache))
        arrays["playbook"] = find_playbook(solved.stage, solved._trial)
        return solved

    @cached_property
    def verifier(self) -> Verifier:
        poses = Poses(*(self.arrays[name] for name in Poses._fields))
        return Verifier(poses, self.arrays["to_delivery"], self.arrays["pace"])

    @property
    def optimum(self) -> int:
        return POINTS * int((self.verifier.pace <= self.horizon).sum())

    @cached_property
    def stage(self) -> Stage:
        return set_stage(self.layout, self.verifier.poses, self.arrays["routes"])

    def play(self, orders: Integers, keys: Integers, error: float = 0.0) -> Trace:
        """Where its orders are UNDECIDED, a cook follows the playbook, and errs with the chance `error`."""
        habits = Habits(self.arrays["playbook"], np.float32(error))
        return play(self.layout, self.stage, habits, orders, keys, self.horizon, self.cache)

    def faultless(self) -> Trace:
        """The playbook's one episode."""
        return self.play(self.arrays["playbook"][None], np.zeros((1, 2), np.uint32))

    def replay(self, actions: Integers) -> tuple[Kitchen, Integers]:
        """The state after each of one episode's joint actions, and the soups that it served."""
        kitchens, served = run_compiled(rollout, self.cache, split_actions(actions[:, None]), layout=self.layout)
        return jax.tree.map(lambda array: np.asarray(array)[:, 0], (kitchens, served))

    def _trial(self, habits: Habits, orders: Integers, keys: Integers) -> tuple[Trace, Integers]:
        trace = play(self.layout, self.stage, habits, orders, keys, self.horizon, self.cache)
        return trace, self.verifier.risk(trace) - trace.served.sum(axis=1)


def rollout(actions: tuple[Array, ...], *, layout: Layout) -> tuple[Kitchen, Array]:
    """Every state and delivery from the start, by tick and kitchen."""

    def tick(kitchen: Kitchen, now: tuple[Array, ...]) -> tuple[Kitchen, tuple[Kitchen, Array]]:
        after, served = step(kitchen, now, layout=layout)
        return after, (after, served)

    return lax.scan(tick, start(layout, actions[0].shape[1]), actions)[1]
