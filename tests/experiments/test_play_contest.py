import json
import re
from pathlib import Path

import pytest

import jumar
from jumar.adapters.scripted import ScriptedModel
from jumar.adapters.stand_in import StandInServer
from jumar.engine.contest.game import repaired


@pytest.mark.parametrize(
    ("setting", "mean", "sd", "oracle"),
    [
        ("easy", 113.07, 3.04, 120),
        ("hard", 157.40, 1.14, 160),
        ("many", 170.90, 3.99, 180),
        ("drift", 158.93, 2.22, 170),
    ],
)
def test_baselines_match_the_paper(setting, mean, sd, oracle):
    arms = jumar.play_contest(setting=setting, arms=["epsilon-greedy", "oracle"]).arms
    assert (round(arms["epsilon-greedy"].mean, 2), round(arms["epsilon-greedy"].sd, 2)) == (mean, sd)
    assert arms["oracle"].mean == oracle


@pytest.mark.parametrize(("setting", "ceiling"), [("easy", 117.33), ("hard", 159), ("many", 176.5), ("drift", 162.33)])
def test_agents_who_never_err_reach_the_ceiling_and_no_more(setting, ceiling):
    result = jumar.play_contest(setting=setting, arms=["grounded", "free-form"], error=0, seeds=1)
    assert [round(arm.mean, 2) for arm in result.arms.values()] == [round(result.ceiling, 2)] * 2 == [ceiling] * 2


def test_the_arms_on_drift(cli, tmp_path):
    arms = cli("play", "contest", "--setting", "drift", "--seeds", 12, "--out", "run", "--json").json["arms"]
    means = [arms[name]["mean"] for name in ("grounded", "self-gated", "free-form", "no-memory")]
    assert (
        means == sorted(means, reverse=True) and means[0] > 160 and means[-1] == pytest.approx(arms["uniform"]["mean"])
    )
    assert (arms["grounded"]["switched_in_two"], arms["stale-anchor"]["switched_in_two"]) == (1, 0)
    assert arms["free-form"]["acceptance"]["harmful_accepted"] > 0 == arms["grounded"]["acceptance"]["harmful_accepted"]
    assert "Harmful proposals accepted" in (tmp_path / "run/report.html").read_text()
    assert cli("resume", "run", "--json").json["arms"] == arms


def test_actors_give_the_same_result(ray_cluster):
    settings = {"arms": ["self-gated", "random"], "seeds": 14}
    assert jumar.play_contest(address="local", **settings).arms == jumar.play_contest(**settings).arms


def player(request):
    notes, prompt = (message["content"] for message in (request.messages[0], request.messages[-1]))
    if request.schema:
        caps = {int(worker): int(cap) for worker, cap in re.findall(r"Worker (\d)'s cap is (\d+)", notes)}
        workers = int(re.search(r"team of (\d)", notes)[1])
        return json.dumps({"shares": [int(not caps or caps.get(n) == max(caps.values())) for n in range(workers)]})
    return re.search(r"(\d+) counted", prompt)[1] if "What is your cap" in prompt else "10"


def test_a_model_plays_on_actors_and_a_budget_leaves_no_half_episode(tmp_path, ray_cluster):
    settings = {"model": ScriptedModel(player), "arms": ["grounded", "no-memory"], "seeds": 1, "proposals": 1}
    result = jumar.play_contest(out=tmp_path / "a", **settings)
    assert [round(arm.mean, 2) for arm in result.arms.values()] == [117.33, 80]
    assert "Worker 2's cap is 8." in result.arms["grounded"].memory
    short = jumar.play_contest(out=tmp_path / "b", max_calls=20, actors=False, **settings)
    assert (short.calls, short.unfinished, list(short.arms)) == (20, ["grounded"], ["no-memory"])


@pytest.mark.parametrize("setting", ["easy", "hard", "many", "drift"])
def test_the_recipes_run_on_a_stand_in(cli, setting):
    recipe = Path(__file__).parents[2] / "recipes" / f"srma-contest-{setting}.yaml"
    with StandInServer(player, models=["MiniMax-M2.7"]) as server:
        small = ["--base-url", server.url, "--seeds", 1, "--proposals", 1, "--no-actors", "--no-cache", "--json"]
        result = cli("play", "contest", "--config", recipe, *small).json
    assert (result["setting"], result["calls"], len(result["arms"])) == (setting, len(server.requests), 4)
    assert result["arms"]["grounded"]["mean"] == pytest.approx(result["ceiling"])


@pytest.mark.parametrize(
    ("given", "shares"),
    [
        ([1, -1, 3], (0.25, 0, 0.75)),
        ([float("nan"), 2, float("inf")], (0, 1, 0)),
        ([1, 1], None),
        ([0, 0, 0], None),
        ("x", None),
    ],
)
def test_allocations_are_repaired(given, shares):
    assert repaired(given, 3) == (shares or (1 / 3,) * 3)
