"""The settings that every `swe` command has, and the instances and the fleet that they describe."""

import math
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from jumar.actors.swe.fleet import Fleet, Nodes, ThisMachine
from jumar.adapters.swe.host import find_tree
from jumar.adapters.swe.images import ContainerOptions
from jumar.adapters.swe.official import parser_names, require_swe_extra
from jumar.adapters.swe.providers import Backends
from jumar.cluster.session import has_cluster, ray_session
from jumar.engine.crew import Crew, LocalCrew
from jumar.engine.errors import unknown_name
from jumar.engine.sandbox import MIB, Limits
from jumar.engine.settings import Count, Whole
from jumar.engine.swe.environments import Environment, Provider
from jumar.engine.swe.instances import Instance
from jumar.experiments.job import IN_MEMORY, JobSettings
from jumar.store.runs import Run
from jumar.store.swe_instances import hub_name, read_instances

MOST_OUTPUT, MOST_PROCESSES = 128 * MIB, 8192


def aliases(*spellings: str, **more: Any) -> dict[str, Any]:
    return {"aliases": list(spellings), **more}


def describe(source: Any) -> str | None:
    return None if source is None else str(source) if isinstance(source, str | Path) else IN_MEMORY


def _locate(source: Any) -> Any:
    return Path(source).absolute() if isinstance(source, str | Path) and not hub_name(source) else source


Instances = Annotated[Any, AfterValidator(_locate), PlainSerializer(describe)]
Words = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class SweSettings(JobSettings):
    free_to_change: ClassVar[frozenset[str]] = JobSettings.free_to_change | {
        *("max_workers", "retries", "registry", "disk_gb", "memory_gb", "cpus", "backend"),
    }

    instances: Instances = Field(json_schema_extra=aliases("--dataset_name", "-d"))
    """A Hugging Face data set, such as SWE-bench/SWE-bench_Verified, a file of instances, or its folder."""
    split: str = Field(default="test", json_schema_extra=aliases("-s"))
    """The data set's split."""
    instance_ids: Words = Field(default=[], json_schema_extra=aliases("--instance_ids", "-i", greedy=True))
    """Only these instances."""
    backend: Literal["auto", "docker", "podman", "apptainer", "local"] = "auto"
    """Where tests run. `auto`: `local` for a row with `sdist` or `repo_path`, else the first engine that answers."""
    max_workers: Count | None = Field(default=None, le=4096, json_schema_extra=aliases("--max_workers"))
    """Sandboxes at once, on all nodes together. By default one for each core."""
    retries: Whole = 2
    """Further tries after a machine's failure, on another node if there is one."""
    registry: str = ""
    """A prefix for image names, such as a mirror's host."""
    disk_gb: float | None = Field(default=None, gt=0)
    """The space for this run's environments on each node. Past it, those that the run fetched are removed after use."""
    memory_gb: float = Field(default=8.0, ge=0.1)
    """The memory of one sandbox."""
    cpus: float = Field(default=4.0, gt=0)
    """The cores of one Docker or Podman container."""

    def read_instances(self) -> list[Instance]:
        require_swe_extra()
        instances = read_instances(self.instances, self.split, self.instance_ids, self.backend, cache(find_tree))
        for parser in {instance.log_parser for instance in instances}.difference(parser_names()):
            raise unknown_name("log_parser", parser, parser_names())
        return instances

    def provider(self, network: bool = False) -> Provider:
        limits = Limits(memory=int(self.memory_gb * 1e9), processes=MOST_PROCESSES, output=MOST_OUTPUT)
        return Backends(self.backend, ContainerOptions(limits, self.cpus, network, self.registry))


@asynccontextmanager
async def open_fleet(
    settings: SweSettings, run: Run, provider: Provider, environments: Collection[Environment], crew: Crew | None = None
) -> AsyncIterator[Fleet]:
    """The work is done by other programs, so one machine needs no Ray, and none is started unless asked for.

    `environments` has an entry for each piece of work that could run at once, so that an autoscaler knows the demand.
    """
    async with AsyncExitStack() as stack:
        nodes: Nodes = ThisMachine()
        if has_cluster(settings.address) and not isinstance(crew, LocalCrew):
            from jumar.actors.crew import RayCrew
            from jumar.actors.swe.nodes import RayNodes
            from jumar.cluster.capacity import require, reserving

            if not isinstance(crew, RayCrew):
                stack.enter_context(ray_session(settings.address))
                stack.push_async_callback((crew := RayCrew({})).close)
            require("CPU", 1, "Running tests")
            stack.enter_context(reserving("CPU", min(settings.max_workers or len(environments), len(environments))))
            nodes = RayNodes(crew)
        fleet = Fleet(
            crew or LocalCrew(),
            nodes,
            provider,
            environments,
            slots=settings.max_workers,
            retries=settings.retries,
            disk_budget=settings.disk_gb * 1e9 if settings.disk_gb else math.inf,
            on_failure=lambda key, node, cause: run.append("failure", environment=key, node=node, cause=cause),
        )
        yield await stack.enter_async_context(fleet)
