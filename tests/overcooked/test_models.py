"""Cooks played by a scripted model."""

import zlib
from pathlib import Path

import pytest

import jumar
from jumar.adapters.scripted import ScriptedModel
from jumar.adapters.stand_in import StandInServer

RECIPES = sorted((Path(__file__).parents[2] / "recipes").glob("srma-overcooked*.yaml"))
GOOD, BAD = "Work <script>alert(1)</script>.", "Rest."
SMALL = {"seeds": 1, "rounds": 1, "proposals": 1, "gate_episodes": 1, "test_episodes": 1}


def cook(request):
    """It works only when told to. Cook 1 then proposes that note, and cook 2 a note that stops all work."""
    notes, prompt = request.messages[0]["content"], request.messages[-1]["content"]
    if "keep or refuse" in prompt:
        return "keep"
    if "head chef" in prompt:
        return "gatherer, deliverer" if "a comma" in prompt else "Keep the roles."
    if "Change the notes" in prompt:
        return f"ADD: {GOOD if 'You are cook 1' in prompt else BAD}"
    wanted = "fetch an onion" if "the gatherer" in prompt else "fetch a dish"
    return f"I will {wanted}." if GOOD in notes and BAD not in notes and wanted in prompt else "wait"


def test_on_actors_the_gate_keeps_only_the_note_that_helps(tmp_path, ray_cluster):
    result = jumar.play_overcooked(model=ScriptedModel(cook), audit=1, out=tmp_path, **SMALL)
    arms = result.arms
    assert arms["grounded"].mean >= 80 and arms["grounded"].memory == GOOD
    assert [arms[name].mean for name in ("no-memory", "free-form", "self-gated")] == [0, 0, 0]
    assert BAD in arms["free-form"].memory and arms["no-memory"].first_delivery is None
    assert vars(arms["grounded"].acceptance) == {
        "harmful": 1,
        "harmful_accepted": 0,
        "helpful": 1,
        "helpful_accepted": 1,
    }
    assert set(result.usage) == {"orchestrator", "worker", "judge"}
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page


def test_unreadable_replies_are_counted(tmp_path):
    model = ScriptedModel("Hmm.")
    result = jumar.play_overcooked(model=model, arms=["no-memory"], actors=False, out=tmp_path, **SMALL)
    assert result.arms["no-memory"].replies_unread == model.calls == 3


@pytest.mark.parametrize("calls", [1, 12])
def test_a_budget_leaves_no_half_played_seed(calls, tmp_path):
    settings = {"arms": ["grounded"], "max_calls": calls, "actors": False, "out": tmp_path}
    result = jumar.play_overcooked(model=ScriptedModel(cook), **settings, **SMALL)
    assert (result.calls, result.unfinished, result.arms) == (calls, ["grounded"], {})
    assert "The budget ended" in (tmp_path / "report.html").read_text()


def test_an_outage_is_no_low_score_and_the_run_resumes_without_paying_twice(cli):
    sizes = [word for name, size in SMALL.items() for word in (f"--{name.replace('_', '-')}", size)]
    with StandInServer(cook, fault=lambda number: 503 if number >= 12 else None) as server:
        command = ["play", "overcooked", "--model", "stand-in", "--base-url", server.url, "--arm", "grounded", *sizes]
        command += ["--no-actors", "--no-cache", "--worker-retries", 0, "--orchestrator-retries", 0, "--json"]
        stopped = cli(*command, "--out", "run")
        assert stopped.status == 1 and "jumar resume" in stopped.stderr
        server.fault, server.requests = lambda _: None, []
        resumed = cli("resume", "run", "--json").json
        assert len(server.requests) < resumed["calls"]
        assert resumed == cli(*command, "--out", "whole").json


def test_a_dry_run_bounds_the_calls_and_comes_near_them(tmp_path):
    def dabbler(request):
        """Each choice is as good as random, and each note is new."""
        luck = zlib.crc32(repr(request).encode())
        return request.choices[luck % max(len(request.choices) - 1, 1)] if request.choices else f"ADD: note {luck}"

    settings = SMALL | {"arms": ["grounded"], "rounds": 2, "test_episodes": 4, "audit": 1, "actors": False}
    model = ScriptedModel(dabbler)
    estimate = jumar.play_overcooked(model=model, dry_run=True, out=tmp_path / "run", **settings)
    assert model.calls == 0 and not (tmp_path / "run").exists()
    calls = jumar.play_overcooked(model=model, out=tmp_path / "run", **settings).calls
    assert estimate.calls / 5 < calls <= estimate.most_calls


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_runs(recipe, cli):
    assert recipe.read_text().startswith(f"# jumar play overcooked --config recipes/{recipe.name}\n")
    assert cli("play", "overcooked", "--config", recipe, "--dry-run", "--json").json["calls"] > 1000
    sizes = "--seeds", 1, "--rounds", 1, "--proposals", 1, "--test-episodes", 1, "--no-actors", "--no-cache"
    with StandInServer(cook, models=["MiniMax-M2.7"]) as server:
        summary = cli("play", "overcooked", "--config", recipe, "--base-url", server.url, *sizes, "--json").json
    assert not summary["unfinished"] and list(summary["arms"].values())[-1]["mean"] >= 80
