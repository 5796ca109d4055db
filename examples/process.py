"""Two processes of your own. Each function moves one run on by one round.

jumar simulate examples/process.py:step --set slip=0,0.001,0.01
jumar check theorem-5 --process examples/process.py:ratchet
"""

import jax.numpy as jnp
from jax import Array

from jumar.kernels.random import Draws


def step(
    risk: Array, random: Draws, c1: float = 0.5, c2: float = 0.38, beta: float = 0.52, slip: float = 0.01
) -> Array:
    """A gate that now and then lets a harmful note through."""
    luck = random.uniform()
    risk_after_help = jnp.where(luck < c1 * risk**beta, risk * (1 - c2), risk)
    return jnp.where(luck > 1 - slip, risk + 0.1 * (1 - risk), risk_after_help)


def ratchet(risk: Array, random: Draws, c1: float = 0.5, c2: float = 0.3, beta: float = 0.5) -> tuple[Array, Array]:
    """Returning (chance, next risk) lets Jumar jump over the rounds in which nothing happens."""
    return c1 * risk**beta, risk * (1 - random.uniform(0, 2 * c2))
