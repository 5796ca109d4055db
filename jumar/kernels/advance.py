"""The two ways to move a block of runs on to a later round: every step, or from one event to the next."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jumar.kernels.maths import choose, fold, log_one_minus
from jumar.kernels.process import Event, Kernel
from jumar.kernels.random import Purpose, Random, Stream

NEVER = np.uint32(2**32 - 1)


def take_step(kernel: Kernel, state: Any, t: Array, random: Random) -> Any:
    outcome = kernel.step(state, t, random)
    return (
        choose(random.luck(outcome.chance) < outcome.chance, outcome.state, state)
        if isinstance(outcome, Event)
        else outcome
    )


def step_to(kernel: Kernel, stream: Stream, state: Any, done: Array, stop: Array) -> Any:
    """Fused bodies, then single steps for what is left. Bodies start on even rounds, where the words pair up."""
    size, is_one_loop = np.uint32(kernel.steps_per_body), kernel.is_one_loop and len(jax.tree.leaves(state)) == 1

    def single(done: Array, state: Any) -> Any:
        return kernel.pack(take_step(kernel, kernel.unpack(state), done + 1, stream.step(done)))

    def body(index: Array, state: Any) -> Any:
        done = even + index * size
        state = kernel.unpack(state)
        for offset in range(0, size, 2):
            first, second = stream.two_steps((done >> 1) + offset // 2, stored=not is_one_loop)
            state = take_step(kernel, state, done + (offset + 1), first)
            state = take_step(kernel, state, done + (offset + 2), second)
        return kernel.pack(state)

    even = jnp.minimum(done + (done & 1), stop)
    bodies = (stop - even) // size
    state = lax.fori_loop(done, even, single, state)
    state = lax.fori_loop(np.uint32(0), bodies, body, state)
    return lax.fori_loop(even + bodies * size, stop, single, state)


class Waiting(NamedTuple):
    state: Any
    due: Array
    """The round of each run's next event."""


def schedule(kernel: Kernel, state: Any, t: Array, random: Random) -> Waiting:
    """Draw the geometric wait for each run's next event."""
    uniform = random.uniform32()
    chance = kernel.step(kernel.unpack(state), t, random).chance.astype(jnp.float32)  # the rest is dead code
    idle = jnp.where(chance > 0, log_one_minus(uniform) / log_one_minus(jnp.minimum(chance, 1)), jnp.inf)
    return Waiting(state, t + 1 + jnp.minimum(idle.astype(jnp.uint32), NEVER - 1 - t))


def jump_to(kernel: Kernel, stream: Stream, waiting: Waiting, stop: Array, passes: Array) -> tuple[Waiting, Array]:
    """Take every event up to round `stop`, in at most `passes` passes over the block. Returns the passes left."""

    def any_due(carry: tuple[Waiting, Array]) -> Array:
        return (fold(jnp.minimum, carry[0].due) <= stop) & (carry[1] > 0)

    def take_event(carry: tuple[Waiting, Array]) -> tuple[Waiting, Array]:
        waiting, left = carry
        random = stream.at(Purpose.EVENT, waiting.due)
        state = kernel.pack(kernel.step(kernel.unpack(waiting.state), waiting.due, random).state)
        return choose(waiting.due <= stop, schedule(kernel, state, waiting.due, random), waiting), left - 1

    return lax.while_loop(any_due, take_event, (waiting, passes))
