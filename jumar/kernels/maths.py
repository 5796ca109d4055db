"""Arithmetic that XLA has too, but runs slowly on a CPU or not reproducibly."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

FOLD = 16


def choose(condition: Array, chosen: Any, otherwise: Any) -> Any:
    """`where`, over whole states."""
    return jax.tree.map(lambda new, old: jnp.where(condition, new, old), chosen, otherwise)


def fold(combine: Callable[[Array, Array], Array], values: Array) -> Array:
    """Reduce a power of two of values in a fixed order. XLA's own order changes with the number of threads."""
    while len(values) > 1:
        parts = jnp.split(values, min(FOLD, len(values)))
        while len(parts) > 1:
            parts = [combine(left, right) for left, right in zip(parts[::2], parts[1::2], strict=True)]
        values = parts[0]
    return values[0]


def log_one_minus(share: Array) -> Array:
    """log(1 - share) in float32, in a third of the time of `log1p`."""
    series = -share * (1 + share * (1 / 2 + share * (1 / 3 + share * (1 / 4 + share * (1 / 5 + share * (1 / 6))))))
    return jnp.where(share < 1 / 16, series, jnp.log(1 - share))


@jax.jit
def log64(value: Array) -> Array:
    """The float64 logarithm in vector instructions. XLA calls the C library for one number at a time."""
    bits = lax.bitcast_convert_type(value, jnp.int64)
    exponent = (bits - np.float64(0.5**0.5).view(np.int64)) >> 52
    mantissa = lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64)  # between sqrt(1/2) and sqrt(2)
    ratio = (mantissa - 1) / (mantissa + 1)
    series: Any = 0.0
    for odd in range(19, 0, -2):
        series = series * (ratio * ratio) + 2 / odd
    usual = exponent.astype(jnp.float64) * np.log(2) + ratio * series
    special = jnp.where(value == 0, -jnp.inf, jnp.where(value > 0, value, jnp.nan))
    return jnp.where((value > 0) & (value < jnp.inf), usual, special)


@jax.jit
def power64(base: Array, exponent: Array) -> Array:
    size = jnp.where((exponent == 0) | (jnp.abs(base) == 1), 1.0, jnp.exp(exponent * log64(jnp.abs(base))))
    half = exponent / 2
    sign = jnp.where(half == jnp.floor(half), 1.0, jnp.where(exponent == jnp.floor(exponent), -1.0, jnp.nan))
    return jnp.where(base < 0, sign * size, size)
