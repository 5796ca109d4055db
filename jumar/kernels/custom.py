"""A user's own process: `step(risk, random, **parameters)` for one run, in `jax.numpy`.

It returns the next risk, or `(chance, next_risk)` for a risk that moves with that chance and otherwise stays. The
function is traced once. Its operations are then replayed over a block of runs, with the slow ones swapped out.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend import core
from pydantic import create_model

from jumar.engine.errors import InputError
from jumar.kernels.maths import log64, power64
from jumar.kernels.process import Event, Kernel, Process, Share, kernel, static
from jumar.kernels.random import Draws, Random

MOST_DRAWS = 64
ROUNDING = 1e-12
DEFAULT_START = 0.65
SUPPLIED = ("random", "t")


@dataclass(frozen=True)
class Step:
    """A user's function. Two are equal when they trace alike, so a changed global never meets a stale program."""

    load: Callable[[], Callable[..., Any]] = field(compare=False, repr=False)
    fingerprint: str


class Custom(Process):
    function: ClassVar[Step]

    def kernel(self) -> Kernel:
        return CustomKernel(self.model_dump(), self.function)


def custom_process(load: Callable[[], Callable[..., Any]]) -> type[Custom]:
    """The parameters are the function's own, and `r0`, the starting risk."""
    fields: dict[str, Any] = {"r0": (Share, DEFAULT_START)}
    for name, default in _parameters(load()).items():
        if default is not inspect.Parameter.empty and not isinstance(default, int | float):
            raise InputError(f"The process's parameter {name!r} must be a number, not {default!r}.")
        fields[name] = (Share if name == "r0" else float, float(default) if isinstance(default, int | float) else ...)
    process = create_model("Custom", __base__=Custom, **fields)
    traced = _trace(load())
    text = f"{traced.names}{traced.program}".encode() + b"".join(np.asarray(c).tobytes() for c in traced.program.consts)
    process.function = Step(load, hashlib.sha256(text).hexdigest())
    return process


def _parameters(step: Callable[..., Any]) -> dict[str, Any]:
    every = list(inspect.signature(step).parameters.values())
    if (
        not every
        or every[0].name in SUPPLIED
        or any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in every)
    ):
        raise InputError("A process takes the risk first and then named parameters, as in step(risk, random, c1=0.5).")
    return {each.name: each.default for each in every[1:] if each.name not in SUPPLIED}


class Trace(NamedTuple):
    program: Any
    """From the risk, the round, the parameters and the random words, to the next risk or (chance, next risk)."""
    names: tuple[str, ...]
    draws: int
    can_jump: bool


@cache
def trace(step: Step) -> Trace:
    return _trace(step.load())


def _trace(step: Callable[..., Any]) -> Trace:
    names, wanted, draws = tuple(_parameters(step)), inspect.signature(step).parameters, 0

    def call(risk: Array, t: Array, values: list[Array], words: list[Array]) -> list[Array]:
        def fresh_words(level: Any) -> Iterator[Array]:
            nonlocal draws
            for word in words:
                if core.get_opaque_trace_state() != level:  # a loop's body is traced once, and would reuse the draw
                    raise InputError("Draw random numbers outside jax.lax loops, conditions and jitted functions.")
                draws += 1
                yield word
            raise InputError(f"A step may draw at most {MOST_DRAWS} random numbers.")

        supplied = {"random": Draws(fresh_words(core.get_opaque_trace_state())), "t": t}
        outcome = step(
            risk, **{k: v for k, v in supplied.items() if k in wanted}, **dict(zip(names, values, strict=True))
        )
        parts = outcome if isinstance(outcome, tuple) and len(outcome) == 2 else (outcome,)
        if any(part is None or isinstance(part, tuple | list | dict | str) or jnp.ndim(part) for part in parts):
            raise InputError("A step must return one number, the next risk, or a pair (chance, next risk).")
        return [jnp.asarray(part, jnp.float64) for part in parts]

    with jax.enable_x64():
        real = np.float64(0)
        program = jax.make_jaxpr(call)(real, real, [real] * len(names), [np.uint32(0)] * MOST_DRAWS)
    _, t, *rest = program.jaxpr.invars
    can_jump = len(program.jaxpr.outvars) == 2 and not _reaches([t, *rest[len(names) :]], program.jaxpr)
    return Trace(program, names, draws, can_jump)


