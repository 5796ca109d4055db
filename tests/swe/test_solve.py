import dataclasses
import json
from pathlib import Path

import pytest

import jumar
from examples.swe import make_toy
from jumar.adapters.scripted import ScriptedModel
from jumar.adapters.stand_in import StandInServer
from jumar.engine.model import ModelOutage
from jumar.engine.swe import verifier
from jumar.engine.swe.environments import MachineFailure
from jumar.engine.swe.instances import Issue
from jumar.engine.swe.workspace import Workspace
from tests.swe import toy
from tests.swe.replay import piped, recorded_plays, replacing, replayer
from tests.swe.toy import CARELESS, CHEAT, ISSUE, REPRODUCTION, RIGHT, WRONG, diff

RECIPE = Path(__file__).parents[2] / "recipes" / "srma-swe.yaml"
SCRIPTS = {"mean.py": REPRODUCTION}


@pytest.fixture
def solve(row, tmp_path):
    def call(commands, scripts=SCRIPTS, **settings):
        model = settings.pop("model", None) or replayer({ISSUE: (scripts, commands)})
        defaults = {"instances": [row()], "actors": False, "out": tmp_path / "run", "model": model}
        result = jumar.swe_solve(**defaults | settings)
        arm = next(iter(result.arms))
        return result, json.loads((result.out / f"solutions.{arm}.json").read_text()).get("calc-1")

    return call


def trajectory(result, label, arm="gated"):
    return json.loads((result.out / "trajectories" / arm / "calc-1" / f"{label}.traj.json").read_text())


def test_the_gate_keeps_the_right_recorded_patch_where_free_form_keeps_the_last(real, tmp_path, monkeypatch):
    monkeypatch.setattr(verifier, "SECONDS_FOR_A_PICK", 600)  # however busy the machine is
    instances = [each for each in real[0] if each["instance_id"] == "django__django-17087"]
    model, arms = replayer(recorded_plays(instances, real[1])), ["gated", "free-form", "single"]
    result = jumar.swe_solve(
        instances=instances, model=model, arms=arms, rounds=2, test_files=1, actors=False, out=tmp_path
    )
    assert {arm: own.resolved_instances for arm, own in result.models.items()} == {
        "gated": 1,
        "free-form": 0,
        "single": 0,
    }
    assert (result.agreement.agreed, result.agreement.of) == (1, 1)
    again = jumar.swe_eval(instances=instances, predictions=tmp_path / result.arms["gated"].predictions)
    assert again.resolved_ids == ["django__django-17087"]


def test_only_a_strict_fall_in_risk_keeps_a_patch_and_its_note(solve):
    broken = diff("calc/__init__.py", "def mean(:\n")
    result, solution = solve(map_replacing(WRONG, CARELESS, broken, CARELESS + CHEAT, RIGHT, WRONG))
    assert [(each["verdict"], each["risk"]) for each in solution["decisions"]] == [
        ("rejected", 0.6),
        ("accepted", 0.08),  # it breaks an existing test, which is weighed and does not veto
        ("rejected", 1),
        ("rejected", 0.08),  # its conftest.py would hide that test's failure, and is left out
        ("accepted", 0),
        ("rejected", 0.6),
    ]
    assert (result.resolved_ids, solution["existing_tests"]) == (["calc-1"], ["tests/test_calc.py"])
    last = trajectory(result, "round-3.worker-1")
    brief = last["messages"][1]["content"]
    assert [stint for stint in range(4) if f"note of stint {stint}" in brief] == [1]
    assert "test_double" in brief and "Try the first way." in brief
    assert last["info"]["config"]["agent_type"] == "minisweagent.agents.default.DefaultAgent"
    assert result.arms["gated"].cost.calls == sum(usage.calls for usage in result.cost.values()) == 2 + 3 * 5


def map_replacing(*patches):
    return [replacing(patch) for patch in patches]


def test_a_slow_test_file_is_passed_over(solve, monkeypatch):
    monkeypatch.setattr(verifier, "SECONDS_FOR_A_PICK", 0.001)
    result, solution = solve(map_replacing(RIGHT), workers=1)
    assert (result.resolved_ids, solution["existing_tests"]) == (["calc-1"], [])


