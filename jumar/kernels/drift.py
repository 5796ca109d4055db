"""A risk function that shifts now and then, under a re-anchored, a stale or a text-only gate.

A round's proposal helps with chance min(1, c1 R^beta), removing a random share of the risk with mean c2. Otherwise it
harms. At a shift, the memory held gets a new risk, drawn evenly round r1.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from jumar.engine.settings import Count, Whole
from jumar.kernels.gated import Rates, log_share_kept, power_for
from jumar.kernels.maths import log32
from jumar.kernels.process import Event, Kernel, Share, Spacing, kernel, static
from jumar.kernels.random import Random

GateName = Literal["re-anchored", "stale", "text-only"]


class Drift(Rates):
    spacing: ClassVar[Spacing] = "linear"

    r1: Share = 0.65
    """The mean risk just after a shift."""
    period: Count = Field(default=100, le=4_000_000_000)
    """The rounds before each shift."""
    shifts: Whole = Field(default=1, le=1000)
    """How many shifts there are."""
    gate: GateName = "re-anchored"
    """`re-anchored` scores the held memory again; `stale` trusts its old score; `text-only` scores nothing."""
    harm: Share = 0.1
    """The share of the way to risk 1 that a harmful proposal goes."""
    credulity: Share = 0.5
    """How often the text-only gate accepts."""
    target: Share = 0.1
    """A run has recovered once its risk is this low."""

    def kernel(self) -> Kernel:
        c1, beta, credulity = np.float32(self.c1), np.float32(self.beta), np.float32(self.credulity)
        rates = (c1, beta, power_for(self.c2), self.r0, self.r1, self.harm, credulity, self.target)
        return DriftKernel(*rates, np.uint32(self.period), np.uint32(self.shifts), self.gate)


class Segment(NamedTuple):
    """A run since the last shift. The sums are kept so that only an event has to touch them."""

    risk: Array
    anchor: Array | None
    """The stale gate's score for the memory held."""
    detected: Array | None
    """The round in which the stale anchor became true again; infinite until then."""
    recovered: Array
    regret_offset: Array
    """The summed risk up to round t is this plus t times the present risk."""


@kernel
class DriftKernel(Kernel):
    steps_per_body: ClassVar[int] = 2
    most_lanes: ClassVar[int] = 2048

    c1: np.float32
    beta: np.float32
    power: np.float32
    r0: float
    r1: float
    harm: float
    credulity: np.float32
    target: float
    period: np.uint32
    shifts: np.uint32
    gate: GateName = static()

    def cost(self) -> float:
        return 4.0

    def can_jump(self) -> bool:
        return True

    def interruptions(self, horizon: int) -> Sequence[int]:
        return range(int(self.period), min(int(self.period) * int(self.shifts) + 1, horizon), int(self.period))

    def start(self, random: Random) -> Segment:
        risk = random.full(self.r0)
        return self._begin(risk, risk, jnp.zeros((), jnp.uint32))

    def interrupt(self, state: Segment, t: Array, random: Random) -> Segment:
        return self._begin(self.r1 + random.uniform(-1.0, 1.0) * jnp.minimum(self.r1, 1 - self.r1), state.anchor, t)

    def _begin(self, risk: Array, anchor: Array | None, t: Array) -> Segment:
        recovered = jnp.where(risk <= self.target, t.astype(jnp.float64), jnp.inf)
        if self.gate != "stale":
            return Segment(risk, None, None, recovered, -risk * t)
        return Segment(risk, anchor, jnp.where(anchor == risk, t + 1.0, jnp.inf), recovered, -risk * t)

    def step(self, state: Segment, t: Array, random: Random) -> Event:
        helps = jnp.minimum(self.c1 * jnp.exp(self.beta * log32(state.risk)), 1)
        risk = state.risk * jnp.exp(log_share_kept(self.power, random))
        harmed = state.risk + self.harm * (1 - state.risk)
        chance, anchor, detected = helps, state.anchor, state.detected
        if self.gate == "text-only":
            chance = random.full(self.credulity, jnp.float32)
            risk = jnp.where(random.luck(chance) < chance * helps, risk, harmed)
        elif anchor is not None and detected is not None:
            chance = jnp.where(harmed < anchor, 1.0, helps)  # a shift for the better lets harm through
            risk = jnp.where(random.luck(chance) < helps, risk, harmed)
            accepted = risk < anchor
            risk, anchor = jnp.where(accepted, risk, state.risk), jnp.minimum(risk, anchor)
            detected = jnp.where(accepted, jnp.minimum(detected, t), detected)
        recovered = jnp.where(risk <= self.target, jnp.minimum(state.recovered, t), state.recovered)
        offset = state.regret_offset + (state.risk - risk) * (t - 1)
        return Event(chance, Segment(risk, anchor, detected, recovered, offset))

    def observe(self, state: Segment, t: Array) -> dict[str, Array]:
        """Counts run from the last shift before round t. One that has not ended is cut off at t."""
        shifted = (jnp.minimum((jnp.maximum(t, 1) - 1) // self.period, self.shifts) * self.period).astype(jnp.float64)
        detected = state.detected
        if detected is None:
            detected = jnp.full_like(state.risk, shifted + 1 if self.gate == "re-anchored" else jnp.inf)
        return {
            "risk": state.risk,
            "detected": detected <= t,
            "recovered": state.recovered <= t,
            "rounds_to_detect": jnp.minimum(detected, t) - shifted,
            "rounds_to_recover": jnp.minimum(state.recovered, t) - shifted,
            "regret": state.regret_offset + state.risk * t,
        }