def _reaches(inputs: list[Any], jaxpr: Any) -> bool:
    """Whether the first output depends on any of these inputs."""
    touched = set(map(id, inputs))
    for equation in jaxpr.eqns:
        if touched.intersection(map(id, equation.invars)):
            touched.update(map(id, equation.outvars))
    return id(jaxpr.outvars[0]) in touched


def _replay(program: Any, quicker: dict[str, Callable[..., Array]], *arguments: Any) -> list[Array]:
    jaxpr = program.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *arguments], strict=True))

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, core.Literal) else known[variable]

    for equation in jaxpr.eqns:
        primitive, inputs = equation.primitive, [read(variable) for variable in equation.invars]
        if primitive.name == "jit":
            outputs = _replay(equation.params["jaxpr"], quicker, *inputs)
        elif primitive.name in quicker and equation.outvars[0].aval.dtype == jnp.float64:
            outputs = [quicker[primitive.name](*(jnp.asarray(value, jnp.float64) for value in inputs))]
        else:
            alone = jaxpr.replace(constvars=[], invars=_variables(equation), outvars=equation.outvars, eqns=[equation])
            outputs = core.jaxpr_as_fun(core.ClosedJaxpr(alone, []))(*map(read, alone.invars))
        known.update(zip(equation.outvars, outputs, strict=True))
    return [read(variable) for variable in jaxpr.outvars]


def _variables(equation: Any) -> list[Any]:
    return list(dict.fromkeys(variable for variable in equation.invars if not isinstance(variable, core.Literal)))


@kernel
class CustomKernel(Kernel):
    """A risk that leaves [0,1] stays where it went, so that the next recorded round shows it."""

    steps_per_body: ClassVar[int] = 2
    is_one_loop: ClassVar[bool] = False

    values: dict[str, float]
    function: Step = static()

    def cost(self) -> float:
        return 2.0 + trace(self.function).draws / 2

    def can_jump(self) -> bool:
        return trace(self.function).can_jump

    def is_deterministic(self) -> bool:
        return not trace(self.function).draws and len(trace(self.function).program.out_avals) == 1

    def start(self, random: Random) -> Array:
        return random.full(self.values["r0"])

    def step(self, state: Array, t: Array, random: Random) -> Array | Event:
        traced = trace(self.function)
        values, unused = [self.values[name] for name in traced.names], [np.uint32(0)] * (MOST_DRAWS - traced.draws)

        def one_run(risk: Array, t: Array, *words: Array) -> list[Array]:
            return core.jaxpr_as_fun(traced.program)(risk, t, *values, *words, *unused)

        inputs = (state, t.astype(jnp.float64), *(random.word() for _ in range(traced.draws)))
        batched = jax.make_jaxpr(jax.vmap(one_run, tuple(0 if each.ndim else None for each in inputs)))(*inputs)
        *chance, risk = _replay(batched, {"log": log64, "pow": partial(power64, stored=random.stream.stored)}, *inputs)
        risk = jnp.where(_is_sound(state), jnp.where(_is_sound(risk), jnp.clip(risk, 0, 1), risk), state)
        if not chance:
            return risk
        is_chance = chance[0] >= -ROUNDING  # a negative or NaN chance is brought to light as a NaN risk
        return Event(
            jnp.where(_is_sound(state), jnp.where(is_chance, chance[0], 1), 0), jnp.where(is_chance, risk, jnp.nan)
        )

    def observe(self, state: Array, t: Array) -> dict[str, Array]:
        return {"risk": state}


def _is_sound(risk: Array) -> Array:
    return jnp.abs(risk - 0.5) <= 0.5 + ROUNDING
