"""Playing every arm of a testbed on every seed: journalled, within the budget, and on actors where they pay."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import astuple, dataclass
from statistics import fmean, stdev
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel

from jumar.cluster.session import has_cluster
from jumar.engine.bilevel import Acceptance
from jumar.engine.budget import Usage
from jumar.engine.concurrent import gather
from jumar.engine.crew import Crew, LocalCrew
from jumar.engine.errors import InputError
from jumar.engine.model import Models
from jumar.engine.probes import BudgetSpent
from jumar.engine.scores import mean_interval
from jumar.experiments.job import Summary
from jumar.experiments.models import Staff, open_staff
from jumar.experiments.progress import progress
from jumar.experiments.testbed import TestbedSettings
from jumar.store.runs import Run

T = TypeVar("T", bound=BaseModel)
Play = Callable[[Any, int, Crew], Awaitable[T]]
"""One arm on one seed. It travels to actors, so it is a module's function or a `partial` of one."""
Work = Sequence[tuple[str, int]]
Keep = Callable[[str, int, T], None]

SEEDS_AT_ONCE = 16


@dataclass(frozen=True)
class Testbed(Generic[T]):
    __test__ = False

    play: Play[T]
    result: type[T]
    arms: Sequence[str]
    baselines: Collection[str]
    """The arms in which no agent plays."""
    shard: int
    """How many seeds of simulated agents an actor is given at once."""
    worth_actors: int
    worth_ray: int
    """The seeds of simulated agents past which actors pay: on a Ray that is up, and on one that has to start."""


class Tournament(Summary):
    source: str
    seeds: int
    unfinished: list[str]
    """Arms that a budget cut short."""
    calls: int
    usage: dict[str, Usage]


class ArmScore(BaseModel):
    mean: float
    low: float | None
    high: float | None
    """The 95% interval, over seeds."""
    sd: float | None
    seeds: int

    @classmethod
    def of(cls, scores: Sequence[float], **more: Any) -> Self:
        interval = mean_interval(scores) if len(scores) > 1 else None
        spread = (interval.low, interval.high, stdev(scores)) if interval else (None,) * 3
        return cls(mean=fmean(scores), low=spread[0], high=spread[1], sd=spread[2], seeds=len(scores), **more)


def total_acceptance(counts: Sequence[Acceptance]) -> Acceptance | None:
    return Acceptance(*map(sum, zip(*map(astuple, counts), strict=True))) if counts else None


async def play_arms(
    settings: TestbedSettings, run: Run, testbed: Testbed[T]
) -> tuple[dict[str, dict[int, T]], Tournament]:
    """The results by arm and seed, without the arms that a budget left with none."""
    if settings.seed + settings.seeds >= 2**63:
        raise InputError("--seed and --seeds together must stay under 2^63.")
    results: dict[str, dict[int, T]] = {arm: {} for arm in testbed.arms}
    for record in run.records("episode"):
        results[record["arm"]][record["seed"]] = testbed.result.model_validate(record["episode"])
    seeds = range(settings.seed, settings.seed + settings.seeds)
    # Seed by seed, so that a budget leaves the arms about equally far.
    work = [(arm, seed) for seed in seeds for arm in results if seed not in results[arm]]
    learning = sum(arm not in testbed.baselines for arm, _ in work)
    roles = ["orchestrator", "worker", *["judge"] * ("self-gated" in results)]
    roles = roles if learning and not settings.is_simulated else []
    worthwhile = testbed.worth_actors if has_cluster(settings.address) else testbed.worth_ray
    actors = bool(settings.address) or (settings.actors and bool(roles or learning > worthwhile))
    needs = {"actors": actors, "cache": settings.cache and bool(roles)}
    async with open_staff(settings.model_copy(update=needs), run, *roles) as staff:
        with progress("Seeds", len(work)) as advance:

            def keep(arm: str, seed: int, result: T) -> None:
                results[arm][seed] = result
                run.append("episode", arm=arm, seed=seed, episode=result)
                advance(1)

            if roles:
                # Under a budget, seeds side by side could all be left unfinished.
                at_once = 1 if settings.max_calls or settings.max_tokens else SEEDS_AT_ONCE
                await _with_models(testbed, staff, work, keep, at_once)
            else:
                await _simulated(testbed, staff.crew, work, keep)
    return {arm: dict(sorted(own.items())) for arm, own in results.items() if own}, Tournament(
        source=settings.source,
        seeds=settings.seeds,
        unfinished=[arm for arm, own in results.items() if len(own) < settings.seeds],
        calls=staff.budget.total.calls,
        usage=dict(sorted(staff.budget.roles.items())),
    )


async def _with_models(testbed: Testbed[T], staff: Staff, work: Work, keep: Keep[T], at_once: int) -> None:
    queue = iter(work)
    staff.hire("orchestrator", "worker", "verifier")

    async def player() -> None:
        for arm, seed in queue:
            try:
                keep(arm, seed, await testbed.play(arm, seed, staff.crew))
            except BudgetSpent:
                continue

    await gather(player() for _ in range(at_once))


async def _simulated(testbed: Testbed[T], crew: Crew, work: Work, keep: Keep[T]) -> None:
    """A seed takes less than a call to an actor is worth, so an actor plays whole shards of them."""
    shards = (work[first : first + testbed.shard] for first in range(0, len(work), testbed.shard))
    players = min(crew.cores(), len(work) // testbed.shard + 1)
    crew.hire("player", count=players, scheduling_strategy="SPREAD")

    async def feed() -> None:
        for shard in shards:
            played = await crew.run("player", _play_shard, testbed.play, shard)
            for (arm, seed), result in zip(shard, played, strict=True):
                keep(arm, seed, result)

    await gather(feed() for _ in range(players))


async def _play_shard(_: Models, play: Play[T], shard: Work) -> list[T]:
    return await gather(play(arm, seed, LocalCrew()) for arm, seed in shard)
