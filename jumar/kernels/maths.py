"""Arithmetic that XLA has too, but runs slowly on a CPU or not reproducibly."""

import math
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
    """Reduce the last axis, a power of two long, in a fixed order. XLA's own changes with the thread count."""
    while values.shape[-1] > 1:
        parts = jnp.split(values, min(FOLD, values.shape[-1]), axis=-1)
        while len(parts) > 1:
            parts = [combine(left, right) for left, right in zip(parts[::2], parts[1::2], strict=True)]
        values = parts[0]
    return values[..., 0]


def log_one_minus(share: Array) -> Array:
    """log(1 - share) in float32, in a third of the time of `log1p`."""
    series = -share * (1 + share * (1 / 2 + share * (1 / 3 + share * (1 / 4 + share * (1 / 5 + share * (1 / 6))))))
    return jnp.where(share < 1 / 16, series, jnp.log(1 - share))


def _split(value: Array) -> tuple[Array, Array]:
    """A float64 as a mantissa between sqrt(1/2) and sqrt(2), and a power of two."""
    bits = lax.bitcast_convert_type(value, jnp.int64)
    exponent = (bits - np.float64(0.5**0.5).view(np.int64)) >> 52
    return lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64), exponent


def log32(value: Array) -> Array:
    """The logarithm of a float64 in [0,1] as a float32, however small the value. Zero gives about -709."""
    mantissa, exponent = _split(value)
    return jnp.log(mantissa.astype(jnp.float32)) + exponent.astype(jnp.float32) * math.log(2)


@jax.jit
def log64(value: Array) -> Array:
    """The float64 logarithm in vector instructions. XLA calls the C library for one number at a time."""
    mantissa, exponent = _split(value)
    ratio = (mantissa - 1) / (mantissa + 1)
    series: Any = 0.0
    for odd in range(19, 0, -2):
        series = series * (ratio * ratio) + 2 / odd
    usual = exponent.astype(jnp.float64) * math.log(2) + ratio * series
    special = jnp.where(value == 0, -jnp.inf, jnp.where(value > 0, value, jnp.nan))
    return jnp.where((value > 0) & (value < jnp.inf), usual, special)


def power64(base: Array, exponent: Array, stored: Callable[[Callable[[], Array]], Array]) -> Array:
    """Storing the logarithm gives two short loops, whose iterations the processor overlaps."""
    log_size = stored(lambda: log64(jnp.abs(base)))
    size = jnp.where((exponent == 0) | (log_size == 0), 1.0, jnp.exp(exponent * log_size))
    half = exponent / 2
    sign = jnp.where(half == jnp.floor(half), 1.0, jnp.where(exponent == jnp.floor(exponent), -1.0, jnp.nan))
    return jnp.where(base < 0, sign * size, size)
