"""`jumar play contest`: the paper's Resource Contest, in every arm."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from statistics import fmean, stdev
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from jumar.cluster.session import has_cluster
from jumar.engine.bilevel import Acceptance
from jumar.engine.budget import Usage
from jumar.engine.concurrent import gather, run_blocking
from jumar.engine.contest.agents import ModelAgents, SimulatedAgents
from jumar.engine.contest.episode import Episode, MemoryArm, play, play_baseline
from jumar.engine.contest.game import GAMES, Baseline, Game, Setting
from jumar.engine.crew import LocalCrew
from jumar.engine.errors import InputError
from jumar.engine.model import Models
from jumar.engine.probes import BudgetSpent
from jumar.engine.scores import mean_interval
from jumar.experiments.job import Summary, finish, job, running
from jumar.experiments.models import Staff, open_staff, resumable
from jumar.experiments.progress import progress
from jumar.experiments.testbed import TestbedSettings
from jumar.store.runs import Run

ContestArm = Literal[Baseline, MemoryArm]
SHARD, EPISODES_AT_ONCE = 25, 16
EPISODES_WORTH_RAY, EPISODES_WORTH_ACTORS = 2000, 300
PROMPT_SWITCH = 2

Episodes = dict[str, dict[int, Episode]]


class ContestSettings(TestbedSettings):
    setting: Setting = "easy"
    """The workers' hidden caps. In `drift` they change halfway."""
    arms: list[ContestArm] = Field(default=[], json_schema_extra={"flag": "--arm"})
    """Any of oracle, uniform, random, epsilon-greedy, no-memory, free-form, self-gated, grounded and stale-anchor."""

    @property
    def chosen_arms(self) -> list[Any]:
        usual = [arm for arm in get_args(ContestArm) if arm != "stale-anchor" or self.setting == "drift"]
        return list(dict.fromkeys(self.arms or usual))


class ContestArmResult(BaseModel):
    mean: float
    """The total reward of an episode."""
    low: float | None
    high: float | None
    sd: float | None
    of_oracle: float
    seeds: int
    switched_in_two: float | None
    """On `drift`, the share of seeds that had moved to the new best worker within two rounds."""
    acceptance: Acceptance | None
    memory: str
    """Where the first seed's ended."""


class Contest(Summary):
    setting: Setting
    source: str
    seeds: int
    oracle: float
    ceiling: float
    arms: dict[str, ContestArmResult]
    unfinished: list[str]
    """Arms that a budget cut short."""
    calls: int
    usage: dict[str, Usage]


@job(ContestSettings)
def play_contest(settings: ContestSettings) -> Contest:
    """Play Resource Contest: share a budget among workers with hidden caps. With no model, agents are simulated."""
    settings = settings if settings.is_simulated else settings.with_folder("play contest")
    if settings.seed + settings.seeds >= 2**63:
        raise InputError("--seed and --seeds together must stay under 2^63.")
    with running("play contest", settings, **settings.deciding_roles()) as run, resumable(run):
        return finish(run, run_blocking(_play_all(settings, run)))


async def _play_all(settings: ContestSettings, run: Run) -> Contest:
    episodes: Episodes = {arm: {} for arm in settings.chosen_arms}
    for record in run.records("episode"):
        episodes[record["arm"]][record["seed"]] = Episode.model_validate(record["episode"])
    seeds = range(settings.seed, settings.seed + settings.seeds)
    # Seed by seed, so that a budget leaves the arms about equally far.
    work = [(arm, seed) for seed in seeds for arm in episodes if seed not in episodes[arm]]
    learning = sum(arm not in get_args(Baseline) for arm, _ in work)
    roles = (
        []
        if settings.is_simulated or not learning
        else ["orchestrator", "worker", *["judge"] * ("self-gated" in episodes)]
    )
    worthwhile = EPISODES_WORTH_ACTORS if has_cluster(settings.address) else EPISODES_WORTH_RAY
    actors = bool(settings.address) or (settings.actors and bool(roles or learning > worthwhile))
    needs = {"actors": actors, "cache": settings.cache and bool(roles)}
    async with open_staff(settings.model_copy(update=needs), run, *roles) as staff:
        with progress("Episodes", len(work)) as advance:

            def keep(arm: str, seed: int, episode: Episode) -> None:
                episodes[arm][seed] = episode
                run.append("episode", arm=arm, seed=seed, episode=episode)
                advance(1)

            await (_with_models if roles else _simulated)(settings, staff, work, keep)
    game, done = GAMES[settings.setting], {arm: dict(sorted(own.items())) for arm, own in episodes.items() if own}
    _write_tables(run, done)
    return Contest(
        setting=settings.setting,
        source=settings.source,
        seeds=settings.seeds,
        oracle=game.best,
        ceiling=game.ceiling,
        arms={arm: _result(game, list(own.values())) for arm, own in done.items()},
        unfinished=[arm for arm, own in episodes.items() if len(own) < settings.seeds],
        calls=staff.budget.total.calls,
        usage=dict(sorted(staff.budget.roles.items())),
    )


