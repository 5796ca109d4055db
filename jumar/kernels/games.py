"""Random weakly coupled games under better-response dynamics. Every run is a game of its own.

Local payoffs are uniform on [0,1]. Each edge adds a random term of size at most kappa for every pair of actions. The
terms are never stored: the generator gives the same one whenever it is asked. Workers take turns, and move to a random
action among those that raise their own payoff by more than the slack.
"""

from functools import reduce
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from pydantic import Field, model_validator

from jumar.engine.settings import Count, Whole
from jumar.kernels.process import Kernel, Process, Share, Spacing, kernel, static
from jumar.kernels.random import Purpose, Random, Stream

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
    gaps: Array
    """By worker and action: how far its payoff is under the worker's best. Multiples of 2^-24, so exact in float32."""
    chosen: Array
    """By worker."""
    held: Array
    """Each worker's gap at its chosen action."""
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
    most_lanes: ClassVar[int] = 2048

    neighbours: NDArray[np.int32]
    kappa: float
    slack: float
    is_extreme: bool
    actions: int = static()

    def cost(self) -> float:
        return 3.0 + self.actions + self.neighbours.shape[1]

    def start(self, random: Random) -> Play:
        stream, workers = random.stream, np.arange(len(self.neighbours), dtype=np.int32)[:, None]

        def table(name: int, index: Any) -> Array:
            return stream.stored(lambda: _fine_uniform(stream.pair(Purpose.TABLE, name, index)[0]))

        payoffs = table(PAYOFFS, np.arange(len(workers) * self.actions)[:, None]).reshape(
            len(workers), self.actions, -1
        )
        best = reduce(jnp.maximum, (payoffs[:, action] for action in range(self.actions)))
        gaps = stream.stored(lambda: best[:, None] - payoffs)
        chosen = stream.stored(lambda: (table(OPENINGS, workers) * self.actions).astype(jnp.int32))
        around = jnp.asarray(self.neighbours).T
        others = stream.stored(lambda: [chosen[place] for place in around])
        from_both_ends = stream.stored(lambda: self._coupling(stream, workers, chosen, around[..., None], others))
        coupled = self.kappa * sum(from_both_ends, random.full(0)) / 2
        none = random.full(0, jnp.int32)
        return Play(gaps, chosen, _pick(gaps.swapaxes(0, 1), chosen), coupled, none, random.full(0), none)

    def step(self, state: Play, t: Array, random: Random) -> Play:
        stream, worker = random.stream, ((t - 1) % len(self.neighbours)).astype(jnp.int32)
        around = jnp.asarray(self.neighbours)[worker]
        gaps, old, held = stream.stored(lambda: (state.gaps[worker], state.chosen[worker], state.held[worker]))
        others = stream.stored(lambda: [state.chosen[neighbour] for neighbour in around])
        luck = random.uniform32()
        new = stream.stored(lambda: self._respond(gaps, old, held, luck))
        change = stream.stored(
            lambda: (
                self._coupling(stream, worker, new, around, others)
                - self._coupling(stream, worker, old, around, others)
            )
        )
        left = stream.stored(lambda: _pick(gaps, new))
        coupling, moved = self.kappa * change.astype(jnp.float64), new != old
        return Play(
            state.gaps,
            state.chosen.at[worker].set(new),
            state.held.at[worker].set(left),
            state.coupled + coupling,
            state.moves + moved,
            jnp.maximum(state.mismatch, jnp.abs(coupling)),
            state.setbacks + (moved & (held - left + coupling <= 0)),
        )

    def _respond(self, gaps: Array, old: Array, held: Array, luck: Array) -> Array:
        """A random action among those that gain more than the slack, or the old one."""
        rounded = jnp.floor(self.slack * 2**24).astype(jnp.float32) * 2**-24  # no gain lies between it and the slack
        better = [held - gap > rounded for gap in gaps]
        new, to_skip = old, (luck * sum(each.astype(jnp.float32) for each in better)).astype(jnp.int32)
        for action, is_better in enumerate(better):
            new, to_skip = jnp.where(is_better & (to_skip == 0), action, new), to_skip - is_better
        return new

    def _coupling(self, stream: Stream, worker: Any, action: Array, around: Array, others: list[Array]) -> Array:
        """The terms on a worker's edges, summed, in units of kappa. `others` holds each neighbour's action."""
        total = jnp.zeros(action.shape, jnp.float32)
        for neighbour, answer in zip(around, others, strict=True):
            own, other = worker << 8 | action, neighbour << 8 | answer
            edge = jnp.minimum(own, other) << 16 | jnp.maximum(own, other)  # the same from either end
            term = 2 * _fine_uniform(stream.pair(Purpose.TABLE, COUPLINGS, edge)[0]) - (1 - 2**-24)
            total += jnp.where(neighbour == worker, 0, jnp.where(self.is_extreme, jnp.sign(term), term))
        return total

    def observe(self, state: Play, t: Array) -> dict[str, Array]:
        """`shortfall` is J_loc less the team's utility. `risk` is the same, scaled to the range that it could take."""
        workers = len(self.neighbours)
        shortfall = sum(state.held.astype(jnp.float64), -state.coupled)
        reach = self.kappa * (self.neighbours != jnp.arange(workers)[:, None]).sum() / 2
        return {
            "risk": (shortfall + reach) / (workers + 2 * reach),
            "shortfall": shortfall,
            "best_gain": reduce(jnp.maximum, state.held),
            "moves": state.moves,
            "mismatch": state.mismatch,
            "setbacks": state.setbacks,
        }


def _fine_uniform(word: Array) -> Array:
    return (word >> 8).astype(jnp.float32) * 2**-24


def _pick(rows: Array, index: Array) -> Array:
    """Each run's own row. A gather would not be vectorised."""
    return reduce(lambda picked, place: jnp.where(index == place, rows[place], picked), range(1, len(rows)), rows[0])
