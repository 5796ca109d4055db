"""The gated process: a proposal is accepted with chance min(1, c1 R^beta), and then removes a share c2 of the risk."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from jumar.engine import chain
from jumar.kernels.process import Event, Kernel, PositiveShare, Process, Share, kernel
from jumar.kernels.random import Random

# Stand-ins for infinity at c2 = 1, which would give NaN when multiplied by zero.
DEEPEST_LOG, STEEPEST_POWER = -1e4, 1e12


class Rates(Process):
    """The constants of Assumptions 5 and 6."""

    c1: float = Field(default=0.5, gt=0, le=1e6)
    """Acceptance has chance min(1, c1 R^beta)."""
    c2: PositiveShare = 0.38
    """The mean share of the risk that an acceptance removes."""
    beta: Share = 0.52
    """How much harder acceptance gets as the risk falls."""
    r0: Share = 0.65
    """The starting risk."""


class Gated(Rates):
    decrease: Literal["fixed", "random"] = "fixed"
    """Whether the share removed is always c2, or varies over all of (0,1)."""

    def kernel(self) -> Kernel:
        first_chance = np.float32(self.c1 * self.r0**self.beta)
        if self.decrease == "random":
            return RandomDecrease(self.r0, first_chance, np.float32(self.beta), power_for(self.c2))
        log_kept = math.log1p(-self.c2) if self.c2 < 1 else DEEPEST_LOG
        slowing = self.beta * log_kept
        return FixedDecrease(self.r0, log_kept, first_chance, np.float32(slowing), np.float32(math.exp(slowing)))

    def exact_mean(self, rounds: Sequence[int]) -> Any:
        if self.decrease == "random" and self.beta:
            return None
        return chain.exact_mean(self.c1, self.c2, self.beta, self.r0, rounds)


def power_for(c2: float) -> np.float32:
    """A uniform draw to this power has mean 1 - c2."""
    return np.float32(c2 / (1 - c2) if c2 < 1 else STEEPEST_POWER)


def log_share_kept(power: Any, random: Random) -> Array:
    return power * jnp.log(random.uniform32())


class Counted(NamedTuple):
    accepted: Array
    chance: Array


@kernel
class FixedDecrease(Kernel):
    """Counts acceptances, so that the risk neither gathers rounding error nor underflows."""

    steps_per_body: ClassVar[int] = 16

    r0: float
    log_kept: float
    first_chance: np.float32
    log_slowing: np.float32
    slowing: np.float32

    def cost(self) -> float:
        return 0.3

    def can_jump(self) -> bool:
        return True

    def start(self, random: Random) -> Array:
        return random.full(0, jnp.uint32)

    def unpack(self, stored: Array) -> Counted:
        return Counted(stored, self.first_chance * jnp.exp(self.log_slowing * stored.astype(jnp.float32)))

    def pack(self, state: Counted) -> Array:
        return state.accepted

    def step(self, state: Counted, t: Array, random: Random) -> Event:
        return Event(state.chance, Counted(state.accepted + 1, state.chance * self.slowing))

    def observe(self, state: Array, t: Array) -> dict[str, Array]:
        return {"risk": self.r0 * jnp.exp(self.log_kept * state.astype(jnp.float64))}


@kernel
class RandomDecrease(Kernel):
    """The state is log(R / r0)."""

    r0: float
    first_chance: np.float32
    beta: np.float32
    power: np.float32

    def can_jump(self) -> bool:
        return True

    def start(self, random: Random) -> Array:
        return random.full(0)

    def step(self, state: Array, t: Array, random: Random) -> Event:
        chance = self.first_chance * jnp.exp(self.beta * state.astype(jnp.float32))
        return Event(chance, state + log_share_kept(self.power, random))

    def observe(self, state: Array, t: Array) -> dict[str, Array]:
        return {"risk": self.r0 * jnp.exp(state)}
