import numpy as np
import pytest
from scipy import stats

from jumar import AscentSettings
from jumar.engine.world import World
from jumar.kernels.ensemble import Ensemble, Shard
from jumar.kernels.noisy import Noisy
from jumar.store.files import cache_folder
from tests.engine.test_world import live_ascent

RUNS = 20_000


def ended(**parameters):
    process = Noisy(**parameters)
    ensemble = Ensemble(process.kernel(), RUNS, (process.horizon(),), seed=0)
    return ensemble.simulate(Shard(0, RUNS), str(cache_folder("jax"))).moments


@pytest.mark.parametrize("gate", [{"rule": "climb", "certify_share": 0.15}, {"rule": "betting", "max_probes": 64}])
def test_simulated_runs_match_the_live_loop(gate):
    simulated = ended(**gate, budget=600, certify=True)
    ascents = [live_ascent(World(), AscentSettings(**gate, budget=600), seed, held_out=99) for seed in range(300)]
    live = {
        "risk": [ascent.result().released for ascent in ascents],
        "accepted": [sum(step.accepted for step in ascent.steps) for ascent in ascents],
        "proposals": [sum(step.reason != "budget" for step in ascent.steps) for ascent in ascents],
    }
    for name, values in live.items():
        assert simulated[name].mean[0] == pytest.approx(np.mean(values), abs=3.5 * stats.sem(values)), name
    assert 550 < simulated["calls"].most[0] <= 600


def test_the_higher_sum_on_three_items_errs_at_its_exact_rate():
    seen = ended(rule="fixed", max_probes=3, r0=0.5, helpful=0, harm=0, shared=0, budget=1600)
    assert seen["proposals"].least[0] == seen["proposals"].most[0] == 100
    assert seen["false_accepts"].mean[0] == pytest.approx(100 * 22 / 64, abs=0.15)


def test_free_form_follows_its_exact_mean_and_an_exact_verifier_never_errs():
    risk = 0.65
    for _ in range(20):
        risk = (risk * (1 - 0.5 / 2) + risk + 0.3 / 2 * (1 - risk)) / 2
    assert ended(rule="always", budget=200)["risk"].mean[0] == pytest.approx(risk, abs=0.005)
    exact = ended(rule="strict", budget=240)
    assert exact["risk"].mean[0] == pytest.approx(0.65 * (1 - 0.5 / 4) ** 20, abs=0.001)
    assert exact["false_accepts"].most[0] == 0


def test_the_certificate_stops_what_the_climb_lets_through():
    world = {"helpful": 0, "harm": 0.05, "budget": 1000}
    assert ended(**world, certify_share=1e-9)["released_no_better"].most[0] == 0
    seen = ended(**world)
    assert seen["any_false_accept"].mean[0] > 0.9
    assert 0 < seen["released_no_better"].mean[0] < 0.05


def test_a_budget_too_small_for_one_decision_changes_nothing():
    seen = ended(budget=20)
    assert seen["proposals"].most[0] == 0
    assert seen["risk"].mean[0] == pytest.approx(0.65)
