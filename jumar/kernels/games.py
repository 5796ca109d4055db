"""Random weakly coupled games under better-response dynamics. Every run is a game of its own.

Local payoffs are uniform on [0,1]. Each edge adds a random term of size at most kappa for every pair of actions. The
terms are never stored: the generator gives the same one whenever it is asked. Workers take turns, and move to a random
action among those that raise their own payoff by more than the slack.
"""

from typing import ClassVar, Literal, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from pydantic import Field, model_validator

from jumar.engine.settings import Count, Whole
from jumar.kernels.process import Kernel, Process, Share, Spacing, kernel, static
from jumar.kernels.random import Purpose, Random, Stream, to_uniform

PAYOFFS, COUPLINGS, OPENINGS = range(3)


class Games(Process):
    spacing: ClassVar[Spacing] = "linear"

    workers: Count = Field(default=4, le=64)
    actions: Count = Field(default=4, ge=2, le=32)
    """The actions of each worker."""
    degree: Whole = Field(default=2, le=16)
    """The most neighbours that a worker has."""
    kappa: Share = 0.02
    """The size of the largest coupling term."""
    couplings: Literal["uniform", "extreme"] = "uniform"
    """Terms are uniform on [-kappa, kappa], or all at its ends."""
    slack: float | None = Field(default=None, ge=0)
    """The gain that a move must exceed. By default 2 degree kappa."""

    @model_validator(mode="after")
    def _need_enough_workers(self) -> Self:
        if self.degree >= self.workers:
            raise ValueError(f"degree must be less than workers, which is {self.workers}.")
        return self

    def neighbours(self) -> NDArray[np.int32]:
        """Workers sit on a ring and join their nearest. A free place holds the worker itself."""
        joined: list[list[int]] = [[] for _ in range(self.workers)]
        for distance in range(1, self.workers // 2 + 1):
            for worker, own in enumerate(joined):
                other = (worker + distance) % self.workers
                if other not in own and max(len(own), len(joined[other])) < self.degree:
                    own.append(other)
                    joined[other].append(worker)
        width = max(self.degree, 1)
        return np.array([(own + [worker] * width)[:width] for worker, own in enumerate(joined)], np.int32)

    def kernel(self) -> Kernel:
        slack = 2 * self.degree * self.kappa if self.slack is None else self.slack
        return GamesKernel(self.neighbours(), self.kappa, slack, self.couplings == "extreme", self.actions)


class Play(NamedTuple):
    payoffs: Array
    """By worker and action."""
    chosen: Array
    """By worker."""
    held: Array
    """Each worker's payoff from its chosen action."""
    coupled: Array
    """The sum of the coupling terms."""
    moves: Array
    mismatch: Array
    """The most by which a move changed the team's utility and the mover's payoff differently."""
    setbacks: Array
    """Moves that did not raise the team's utility."""


@kernel
class GamesKernel(Kernel):
    steps_per_body: ClassVar[int] = 2
    most_lanes: ClassVar[int] = 512

    neighbours: NDArray[np.int32]
    kappa: float
    slack: float
    is_extreme: bool
    actions: int = static()

    def cost(self) -> float:
        return 4.0 + self.actions + 2 * self.neighbours.shape[1]

    def start(self, random: Random) -> Play:
        stream, workers = random.stream, len(self.neighbours)
        words = jnp.concatenate(
            stream.pair(Purpose.TABLE, PAYOFFS, jnp.arange(-(-workers * self.actions // 2))[:, None])
        )
        payoffs = to_uniform(words[: workers * self.actions]).reshape(workers, self.actions, -1)
        opening = to_uniform(stream.pair(Purpose.TABLE, OPENINGS, jnp.arange(workers)[:, None])[0])
        chosen = (opening * self.actions).astype(jnp.int32)
        held = sum(jnp.where(chosen == action, payoffs[:, action], 0.0) for action in range(self.actions))
        from_both_ends = self._coupling(stream, jnp.arange(workers)[:, None], chosen, chosen[self.neighbours.T])
        zero = random.full(0)
        return Play(payoffs, chosen, jnp.asarray(held), sum(from_both_ends, zero) / 2, zero, zero, zero)

    def step(self, state: Play, t: Array, random: Random) -> Play:
        worker = ((t - 1) % len(self.neighbours)).astype(jnp.int32)
        payoffs, old, held = state.payoffs[worker], state.chosen[worker], state.held[worker]
        better = [payoff - held > self.slack for payoff in payoffs]
        options = sum(is_better.astype(jnp.int32) for is_better in better)
        left, new, earned = (random.uniform() * options).astype(jnp.int32), old, held
        for action, is_better in enumerate(better):
            is_picked = is_better & (left == 0)
            new, earned = jnp.where(is_picked, action, new), jnp.where(is_picked, payoffs[action], earned)
            left = left - is_better
        others = [state.chosen[neighbour] for neighbour in jnp.asarray(self.neighbours)[worker]]
        after, before = (self._coupling(random.stream, worker, action, others) for action in (new, old))
        moved = new != old
        return Play(
            state.payoffs,
            state.chosen.at[worker].set(new),
            state.held.at[worker].set(earned),
            state.coupled + (after - before),
            state.moves + moved,
            jnp.maximum(state.mismatch, jnp.abs(after - before)),
            state.setbacks + (moved & (earned - held + (after - before) <= 0)),
        )

    def _coupling(self, stream: Stream, worker: Array, action: Array, others: Array | list[Array]) -> Array:
        """The terms on a worker's edges, summed. `others` holds each neighbour's action."""
        total = jnp.zeros(action.shape, jnp.float64)
        for place, answer in enumerate(others):
            neighbour = jnp.asarray(self.neighbours)[worker, place]
            own, other = worker << 8 | action, neighbour << 8 | answer
            edge = jnp.minimum(own, other) << 16 | jnp.maximum(own, other)  # the same from either end
            term = 2 * to_uniform(stream.pair(Purpose.TABLE, COUPLINGS, edge)[0]) - 1
            total += jnp.where(neighbour == worker, 0.0, jnp.where(self.is_extreme, jnp.sign(term), term))
        return self.kappa * total

    def observe(self, state: Play, t: Array) -> dict[str, Array]:
        """`shortfall` is J_loc less the team's utility; `risk` is the same, scaled to the range that it could take."""
        workers = len(self.neighbours)
        gains = state.payoffs.max(axis=1) - state.held
        shortfall = sum(gains, -state.coupled)
        reach = self.kappa * (self.neighbours != jnp.arange(workers)[:, None]).sum() / 2
        best_gain = gains.max(axis=0)
        return {
            "risk": (shortfall + reach) / (workers + 2 * reach),
            "shortfall": shortfall,
            "best_gain": best_gain,
            "settled": best_gain <= self.slack,
            "moves": state.moves,
            "mismatch": state.mismatch,
            "setbacks": state.setbacks,
        }
