"""Two timescales: in each episode the followers reflect for some rounds, and then the leader reflects once."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from pydantic import Field, model_validator

from jumar.engine.settings import Count
from jumar.kernels.freeform import Noise, next_error
from jumar.kernels.process import Kernel, PositiveShare, Process, Share, kernel, static
from jumar.kernels.random import Purpose, Random


class Leader(Process):
    gamma_o: PositiveShare = 0.1
    """The mean share of the leader's error that an episode removes."""
    nu_o: Share = 0.01
    """The mean error that an episode adds by itself."""
    v0: Share = 0.65
    """The leader's starting error."""
    coupling: Share = 0.05
    """How much of the followers' final error an episode adds too."""
    rounds: Count = Field(default=4, le=1024)
    """The followers' rounds in an episode."""
    gamma: PositiveShare = 0.3
    """The followers' gamma."""
    nu: Share = 0.05
    """The followers' nu."""
    e0: Share = 0.65
    """The followers' error at the start of each episode."""
    noise: Noise = "uniform"
    """How errors are spread round their means."""

    @model_validator(mode="after")
    def _keep_drift_in_range(self) -> Self:
        if self.nu_o + self.coupling > 1:
            raise ValueError("nu_o + coupling must be at most 1.")
        return self

    def kernel(self) -> Kernel:
        leader = (self.gamma_o, self.nu_o, self.v0, self.coupling)
        return LeaderKernel(*leader, np.uint32(self.rounds), self.gamma, self.nu, self.e0, self.noise)


class Errors(NamedTuple):
    leader: Array
    followers: Array


@kernel
class LeaderKernel(Kernel):
    """A round of this process is an episode."""

    steps_per_body: ClassVar[int] = 2

    gamma_o: float
    nu_o: float
    v0: float
    coupling: float
    rounds: np.uint32
    gamma: float
    nu: float
    e0: float
    noise: Noise = static()

    def cost(self) -> float:
        return 1.0 + int(self.rounds)

    def is_deterministic(self) -> bool:
        return self.noise == "none"

    def start(self, random: Random) -> Errors:
        return Errors(random.full(self.v0), random.full(self.e0))

    def step(self, state: Errors, t: Array, random: Random) -> Errors:
        def two_rounds(pair: Array, error: Array) -> Array:
            draws = Random(random.stream, iter(random.stream.pair(Purpose.INNER, pair, t)))
            first = next_error(self.noise, error, self.gamma, self.nu, draws)
            second = next_error(self.noise, first, self.gamma, self.nu, draws)
            return jnp.where(2 * pair + 1 < self.rounds, second, first)

        followers = lax.fori_loop(np.uint32(0), (self.rounds + 1) // 2, two_rounds, random.full(self.e0))
        added = self.nu_o + self.coupling * followers
        return Errors(next_error(self.noise, state.leader, self.gamma_o, added, random), followers)

    def observe(self, state: Errors, t: Array) -> dict[str, Array]:
        return {"risk": state.leader, "followers": state.followers}
