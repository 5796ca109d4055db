"""From what a user typed to processes: a name or a function, and parameters that may be swept."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field, PlainSerializer

from jumar.engine.errors import InputError, unknown_name
from jumar.engine.settings import Count
from jumar.experiments.job import IN_MEMORY, JobSettings
from jumar.store.sources import Source, absolute_reference, describe_failure

if TYPE_CHECKING:
    from jumar.kernels.process import Process

MOST_SWEEP_POINTS = 10_000

# Runs and rounds are the generator's two 32-bit counters.
Runs = Annotated[Count, Field(le=4_000_000_000)]
Horizon = Annotated[Count, Field(le=4_000_000_000)]
ProcessReference = Annotated[
    str | Callable[..., Any],
    AfterValidator(lambda given: absolute_reference(given) if isinstance(given, str) else given),
    PlainSerializer(lambda given: given if isinstance(given, str) else IN_MEMORY),
]


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """NumPy's numbers and arrays, and ranges, as what JSON can hold."""

    def convert(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return list(map(convert, value)) if isinstance(value, Iterable) and not isinstance(value, str) else value

    return {name: convert(value) for name, value in values.items()}


Parameters = Annotated[dict[str, Any], AfterValidator(_plain)]


class SimulationSettings(JobSettings):
    free_to_change = JobSettings.free_to_change | {"workers"}

    params: Parameters = Field(default={}, json_schema_extra={"flag": "--set"})
    """Set a parameter of the process. Several values, as in c1=0.2,0.5, are swept."""
    workers: Count | None = Field(default=None, le=100_000)
    """The most cores or GPUs to use. By default, all. The result does not depend on it."""


def find_process(reference: str | Callable[..., Any]) -> tuple[type["Process"], str]:
    """The process, and a fingerprint of it for the run folder."""
    from jumar.kernels.custom import custom_process
    from jumar.kernels.registry import PROCESSES

    if callable(reference):
        load, filename = (lambda: reference), inspect.unwrap(reference).__code__.co_filename
    elif ":" in reference or reference.endswith(".py"):
        source = Source.read(reference)
        load, filename = source.function, source.filename
    elif reference.lower() in PROCESSES:
        return PROCESSES[reference.lower()], reference.lower()
    else:
        raise unknown_name("process", reference, [*PROCESSES, "FILE.py:NAME"])
    try:
        process = custom_process(load)
    except InputError:
        raise
    except Exception as error:
        hint = " Use jnp.where in place of `if`, and jax.numpy in place of math." if "racer" in repr(error) else ""
        raise InputError(describe_failure(error, filename).replace(filename, Path(filename).name) + hint) from None
    return process, process.function.fingerprint


def sweep(params: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every combination of the values given, the last parameter changing fastest."""
    axes = [
        [part.strip() for part in value.split(",")]
        if isinstance(value, str)
        else value
        if isinstance(value, list)
        else [value]
        for value in params.values()
    ]
    if not 0 < (points := math.prod(map(len, axes))) <= MOST_SWEEP_POINTS:
        raise InputError(f"A sweep takes 1 to {MOST_SWEEP_POINTS:,} points, not {points:,}.")
    return [dict(zip(params, values, strict=True)) for values in itertools.product(*axes)]
