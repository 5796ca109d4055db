"""`jumar play contest`: the paper's Resource Contest, in every arm."""

from functools import partial
from statistics import fmean
from typing import Any, Literal, get_args

from pydantic import Field

from jumar.engine.bilevel import Acceptance
from jumar.engine.concurrent import run_blocking
from jumar.engine.contest.agents import RULES, ModelAgents, SimulatedAgents
from jumar.engine.contest.episode import SLOW, Episode, MemoryArm, play, play_baseline
from jumar.engine.contest.game import GAMES, SUBMISSIONS, Baseline, Game, Setting
from jumar.engine.crew import Crew
from jumar.experiments.estimate import Calls, Plan, estimated, tokens_in
from jumar.experiments.job import finish, job, running
from jumar.experiments.models import resumable
from jumar.experiments.testbed import TestbedSettings
from jumar.experiments.tournament import ArmScore, Testbed, Tournament, play_arms, total_acceptance
from jumar.store.runs import Run

ContestArm = Literal[Baseline, MemoryArm]
SHARD, EPISODES_WORTH_ACTORS, EPISODES_WORTH_RAY = 25, 150, 600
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


class ContestArmResult(ArmScore):
    """`mean` is the total reward of an episode."""

    of_oracle: float
    switched_in_two: float | None
    """On `drift`, the share of seeds that had moved to the new best worker within two rounds."""
    acceptance: Acceptance | None
    memory: str
    """Where the first seed's ended."""


class Contest(Tournament):
    setting: Setting
    oracle: float
    ceiling: float
    arms: dict[str, ContestArmResult]


def _plan_calls(settings: ContestSettings) -> Plan:
    """Agents act greedily, so acting again on the same memories is free. What costs is reflection, and new memories."""
    if settings.is_simulated:
        yield "Its agents are simulated. Give --model to see what a model would cost."
        return
    game, arms = GAMES[settings.setting], [arm for arm in settings.chosen_arms if arm not in get_args(Baseline)]
    episodes = settings.seeds * len(set(arms) - {"no-memory"})
    claims, plans = (settings.proposals * turns for turns in (game.rounds * game.workers, -(-game.rounds // SLOW)))
    prompt, acts = tokens_in(RULES) + 8 * game.workers + 70, game.workers * (episodes * game.rounds + 2 * bool(arms))
    # Where a model is sure of itself, the arms of a seed reflect on the same memories and share those calls.
    reflecting = settings.seeds * (episodes / settings.seeds) ** 0.5
    yield Calls("worker", reflecting * claims, prompt, 3, episodes * claims)
    yield Calls("worker", acts / 3, prompt, 3, acts * SUBMISSIONS)
    yield Calls("orchestrator", reflecting * plans, prompt + 120, 40, episodes * plans)
    memories = episodes * (claims + plans) + bool(arms)
    yield Calls("orchestrator", memories / 5, prompt, 8 + 4 * game.workers, memories)
    judged = settings.seeds * (claims + plans) * ("self-gated" in arms)
    yield Calls("judge", judged / 5, prompt, 3, judged)
    yield "One proposal in five is taken to make a memory that is new."


@job(ContestSettings)
@estimated(_plan_calls)
def play_contest(settings: ContestSettings) -> Contest:
    """Play Resource Contest: share a budget among workers with hidden caps. With no model, agents are simulated."""
    settings = settings if settings.is_simulated else settings.with_folder("play contest")
    game = GAMES[settings.setting]
    one = partial(_play_episode, game, settings.proposals, settings.error if settings.is_simulated else None)
    arms, baselines = settings.chosen_arms, get_args(Baseline)
    testbed = Testbed(one, Episode, arms, baselines, SHARD, EPISODES_WORTH_ACTORS, EPISODES_WORTH_RAY)
    with running("play contest", settings, **settings.deciding_roles()) as run, resumable(run):
        episodes, facts = run_blocking(play_arms(settings, run, testbed))
        _write_tables(run, episodes)
        results = {arm: _result(game, list(own.values())) for arm, own in episodes.items()}
        return finish(
            run, Contest(**dict(facts), setting=settings.setting, oracle=game.best, ceiling=game.ceiling, arms=results)
        )


async def _play_episode(game: Game, proposals: int, error: float | None, arm: Any, seed: int, crew: Crew) -> Episode:
    """`error` is None where a model plays."""
    if arm in get_args(Baseline):
        return play_baseline(arm, game, seed)
    team = game.workers, proposals, seed
    return await play(arm, game, ModelAgents(*team) if error is None else SimulatedAgents(*team, error), crew)


def _result(game: Game, episodes: list[Episode]) -> ContestArmResult:
    totals = [sum(episode.rewards) for episode in episodes]
    prompt = [episode.switched is not None and episode.switched <= PROMPT_SWITCH for episode in episodes]
    return ContestArmResult.of(
        totals,
        of_oracle=fmean(totals) / game.best,
        switched_in_two=None if game.shift is None else fmean(prompt),
        acceptance=total_acceptance([episode.acceptance for episode in episodes if episode.risks]),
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
