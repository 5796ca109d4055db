"""The embedded model in an actor, on a GPU where the cluster has one."""

import asyncio
from functools import cache
from pathlib import Path

import ray

from jumar.actors.crew import RayCrew
from jumar.adapters.embedded.weights import find_revision
from jumar.engine.model import Model, Models, OnText, Reply, Request


class ActorModel:
    """The weights load on the first request, so a run that the cache can answer never loads them."""

    def __init__(self, crew: RayCrew, name: str, revision: str | None = None, gpu_share: float = 1.0) -> None:
        self._crew, self._name, self._gpu_share = crew, name, gpu_share
        self._revision = find_revision(name, revision)
        self._is_hired = False

    async def identify(self) -> str:
        return f"{self._name}@{self._revision}"

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        role = f"model {await self.identify()}"
        if not self._is_hired:
            self._is_hired = True
            has_gpu = ray.cluster_resources().get("GPU")
            self._crew.hire(role, count=1, num_gpus=self._gpu_share if has_gpu else 0)
        commit = None if Path(self._name).is_dir() else self._revision
        return await self._crew.run(role, _complete, self._name, commit, request, on_text=on_text)


async def _complete(_: Models, name: str, commit: str | None, request: Request, on_text: OnText | None = None) -> Reply:
    model = await asyncio.shield(_loading(name, commit))
    return await model.complete(request, on_text)


@cache
def _loading(name: str, commit: str | None) -> "asyncio.Future[Model]":
    return asyncio.ensure_future(asyncio.to_thread(_load, name, commit))


def _load(name: str, commit: str | None) -> Model:
    import psutil
    import torch

    from jumar.adapters.embedded.model import EmbeddedModel

    # Ray gives an actor one thread. The other actors mostly wait for this one, so it takes the node's cores.
    here = ray.get_runtime_context().get_node_id()
    cores = next(int(node["Resources"].get("CPU", 1)) for node in ray.nodes() if node["NodeID"] == here)  # type: ignore[attr-defined,unused-ignore]
    torch.set_num_threads(max(1, min(cores, max(2, psutil.cpu_count(logical=False) or cores))))
    return EmbeddedModel(name, commit)
