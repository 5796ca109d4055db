"""Steps a second of jaxmarl's two kitchens, with no observation computed. Runs in that package's own environment.

python jaxmarl_steps.py COMPILER_OPTIONS_JSON TICKS BATCH...
"""

import json
import sys
import time
import warnings
from typing import Any

import jax
from jaxmarl import make


def rate(name: str, ticks: int, batch: int, options: dict[str, Any]) -> float:
    kitchen, key = make(name), jax.random.PRNGKey(0)
    keys = jax.random.split(key, batch)

    def tick(states: Any, actions: Any) -> tuple[Any, Any]:
        _, states, rewards, *_ = jax.vmap(kitchen.step_env)(
            keys, states, dict(zip(kitchen.agents, actions, strict=True))
        )
        return states, rewards["agent_0"]

    play = jax.jit(lambda states, actions: jax.lax.scan(tick, states, actions), compiler_options=options)
    arguments = jax.vmap(kitchen.reset)(keys)[1], jax.random.randint(key, (ticks, 2, batch), 0, 6)
    seconds = []
    for _ in range(6):
        begun = time.process_time()
        jax.block_until_ready(play(*arguments))
        seconds.append(time.process_time() - begun)
    return ticks * batch / min(seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    options, (ticks, *batches) = json.loads(sys.argv[1]), map(int, sys.argv[2:])
    names = ("overcooked", "overcooked_v2")
    print(json.dumps({name: max(rate(name, ticks, batch, options) for batch in batches) for name in names}))