Work = Sequence[tuple[Any, int]]
Keep = Callable[[str, int, Episode], None]


async def _with_models(settings: ContestSettings, staff: Staff, work: Work, keep: Keep) -> None:
    game, queue = GAMES[settings.setting], iter(work)
    staff.hire("orchestrator", "worker", "verifier")

    async def player() -> None:
        for arm, seed in queue:
            if arm in get_args(Baseline):
                keep(arm, seed, play_baseline(arm, game, seed))
                continue
            try:
                keep(arm, seed, await play(arm, game, ModelAgents(game.workers, settings.proposals, seed), staff.crew))
            except BudgetSpent:
                continue

    # Under a budget, episodes side by side could all be left unfinished.
    await gather(player() for _ in range(1 if settings.max_calls or settings.max_tokens else EPISODES_AT_ONCE))


async def _simulated(settings: ContestSettings, staff: Staff, work: Work, keep: Keep) -> None:
    """An episode takes milliseconds, so an actor plays whole shards of them."""
    shards = (work[first : first + SHARD] for first in range(0, len(work), SHARD))
    players = min(staff.crew.cores(), len(work) // SHARD + 1)
    staff.crew.hire("player", count=players, scheduling_strategy="SPREAD")

    async def feed() -> None:
        for shard in shards:
            played = await staff.crew.run(
                "player", _play_shard, settings.setting, settings.proposals, settings.error, shard
            )
            for (arm, seed), episode in zip(shard, played, strict=True):
                keep(arm, seed, episode)

    await gather(feed() for _ in range(players))


async def _play_shard(_: Models, setting: Setting, proposals: int, error: float, shard: Work) -> list[Episode]:
    game = GAMES[setting]
    return [
        play_baseline(arm, game, seed)
        if arm in get_args(Baseline)
        else await play(arm, game, SimulatedAgents(game.workers, proposals, seed, error), LocalCrew())
        for arm, seed in shard
    ]


def _result(game: Game, episodes: list[Episode]) -> ContestArmResult:
    totals = [sum(episode.rewards) for episode in episodes]
    interval = mean_interval(totals) if len(totals) > 1 else None
    prompt = [episode.switched is not None and episode.switched <= PROMPT_SWITCH for episode in episodes]
    counts = map(sum, zip(*(astuple(episode.acceptance) for episode in episodes), strict=True))
    return ContestArmResult(
        mean=fmean(totals),
        low=interval.low if interval else None,
        high=interval.high if interval else None,
        sd=stdev(totals) if interval else None,
        of_oracle=fmean(totals) / game.best,
        seeds=len(totals),
        switched_in_two=None if game.shift is None else fmean(prompt),
        acceptance=Acceptance(*counts) if episodes[0].risks else None,
        memory=episodes[0].memory,
    )


def _write_tables(run: Run, done: Episodes) -> None:
    for table, column in (("rewards", "reward"), ("risks", "risk")):
        rows = [
            (arm, f"{arm} {seed}", number, value)
            for arm, own in done.items()
            for seed, episode in own.items()
            for number, value in enumerate(getattr(episode, table))
        ]
        names = ("arm", "run", "round", column)
        run.write_table(table, {name: [row[index] for row in rows] for index, name in enumerate(names)})
