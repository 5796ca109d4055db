"""Against a stand-in for the engines' command lines. What the real engines do with those is not tested here."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import jumar
from jumar.adapters.swe import docker, images
from jumar.engine.sandbox import NoConfinement
from tests.swe import toy
from tests.swe.replay import replayer
from tests.swe.toy import FIXED, RIGHT, WRONG, journal, predictions

OFFICIAL = "swebench/sweb.eval.x86_64.toy_1776_calc-1:latest"


class Engine:
    def __init__(self, root):
        self.root = root

    def publish(self, name, place="registry", identity="first"):
        """As in the official images, the fix is in a later commit."""
        folder = self.root / place / name.replace("/", "+")
        if not folder.exists():
            self.base = toy.commit(folder / "testbed", toy.FILES)
            toy.commit(folder / "testbed", {"calc/__init__.py": FIXED})
            toy.git(folder / "testbed", "checkout", "-q", self.base)
        (folder / "id").write_text(identity)

    def calls(self, verb):
        return [words for words in map(json.loads, (self.root / "calls").read_text().splitlines()) if verb in words[:2]]

    def having(self, place):
        return sorted(path.name for path in (self.root / place).glob("*"))


@pytest.fixture
def engine(tmp_path, monkeypatch):
    (root := tmp_path / "engine").mkdir()
    for program in ("docker", "podman", "apptainer"):
        (root / program).write_text(
            f"#!{sys.executable} -I\n" + Path(__file__).with_name("stand_in_engine.py").read_text()
        )
        (root / program).chmod(0o755)
    (root / "activate").write_text(
        f"export PATH={sys.prefix}/bin:$PATH PYTHONPATH=/testbed PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PIP_NO_INDEX=1\n"
    )
    monkeypatch.setenv("PATH", f"{root}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN", str(root))
    monkeypatch.setenv("JUMAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(images, "PULL_WAITS", (0.01,))
    return Engine(root)


def v5(name="calc-1", image="toy/calc:1"):
    script = f"""#!/bin/bash
set -uxo pipefail
source /opt/miniconda3/bin/activate
git apply -v - <<'EOF'
{toy.TEST_PATCH}EOF
: '>>>>> Start Test Output'
pytest -rA tests
: '>>>>> End Test Output'
"""
    return toy.row(name, image=image, eval_script=script, log_parser="parse_log_pytest", eval_type="pass_and_fail")


def test_a_classic_row_runs_in_its_official_image_confined_and_removed(engine, tmp_path):
    engine.publish(OFFICIAL)
    (engine.root / "rate-limited").touch()
    (engine.root / "daemon-down").touch()
    classic = toy.row("toy__calc-1", repo="pallets/flask", base_commit=engine.base, PASS_TO_PASS="[]", test_cmd=None)
    result = jumar.swe_eval(instances=[classic], predictions="gold", out=tmp_path / "run", memory_gb=2, cpus=1)
    assert result.resolved_ids == ["toy__calc-1"]
    assert [words[-1] for words in engine.calls("pull")] == [f"docker.io/{OFFICIAL}"] * 2
    assert "Docker daemon" in journal(tmp_path / "run", "failure")[0]["cause"]
    assert {"--network=none", "--memory=2000000000", "--cpus=1"} <= set(engine.calls("run")[0])
    assert engine.having("containers") == [] and all("--force" in words for words in engine.calls("rm"))


@pytest.mark.parametrize("backend", ["podman", "apptainer"])
def test_a_v5_row_runs_its_own_script(engine, backend):
    engine.publish("mirror.test/toy/calc:1")
    planted = WRONG + toy.diff("tests/test_hidden.py", "def test_half():\n    pass\n")
    given = predictions(right=RIGHT, planted=planted) + predictions("absent", right=RIGHT)
    rows = [v5(), v5("absent", "toy/absent:1")]
    result = jumar.swe_eval(instances=rows, predictions=given, backend=backend, registry="mirror.test")
    assert (result.resolved_ids, result.unresolved_ids) == (["right/calc-1"], ["planted/calc-1"])
    assert "There is no image" in result.errors["right/absent"]["detail"] and result.exit_status == 1


def test_a_rebuilt_image_is_not_answered_from_the_cache_and_a_hang_is_ended(engine):
    quick = toy.row(image="toy/calc:1", test_cmd="echo PASSED t", FAIL_TO_PASS=["t"], PASS_TO_PASS=[])
    executed = []
    for identity in ("first", "first", "second"):
        engine.publish("toy/calc:1", "images", identity)
        executed.append(jumar.swe_eval(instances=[quick], predictions="gold").executed)
    assert executed == [1, 0, 1]
    hung = jumar.swe_eval(instances=[quick | {"test_cmd": "sleep 99"}], predictions="gold", timeout=0.3)
    assert hung.errors["calc-1"]["outcome"] == "timeout" and engine.having("containers") == []


def test_the_disk_budget_stops_prepare_and_removes_only_what_a_run_fetched(engine):
    for number in range(3):
        engine.publish(f"toy/calc:{number}")
    quick = {"test_cmd": "echo PASSED t", "FAIL_TO_PASS": ["t"], "PASS_TO_PASS": []}
    rows = [toy.row(f"calc-{number}", image=f"toy/calc:{number}", **quick) for number in range(3)]
    prepared = jumar.swe_prepare(instances=rows, disk_gb=1, max_workers=1)
    assert [each.status for each in prepared.environments] == ["fetched", "skipped", "skipped"]
    assert jumar.swe_eval(instances=rows, predictions="gold", disk_gb=1).resolved_instances == 3
    assert engine.having("images") == ["toy+calc:0"]


def test_the_sweep_removes_only_a_dead_workers_containers_on_this_machine(engine):
    (dead := subprocess.Popen(["true"])).wait()
    here = f"{docker.HOST_LABEL}={docker._host()}"
    labels = {f"jumar-{dead.pid}-a": here, f"jumar-{os.getpid()}-b": here, f"jumar-{dead.pid}-c": f"{here}.elsewhere"}
    for name, label in labels.items():
        (engine.root / "containers" / name).mkdir(parents=True)
        (engine.root / "containers" / name / "label").write_text(label)
    jumar.swe_prepare(instances=[v5()])
    assert engine.having("containers") == sorted(list(labels)[1:])


def test_neither_an_agent_nor_its_scripts_find_a_later_commit_in_an_image(engine, tmp_path):
    engine.publish("toy/calc:1", "images")
    look = (
        "echo found $(git log --all --oneline | wc -l) $(git cat-file --batch-all-objects --batch | grep -ac ') / len')"
    )
    model = replayer({toy.ISSUE: ({"look.sh": f"{look}; exit 1"}, [look])})
    result = jumar.swe_solve(instances=[v5()], model=model, workers=1, rounds=2, actors=False, out=tmp_path / "run")
    story = json.loads((result.out / "trajectories/gated/calc-1/round-2.worker-1.traj.json").read_text())
    brief, seen = (story["messages"][at]["content"] for at in (1, 3))
    assert "found 1 0" in brief and "found 1 0" in seen


def test_no_engine_is_one_clear_failure(engine, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(NoConfinement, match="podman is not installed"):
        jumar.swe_eval(instances=[v5()], predictions="gold")
