"""Free-form reflection: each round removes a share gamma of the error and adds nu, on average."""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from jumar.kernels.process import Kernel, PositiveShare, Process, Share, kernel, static
from jumar.kernels.random import Random

Noise = Literal["uniform", "bernoulli", "relapse", "none"]
Variation = Literal["random", "periodic", "state"]

PERIOD = 16


class DriftLimits(NamedTuple):
    least_gamma: float
    most_gamma: float
    least_nu: float
    most_nu: float


class Freeform(Process):
    gamma: PositiveShare = 0.2
    """The mean share of the error that a round removes."""
    nu: Share = 0.05
    """The mean error that a round adds."""
    e0: Share = 0.65
    """The starting error."""
    noise: Noise = "uniform"
    """How the next error is spread round its mean."""
    spread: float = Field(default=0.0, ge=0, lt=1)
    """How far gamma and nu vary from round to round, as a share of each."""
    variation: Variation = "random"
    """What they vary with."""

    @property
    def limits(self) -> DriftLimits:
        low, high = 1 - self.spread, 1 + self.spread
        return DriftLimits(self.gamma * low, min(self.gamma * high, 1), self.nu * low, self.nu * high)

    def kernel(self) -> "FreeformKernel":
        variation = self.variation if self.spread else None
        return FreeformKernel(self.gamma, self.nu, self.e0, self.spread, self.noise, variation)


def next_error(noise: Noise, error: Array, gamma: Any, nu: Any, random: Random) -> Array:
    """A value in [0,1] whose mean is (1 - gamma) error + nu, capped at 1."""
    mean = jnp.minimum((1 - gamma) * error + nu, 1)
    if noise == "uniform":
        return mean + random.uniform(-1.0, 1.0) * jnp.minimum(mean, 1 - mean)
    if noise == "bernoulli":
        return random.bernoulli(mean).astype(jnp.float64)
    if noise == "relapse":  # all of nu arrives as a rare, total loss
        return jnp.where(random.bernoulli(nu), 1.0, jnp.minimum(error * ((1 - gamma) / (1 - nu)), 1))
    return mean


@kernel
class FreeformKernel(Kernel):
    gamma: float
    nu: float
    e0: float
    spread: float
    noise: Noise = static()
    variation: Variation | None = static()

    def cost(self) -> float:
        return 1.0

    def is_deterministic(self) -> bool:
        return self.noise == "none" and self.variation != "random"

    def start(self, random: Random) -> Array:
        return random.full(self.e0)

    def step(self, state: Array, t: Array, random: Random) -> Array:
        if self.variation is None:
            return next_error(self.noise, state, self.gamma, self.nu, random)
        if self.variation == "random":
            luck = random.uniform(-1.0, 1.0)
        elif self.variation == "periodic":
            luck = jnp.where(t % PERIOD < PERIOD // 2, 1.0, -1.0)
        else:  # a bad memory is also harder to mend
            luck = 1 - 2 * state
        gamma, nu = jnp.minimum(self.gamma * (1 + self.spread * luck), 1), self.nu * (1 - self.spread * luck)
        return next_error(self.noise, state, gamma, nu, random)

    def observe(self, state: Array, t: Array) -> dict[str, Array]:
        return {"risk": state}