def test_work_on_different_files_is_combined(solve):
    scripts = SCRIPTS | {"shout.py": "from calc.text import shout\nassert shout('a') == 'A'\n"}
    other = diff("calc/text.py", "def shout(text):\n    return text.upper()\n")
    _, solution = solve(map_replacing(RIGHT, other), scripts, tool_calls=False)
    assert [each["risk"] for each in solution["decisions"]] == [0.3, 0, 0.3]
    assert "upper" in solution["patch"] and "/ len" in solution["patch"]


def test_scripts_that_prove_nothing_are_refused_and_the_patch_is_marked_unverified(solve):
    scripts = {"passes.py": "pass", "typo.py": "import clac", "slip.py": "maen([1])", "garbled.py": "assert ("}
    result, solution = solve(map_replacing(RIGHT), scripts)
    assert (solution["reproductions"], solution["is_verified"]) == ({}, False)
    assert result.agreement.false_rejects == ["calc-1"]
    second = trajectory(result, "tester-2")["messages"][1]["content"]
    assert all(name in second for name in scripts)


def test_the_solver_can_see_nothing_hidden(solve, row, repository, tmp_path, monkeypatch):
    assert [field.name for field in dataclasses.fields(Issue)] == ["id", "repo", "statement", "environment"]
    monkeypatch.setenv("OPENAI_API_KEY", "a-secret-key")
    instances = toy.save(tmp_path / "rows.jsonl", [row()])
    jumar.swe_eval(instances=instances, predictions="gold", cache=False, max_workers=1)  # leaves a used copy behind
    look = f"""ls {instances} {repository} /tmp /testbed/tests; env; git log --all --oneline; git status --short
grep -rl 'test_hal[f]' /testbed /tmp; base=$(python -c 'import sys; print(sys.base_prefix)')
echo packages: $(ls $base/lib/python*/site-packages /usr/lib/python3/dist-packages 2>/dev/null | grep -v :)."""
    result, _ = solve([look], instances=instances, arms=["single"], max_workers=1)
    messages = trajectory(result, "round-1.worker-1", "single")["messages"]
    seen = messages[3]["content"]
    assert seen.count("No such file") == 2 and "test_calc.py" in seen and "packages: ." in seen
    assert not any(word in json.dumps(messages) for word in ("test_hidden", "test_half", "eval.sh", "a-secret-key"))


def test_an_outage_scores_nothing_and_the_run_continues_without_paying_twice(solve, tmp_path):
    working = replayer({ISSUE: (SCRIPTS, ["date +%N; " + replacing(RIGHT)])})

    async def failing(request):
        if request.schema:
            raise ModelOutage("The server is down.")
        return await working.complete(request)

    down, _ = solve([], model=ScriptedModel(failing), workers=2)
    assert (down.unfinished, down.models, down.exit_status) == ({"calc-1": "The server is down."}, {}, 1)
    for _ in range(2):
        result, _ = solve([], model=working)
        assert (result.resolved_ids, result.exit_status, working.calls) == (["calc-1"], 0, 7)


def test_a_spent_budget_keeps_the_best_so_far(solve):
    result, solution = solve(map_replacing(CARELESS), max_calls=8)
    assert (result.unfinished, solution["risk"]) == ({"calc-1": "The budget is spent."}, 0.08)
    assert (result.arms["gated"].patched, result.models) == (1, {})


def test_an_agent_at_its_limits_still_yields_its_patch(solve):
    result, _ = solve([replacing(RIGHT) + "; sleep 99"], arms=["single"], steps=1, command_timeout=1.5)
    assert result.resolved_ids == ["calc-1"]
    story = trajectory(result, "round-1.worker-1", "single")
    assert story["info"]["exit_status"] == "LimitsExceeded" and "limit on time" in story["messages"][3]["content"]


def test_no_token_is_spent_on_a_project_that_does_not_import(tmp_path):
    toy.commit(tmp_path / "project", {"calc/__init__.py": "import absent_dependency\n"})
    model = ScriptedModel("unused")
    result = jumar.swe_solve(repo=tmp_path / "project", issue=ISSUE, model=model, actors=False, out=tmp_path / "run")
    assert "absent_dependency" in result.unfinished["issue"] and (model.calls, result.exit_status) == (0, 1)


