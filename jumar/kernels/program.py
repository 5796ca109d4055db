"""The compiled program: blocks of runs, moved from one recorded round to the next and reduced on the way."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jumar.engine.moments import Moments
from jumar.kernels.advance import Waiting, jump_to, schedule, step_to
from jumar.kernels.maths import fold
from jumar.kernels.process import Kernel
from jumar.kernels.random import Purpose, Stream


class Stops(NamedTuple):
    """The rounds at which a block halts. Padded, so that one program serves lists of many lengths."""

    length: Any
    rounds: Any
    is_interrupted: Any


class Output(NamedTuple):
    moments: Any
    """In the end, for each observed value, an array by field of Moments and by stop."""
    risks: Array
    """The first block's risks at every stop, for the quantile bands."""
    passes: Array
    """How many of the passes allowed for jumping are left."""


def simulate_shard(
    kernel: Kernel, key: Array, first: Array, runs: Array, stops: Stops, passes: Array, *, lanes: int, jumps: bool
) -> Output:
    slots = len(stops.rounds)
    names = list(jax.eval_shape(partial(_first_observation, lanes=lanes), kernel, key))

    def simulate_block(index: Array, earlier: Output) -> Output:
        stream = Stream(key, first + index * lanes + jnp.arange(lanes, dtype=jnp.uint32))
        filled = jnp.minimum(runs - index * lanes, lanes)

        def settle(state: Any, t: Array, random: Any) -> Any:
            return schedule(kernel, state, t, random) if jumps else Waiting(state, jnp.zeros((), jnp.uint32))

        def interrupt(waiting: Waiting, t: Array) -> Waiting:
            random = stream.at(Purpose.INTERRUPT, t)
            return settle(kernel.interrupt(waiting.state, t, random), t, random)

        def visit(slot: Array, carry: tuple[Waiting, Array, Output]) -> tuple[Waiting, Array, Output]:
            waiting, done, (moments, risks, passes) = carry
            stop = stops.rounds[slot]
            if jumps:
                waiting, passes = jump_to(kernel, stream, waiting, stop, passes)
            else:
                waiting = waiting._replace(state=step_to(kernel, stream, waiting.state, done, stop))
            observe = partial(kernel.observe, waiting.state, stop)
            seen = stream.stored(observe) if len(names) > 1 else observe()
            moments = _record(moments, slot, _reduce(jnp.stack([seen[n].astype(jnp.float64) for n in names]), filled))
            # Later blocks write to one spare row, which stays in cache.
            risks = risks.at[jnp.where(index == 0, slot, slots)].set(seen["risk"].astype(jnp.float64))
            if type(kernel).interrupt is not Kernel.interrupt:
                waiting = lax.cond(stops.is_interrupted[slot], interrupt, lambda same, _: same, waiting, stop)
            return waiting, stop, Output(moments, risks, passes)

        random, zero = stream.at(Purpose.START, 0), jnp.zeros((), jnp.uint32)
        return lax.fori_loop(0, stops.length, visit, (settle(kernel.start(random), zero, random), zero, earlier))[2]

    empty = Moments(*(jnp.full((slots, len(names)), value, jnp.float64) for value in (0, 0, 0, np.inf, -np.inf)))
    start = Output(empty, jnp.zeros((slots + 1, lanes), jnp.float64), passes)
    output = lax.fori_loop(np.uint32(0), (runs + (lanes - 1)) // lanes, simulate_block, start)
    table = jnp.stack(output.moments)
    return output._replace(moments={name: table[..., place] for place, name in enumerate(names)})


def _first_observation(kernel: Kernel, key: Array, lanes: int) -> dict[str, Array]:
    stream = Stream(key, jnp.zeros(lanes, jnp.uint32))
    return kernel.observe(kernel.start(stream.at(Purpose.START, 0)), jnp.zeros((), jnp.uint32))


def _record(table: Moments, slot: Array, block: Moments) -> Moments:
    merged = Moments(*(column[slot] for column in table)).merge(block)
    return Moments(*(column.at[slot].set(value) for column, value in zip(table, merged, strict=True)))


def _reduce(values: Array, filled: Array) -> Moments:
    """Lanes past `filled` belong to no run. Sums are taken round the first value, so equal values have no spread."""
    centre, runs = values[:, :1], filled.astype(jnp.float64)
    values = jnp.where(jnp.arange(values.shape[1], dtype=jnp.uint32) < filled, values, centre)
    total, squares = fold(jnp.add, values - centre), fold(jnp.add, (values - centre) ** 2)
    spread = jnp.maximum(squares - total * total / runs, 0)
    return Moments(runs, centre[:, 0] + total / runs, spread, fold(jnp.minimum, values), fold(jnp.maximum, values))
