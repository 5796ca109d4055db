"""The embedded model in an actor, on a GPU where the cluster has one."""

import asyncio
import os
from functools import cache
from pathlib import Path

import ray

from jumar.actors.crew import RayCrew
from jumar.adapters.embedded.weights import find_revision
from jumar.cluster.nodes import nodes_with
from jumar.engine.model import Model, Models, OnText, Reply, Request


class ActorModel:
    """The weights load on the first request, so a run that the cache can answer never loads them."""

    def __init__(self, crew: RayCrew, name: str, revision: str | None = None, gpu_share: float = 1.0) -> None:
        self._crew, self._name, self._gpu_share = crew, name, gpu_share
        self._revision = find_revision(name, revision)
        self._is_hired = False
        asked = os.environ.get("OMP_NUM_THREADS", "")
        self._threads = int(asked) if asked.isdecimal() else None

    async def identify(self) -> str:
        return f"{self._name}@{self._revision}"

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        role = f"model {await self.identify()}"
        if not self._is_hired:
            self._is_hired = True
            has_gpu = ray.cluster_resources().get("GPU")
            self._crew.hire(role, count=1, num_gpus=self._gpu_share if has_gpu else 0)
        commit = None if Path(self._name).is_dir() else self._revision
        return await self._crew.run(role, _complete, self._name, commit, self._threads, request, on_text=on_text)


async def _complete(
    _: Models, name: str, commit: str | None, threads: int | None, request: Request, on_text: OnText | None = None
) -> Reply:
    model = await asyncio.shield(_loading(name, commit, threads))
    return await model.complete(request, on_text)


@cache
def _loading(name: str, commit: str | None, threads: int | None) -> "asyncio.Future[Model]":
    return asyncio.ensure_future(asyncio.to_thread(load_in_actor, name, commit, threads))


def load_in_actor(name: str, commit: str | None, threads: int | None = None) -> Model:
    # Threads that spin while they wait crawl when other work shares the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import psutil
    import torch

    from jumar.adapters.embedded.model import EmbeddedModel

    # Ray gives an actor one thread. The other actors mostly wait for this one, so it takes the node's cores.
    here = ray.get_runtime_context().get_node_id()
    cores = nodes_with("CPU").get(here, 1)
    torch.set_num_threads(threads or max(1, min(cores, max(2, psutil.cpu_count(logical=False) or cores))))
    return EmbeddedModel(name, commit)