def test_a_machine_that_fails_the_gate_leaves_one_issue_unfinished(solve, row, monkeypatch):
    def apply(workspace, patch, real=Workspace.apply):
        if "doomed" in patch:
            raise MachineFailure("The disk is full.")
        return real(workspace, patch)

    monkeypatch.setattr(Workspace, "apply", apply)
    model = replayer({"Doomed.": (SCRIPTS, ["touch doomed"]), ISSUE: (SCRIPTS, [replacing(RIGHT)])})
    rows = [row("doomed", problem_statement="Doomed."), row()]
    result, _ = solve([], model=model, instances=rows, workers=1, test_files=0)
    assert result.unfinished == {"doomed": "The disk is full."}
    assert result.submitted_ids == result.resolved_ids == ["calc-1"]


def test_a_packaged_project_has_its_metadata_and_any_encoding_survives(tmp_path):
    project = """
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[project]
name = "calc"
version = "7"
description = ""
optional-dependencies.test = ["six"]
"""
    source = f"import importlib.metadata, six\nassert importlib.metadata.version('calc') == '7'\n{toy.BUGGY}"
    toy.commit(repo := tmp_path / "project", {"pyproject.toml": project, "src/calc/__init__.py": source})
    edit = r"sed -i 's,//,/,' src/calc/__init__.py; printf 'caf\351\n' > src/calc/menu.txt"
    model = replayer({ISSUE: ({"mean.sh": f"{piped(REPRODUCTION)} | python -I"}, [edit])})  # with no PYTHONPATH
    result = jumar.swe_solve(repo=repo, issue=ISSUE, model=model, workers=1, actors=False, out=tmp_path / "run")
    assert result.is_verified, result.unfinished
    toy.git(repo, "apply", tmp_path / "run/gated.diff")
    assert (repo / "src/calc/menu.txt").read_bytes() == b"caf\xe9\n"
    assert toy.git(repo, "status", "--short") == " M src/calc/__init__.py\n?? src/calc/menu.txt\n"


def test_the_papers_recipe_runs_and_its_dry_run_bounds_the_calls(cli, tmp_path):
    make_toy.make(tmp_path / "toy", 1, 0)
    command = RECIPE.read_text().partition("\n")[0].replace("recipes/", f"{RECIPE.parent}/").split()[2:]
    command += ["--instances", "toy", "--steps", 2, "--test-files", 0, "--json"]
    plan = cli(*command, "--dry-run").json
    assert not (tmp_path / "jumar-runs").exists()
    model = replayer({"mean": (SCRIPTS, map_replacing(make_toy.RIGHT, make_toy.WRONG))})
    with StandInServer(model.complete, models=["moonshotai/Kimi-K2.5"]) as server:
        result = cli(*command, "--base-url", server.url, "--no-actors", "--no-cache").json
    assert (result["resolved_ids"], result["unresolved_ids"]) == (
        ["gated/calc-1", "single/calc-1"],
        ["free-form/calc-1"],
    )
    assert sum(each["calls"] for each in result["cost"].values()) == model.calls
    one_round = 1 + 2 * 2  # the plan takes the gated arm to need a second, and allows a third and another tester
    assert (plan["calls"], plan["most_calls"]) == (model.calls + one_round, model.calls + 2 * one_round + 2)


def test_a_users_repository_through_a_server_and_ray(cli, repository, tmp_path, ray_cluster):
    def state():
        return {path: path.stat().st_mtime_ns for path in repository.rglob("*")}

    before = state()
    vandal = f"rm -rf .git; {piped('oops')} > calc/__init__.py; kill -9 $$"
    with StandInServer(replayer({ISSUE: (SCRIPTS, [vandal, replacing(RIGHT)])}).complete) as server:
        model = ["--model", "stand-in", "--base-url", server.url, "--no-cache"]
        result = cli(
            "swe", "solve", "--repo", repository, "--issue", ISSUE, "--test-command", "pytest", *model, "--out", "run"
        )
    assert result.status == 0 and "passes scripts that reproduced" in result.stdout, result.stderr
    assert state() == before
    toy.git(repository, "apply", "--check", tmp_path / "run/gated.diff")
    assert "+    return sum(values) / len(values)" in (tmp_path / "run/gated.diff").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [([], "either --instances"), (["--repo", "."], "--issue"), (["--repo", ".", "--issue", "x"], "git repository")],
)
def test_a_wrong_command_is_explained(cli, flags, cause):
    result = cli("swe", "solve", "--model", "m", *flags)
    assert result.status == 2 and cause in result.stderr
