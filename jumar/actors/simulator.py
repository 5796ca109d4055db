"""Simulator actors: one to a GPU where JAX can use them, and otherwise one to a core."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import ray

from jumar.actors.pool import spread
from jumar.cluster.capacity import MOST_ASKED, can_grow, present, require
from jumar.cluster.nodes import answering_nodes
from jumar.kernels.compiling import on_cpu
from jumar.kernels.ensemble import Ensemble, Shard, Tally
from jumar.store.files import cache_folder

SECONDS_WORTH_A_NEW_CORE = 300.0  # about what a cloud node takes to start

Work = tuple[int, Shard]
"""An ensemble's place in the list, and a shard of it."""


def use_one_core() -> None:
    """Call before JAX first runs. An actor that asks for no GPU still sees them all, and every core."""
    jax.config.update("jax_platforms", "cpu")
    os.environ["PJRT_NPROC"] = "1"


@ray.remote
class Simulator:
    def __init__(self, has_gpu: bool) -> None:
        if not has_gpu:
            use_one_core()

    def uses_gpu(self) -> bool:
        return not on_cpu()

    def simulate(self, ensemble: Ensemble, shard: Shard) -> Tally:
        return ensemble.simulate(shard, str(cache_folder("jax")))


def simulate_on_ray(
    ensembles: Sequence[Ensemble], work: Sequence[Work], seconds: float, most_workers: int | None
) -> Iterator[tuple[Work, Tally]]:
    resource = "GPU" if _can_use_gpus() else "CPU"
    require(resource, 1, "A simulation")
    most_asked = MOST_ASKED if resource == "CPU" and can_grow() else 0

    def room(unfinished: int) -> int:
        """An actor that waits for a place is what makes an autoscaler add a node."""
        worth_adding = min(int(seconds * unfinished / len(work) / SECONDS_WORTH_A_NEW_CORE), most_asked)
        return min(max(present(resource), worth_adding), most_workers or len(work))

    def call(actor: Any, item: Work) -> Any:
        return actor.simulate.remote(ensembles[item[0]], item[1])

    return spread(work, lambda: _start(resource == "GPU"), call, room)


def _start(has_gpu: bool) -> Any:
    return Simulator.options(num_cpus=int(not has_gpu), num_gpus=int(has_gpu)).remote(has_gpu)  # type: ignore[attr-defined]


def _can_use_gpus() -> bool:
    """A node may have a GPU and lack JAX's plugin for it."""
    if ray.available_resources().get("GPU", 0) < 1 or not answering_nodes("GPU"):
        return False
    scout = _start(has_gpu=True)
    try:
        return ray.get(scout.uses_gpu.remote())
    finally:
        ray.kill(scout)
