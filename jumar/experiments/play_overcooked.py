"""`jumar play overcooked`: the paper's coordination experiment, against the exact optimum."""

from functools import partial
from typing import Annotated, get_args

from pydantic import BeforeValidator, Field

from jumar.engine.concurrent import run_blocking
from jumar.engine.settings import Count, Whole
from jumar.experiments.estimate import Plan, estimated
from jumar.experiments.job import finish, job, running
from jumar.experiments.models import resumable
from jumar.experiments.overcooked.costs import plan_calls
from jumar.experiments.overcooked.results import Overcooked, summarise
from jumar.experiments.overcooked.seasons import Baseline, KitchenArm, NoisyArm, Season, Terms, play_season
from jumar.experiments.overcooked.tables import solved_kitchen
from jumar.experiments.testbed import TestbedSettings
from jumar.experiments.tournament import Testbed, play_arms
from jumar.store.kitchens import locate_layout, read_layout

SIMULATED = {"rounds": 30, "gate_episodes": 32, "test_episodes": 128, "audit": 20}
WITH_A_MODEL = {"rounds": 5, "gate_episodes": 2, "test_episodes": 8, "audit": 0}
SHARD, SEASONS_WORTH_ACTORS, SEASONS_WORTH_RAY = 48, 100, 400


class OvercookedSettings(TestbedSettings):
    layout: Annotated[str, BeforeValidator(locate_layout)] = "cramped_room"
    """cramped_room, asymmetric_advantages, centre_pots, or a text file with a grid of your own."""
    arms: list[KitchenArm] = Field(default=[], json_schema_extra={"flag": "--arm"})
    """Any of optimal, greedy, no-memory, free-form, self-gated and grounded, which is the default; and of the gates
    for a noisy verifier: one-sample, fixed-5 and adaptive."""
    horizon: Count = Field(default=200, le=400)
    """Ticks in an episode."""
    rounds: Count | None = Field(default=None, le=10_000)
    """Rounds of playing and reflecting in each seed. By default 30, or 5 with a model."""
    gate_episodes: Count | None = Field(default=None, le=1024)
    """Episodes that the grounded gate plays with each side of a decision. By default 32, or 2 with a model."""
    test_episodes: Count | None = Field(default=None, le=4096)
    """Episodes that no gate has seen, which score a memory. By default 128, or 8 with a model."""
    audit: Whole | None = None
    """Seeds in which every proposal is also scored on the test episodes. By default 20, or none with a model."""

    @property
    def chosen_arms(self) -> list[str]:
        usual = [arm for arm in get_args(KitchenArm) if arm not in get_args(NoisyArm)]
        return list(dict.fromkeys(self.arms or usual))

    def terms(self, usual: dict[str, int]) -> Terms:
        sizes = {name: size if (own := getattr(self, name)) is None else own for name, size in usual.items()}
        error = self.error if self.is_simulated else None
        return Terms(read_layout(self.layout), self.horizon, self.proposals, error, self.seed, **sizes)


def _plan(settings: OvercookedSettings) -> Plan:
    return plan_calls(settings.terms(WITH_A_MODEL), settings.chosen_arms, settings.seeds)


@job(OvercookedSettings)
@estimated(_plan)
def play_overcooked(settings: OvercookedSettings) -> Overcooked:
    """Play Overcooked: two cooks learn a memory, against the exact optimum. With no model, they are simulated."""
    terms = settings.terms(SIMULATED if settings.is_simulated else WITH_A_MODEL)
    kitchen = solved_kitchen(terms.layout, terms.horizon)
    play, arms = partial(play_season, terms), settings.chosen_arms
    testbed = Testbed(play, Season, arms, get_args(Baseline), SHARD, SEASONS_WORTH_ACTORS, SEASONS_WORTH_RAY)
    settings = settings if settings.is_simulated else settings.with_folder("play overcooked")
    deciding = (
        settings.deciding_roles() | {name: getattr(terms, name) for name in SIMULATED} | {"layout": terms.layout.rows}
    )
    with running("play overcooked", settings, **deciding) as run, resumable(run):
        return finish(run, summarise(run, kitchen, *run_blocking(play_arms(settings, run, testbed))))
