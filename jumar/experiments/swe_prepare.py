"""`jumar swe prepare`: pull or build environments ahead of a run."""

from collections import defaultdict
from typing import Literal

from pydantic import BaseModel

from jumar.actors.swe.fleet import Fleet, OverBudget
from jumar.engine.concurrent import gather, run_blocking
from jumar.engine.swe.environments import BrokenEnvironment, Environment, MachineFailure
from jumar.experiments.job import Summary, finish, job, running
from jumar.experiments.progress import progress
from jumar.experiments.swe.settings import SweSettings, open_fleet
from jumar.store.runs import Run


class Readiness(BaseModel):
    environment: str
    instances: list[str]
    status: Literal["present", "fetched", "skipped", "failed"]
    size: int = 0
    seconds: float = 0.0
    detail: str = ""


class Prepared(Summary):
    environments: list[Readiness]

    @property
    def exit_status(self) -> int:
        return int(any(each.status == "failed" for each in self.environments))


@job(SweSettings)
def swe_prepare(settings: SweSettings) -> Prepared:
    """Pull or build each instance's environment on one node, up to --disk-gb. Later work follows it there."""
    users = defaultdict[Environment, list[str]](list)
    for instance in settings.read_instances():
        users[instance.issue.environment].append(instance.id)
    with running("swe prepare", settings, instances=[environment.key for environment in users]) as run:
        return finish(run, Prepared(environments=run_blocking(_prepare_all(settings, run, users))))


async def _prepare_all(settings: SweSettings, run: Run, users: dict[Environment, list[str]]) -> list[Readiness]:
    async def prepare(environment: Environment) -> Readiness:
        readiness = await _prepare(fleet, environment, users[environment])
        advance(1)
        return readiness

    async with open_fleet(settings, run, settings.provider(), users) as fleet:
        with progress("Preparing", len(users)) as advance:
            return await gather(map(prepare, users))


async def _prepare(fleet: Fleet, environment: Environment, ids: list[str]) -> Readiness:
    key = environment.key
    for held in fleet.holdings.values():
        if key in held:
            return Readiness(environment=key, instances=ids, status="present", size=held[key].size)
    try:
        done = await fleet.prepare(environment)
    except OverBudget as error:
        return Readiness(environment=key, instances=ids, status="skipped", detail=str(error))
    except (MachineFailure, BrokenEnvironment) as error:
        return Readiness(environment=key, instances=ids, status="failed", detail=str(error))
    return Readiness(environment=key, instances=ids, status="fetched", size=done.held.size, seconds=done.seconds)
