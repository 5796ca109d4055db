"""A kernel that wraps another and observes more. The runs themselves are not changed."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jumar.kernels.maths import log64
from jumar.kernels.process import Event, Kernel, kernel
from jumar.kernels.random import Random


@kernel
class Watched(Kernel):
    """For a kernel with no interruptions. Adds `rise`, the most that the risk has gone up in one round, and `depth`,
    -log(risk) as a share of `deepest` and capped at 1."""

    inner: Kernel
    deepest: float

    def cost(self) -> float:
        return self.inner.cost() + 2

    def can_jump(self) -> bool:
        return self.inner.can_jump()

    def is_deterministic(self) -> bool:
        return self.inner.is_deterministic()

    def start(self, random: Random) -> tuple[Any, Array]:
        return self.inner.start(random), random.full(0)

    def step(self, state: tuple[Any, Array], t: Array, random: Random) -> Any:
        before, rise = state
        outcome = self.inner.step(self.inner.unpack(before), t, random)
        after = self.inner.pack(outcome.state if isinstance(outcome, Event) else outcome)
        change = self.inner.observe(after, t)["risk"] - self.inner.observe(before, t)["risk"]
        watched = after, jnp.maximum(rise, change)
        return Event(outcome.chance, watched) if isinstance(outcome, Event) else watched

    def observe(self, state: tuple[Any, Array], t: Array) -> dict[str, Array]:
        seen = self.inner.observe(state[0], t)
        return seen | {"rise": state[1], "depth": jnp.minimum(-log64(seen["risk"]) / self.deepest, 1)}
