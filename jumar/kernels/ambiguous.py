"""Theorem 4's two environments, which no text tells apart, run side by side on the same proposals."""

from typing import ClassVar, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from jumar.kernels.process import Event, Kernel, Process, Share, kernel, static
from jumar.kernels.random import Random

GateName = Literal["accept-all", "reject-all", "random", "history", "grounded"]


class Ambiguous(Process):
    kappa: float = Field(default=0.2, gt=0, lt=1)
    """How far an accepted proposal moves the error toward 0 or 1."""
    mu: float = Field(default=0.25, gt=0, le=0.5)
    """The chance of each of the two classes of proposal."""
    e0: Share = 0.25
    """The starting error in both environments."""
    gate: GateName = "accept-all"
    """`history` accepts a class only when it has been proposed more often than the other. `grounded` sees the error."""
    accept0: Share = 0.8
    """How often the `random` gate accepts class 0."""
    accept1: Share = 0.3
    """How often the `random` gate accepts class 1."""

    def kernel(self) -> Kernel:
        constant = {"accept-all": (1.0, 1.0), "reject-all": (0.0, 0.0), "random": (self.accept0, self.accept1)}
        accept0, accept1 = constant.get(self.gate, (1.0, 1.0))
        rule = "constant" if self.gate in constant else self.gate
        return AmbiguousKernel(self.kappa, self.e0, np.float32(self.mu * accept0), np.float32(self.mu * accept1), rule)


class Pair(NamedTuple):
    plus: Array
    minus: Array
    lead: Array | None
    """Proposals of class 0 less those of class 1, which only the `history` gate keeps."""


@kernel
class AmbiguousKernel(Kernel):
    steps_per_body: ClassVar[int] = 2

    kappa: float
    e0: float
    chance0: np.float32
    """The chance that a round brings a proposal of class 0 which a gate with no memory lets through."""
    chance1: np.float32
    rule: str = static()

    def cost(self) -> float:
        return 1.0

    def can_jump(self) -> bool:
        return True

    def start(self, random: Random) -> Pair:
        return Pair(
            random.full(self.e0), random.full(self.e0), random.full(0, jnp.int32) if self.rule == "history" else None
        )

    def step(self, state: Pair, t: Array, random: Random) -> Event:
        chance = self.chance0 + self.chance1
        is_class0 = random.luck(chance) < self.chance0
        plus = (1 - self.kappa) * state.plus + jnp.where(is_class0, 0.0, self.kappa)
        minus = (1 - self.kappa) * state.minus + jnp.where(is_class0, self.kappa, 0.0)
        lead = None
        if self.rule == "grounded":
            plus, minus = jnp.minimum(plus, state.plus), jnp.minimum(minus, state.minus)
        elif state.lead is not None:
            lead = state.lead + jnp.where(is_class0, 1, -1)
            accepted = jnp.where(is_class0, lead > 0, lead < 0)
            plus, minus = jnp.where(accepted, plus, state.plus), jnp.where(accepted, minus, state.minus)
        return Event(random.full(chance, jnp.float32), Pair(plus, minus, lead))

    def observe(self, state: Pair, t: Array) -> dict[str, Array]:
        return {"risk": (state.plus + state.minus) / 2, "plus": state.plus, "minus": state.minus}
