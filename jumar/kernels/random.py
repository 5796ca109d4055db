"""Counter-based random numbers. A draw depends on the seed, the run and the step, and on nothing else.

The generator is Threefry-2x32 with 20 rounds (Salmon et al., 2011). JAX has the same one, but runs it as a loop on a
CPU. As plain integer operations, XLA fuses it with the process that uses it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from itertools import chain, count
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
PARITY = np.uint32(0x1BD11BDA)
BELOW_ONE = np.float32(1 - 2**-24)

T = TypeVar("T")


@jax.jit  # so that its hundred operations are traced once
def threefry(key0: Array, key1: Array, word0: Array, word1: Array) -> tuple[Array, Array]:
    keys = (key0, key1, key0 ^ key1 ^ PARITY)
    word0, word1 = word0 + key0, word1 + key1
    for group in range(1, 6):
        for bits in ROTATIONS[(group - 1) % 2]:
            word0 = word0 + word1
            word1 = ((word1 << bits) | (word1 >> (32 - bits))) ^ word0
        word0, word1 = word0 + keys[group % 3], word1 + (keys[(group + 1) % 3] + np.uint32(group))
    return word0, word1


def key_of(seed: int) -> NDArray[np.uint32]:
    """Hashed, because draw sites take the keys next to it."""
    return np.random.SeedSequence(seed).generate_state(2).astype(np.uint32)


def to_uniform(word: Array, dtype: Any = jnp.float64) -> Array:
    """Strictly between 0 and 1. All 32 bits count near 0, so a chance of 1e-9 can be drawn in float32 too."""
    value = word.astype(dtype) * 2**-32 + 2**-33
    return jnp.minimum(value, BELOW_ONE) if dtype == jnp.float32 else value


def _precision_of(chance: Any) -> Any:
    return jnp.float32 if jnp.result_type(chance) == jnp.float32 else jnp.float64


class Purpose(IntEnum):
    """Keeps the draws of one step apart from other draws that have the same counter."""

    STEP = 0
    START = 1
    EVENT = 2
    INTERRUPT = 3
    TABLE = 4
    INNER = 5


class Draws:
    """Random values. Each call gives a fresh one for every run."""

    def __init__(self, words: Iterator[Array]) -> None:
        self._words = words

    def word(self) -> Array:
        return next(self._words)

    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Array:
        return low + (high - low) * to_uniform(self.word())

    def uniform32(self) -> Array:
        """In float32, where twice as many fit a vector and `log` is ten times quicker."""
        return to_uniform(self.word(), jnp.float32)

    def bernoulli(self, chance: Any = 0.5) -> Array:
        return to_uniform(self.word(), _precision_of(chance)) < chance

    def normal(self, mean: Any = 0.0, sd: Any = 1.0) -> Array:
        centred = (lax.bitcast_convert_type(self.word(), jnp.int32) >> 8).astype(jnp.float32) + 0.5
        return mean + sd * (lax.erf_inv(centred * 2**-23).astype(jnp.float64) * 2**0.5)

    def exponential(self, mean: Any = 1.0) -> Array:
        return -mean * jnp.log(self.uniform32()).astype(jnp.float64)


class Random(Draws):
    """The draws of one step, with the stream that they come from."""

    def __init__(self, stream: "Stream", words: Iterator[Array], *, event_is_due: bool = False) -> None:
        super().__init__(words)
        self.stream, self._event_is_due = stream, event_is_due

    @cached_property
    def _decider(self) -> Array:
        return self.word()

    def luck(self, chance: Any) -> Array:
        """The uniform draw that decides this step's event, which happens if it is below `chance`.

        It is then uniform below `chance`, so the same draw can pick the kind of event.
        """
        uniform = to_uniform(self._decider, _precision_of(chance))
        return uniform * chance if self._event_is_due else uniform

    def full(self, value: Any, dtype: Any = jnp.float64) -> Array:
        """One value for every run."""
        return jnp.full(self.stream.runs.shape, value, dtype)


@dataclass(frozen=True)
class Stream:
    """All the random numbers of a block of runs. The nth draw of a step is its nth site, which has a key of its own."""

    key: Array
    runs: Array

    def pair(self, purpose: Purpose, site: Any, counter: Any) -> tuple[Array, Array]:
        offset = np.uint32(purpose << 24) + site
        return threefry(self.key[0] + offset, self.key[1], self.runs, jnp.asarray(counter).astype(jnp.uint32))

    def at(self, purpose: Purpose, counter: Any) -> Random:
        words = chain.from_iterable(self.pair(purpose, site, counter) for site in count())
        return Random(self, words, event_is_due=purpose == Purpose.EVENT)

    def stored(self, compute: Callable[[], T]) -> T:
        """`compute()`, written to memory once.

        XLA gives each output a loop of its own and repeats in it all that leads there. It drops optimisation barriers
        before it fuses, but it cannot fuse across a condition. This one is always true.
        """
        if jax.default_backend() != "cpu":  # a GPU fuses many outputs, and would stall on a condition
            return compute()
        shapes = jax.eval_shape(compute)
        return lax.cond(self.runs[0] != np.uint32(2**32 - 1), compute, lambda: jax.tree.map(jnp.zeros_like, shapes))

    def stored_pair(self, site: int, index: Array) -> tuple[Array, Array]:
        """A step's words where many loops read them. Both go in one array, so that one loop makes them."""
        first, second = self.pair(Purpose.STEP, site, index)
        both = self.stored(lambda: second.astype(jnp.uint64) << 32 | first)
        return both.astype(jnp.uint32), (both >> 32).astype(jnp.uint32)

    def two_steps(self, index: Array, *, stored: bool) -> tuple[Random, Random]:
        """Rounds 2 * index + 1 and the next take one word each from every call of the generator."""
        pair: Callable[[int], tuple[Array, Array]] = cache(
            lambda site: self.stored_pair(site, index) if stored else self.pair(Purpose.STEP, site, index)
        )
        return Random(self, (pair(site)[0] for site in count())), Random(self, (pair(site)[1] for site in count()))

    def step(self, done: Array) -> Random:
        """What `two_steps` gives the round after `done`."""
        pairs = (self.pair(Purpose.STEP, site, done >> 1) for site in count())
        return Random(self, (jnp.where(done & 1, second, first) for first, second in pairs))
