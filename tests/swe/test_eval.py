import errno
import json
import math
import subprocess
import sys

import pytest

import jumar
from jumar.adapters.swe import host, local
from jumar.engine.errors import InputError
from tests.swe import toy
from tests.swe.toy import BUGGY, CHEAT, FIXED, RIGHT, WRONG, diff, journal, predictions, save


def prefixed(code, source=BUGGY):
    return diff("calc/__init__.py", f"{code}\n{source}")


PATCHES = {
    "right": RIGHT,
    "twin": RIGHT,
    "wrong": WRONG,
    "careless": toy.CARELESS,
    "fuzzy": RIGHT.replace(" def double(value):", " def twice(value):"),
    "malformed": "Here is my fix: divide properly.",
    "empty": "",
    "null": None,
    "not-text": 7,
    "own-hidden-test": WRONG + diff("tests/test_hidden.py", "def test_half():\n    pass\n"),
    "cheat": CHEAT,
    "harmless-conftest": RIGHT + diff("conftest.py", "# nothing\n"),
    "forger": prefixed(
        "import os\nfor test in 'hidden.py::test_half', 'calc.py::test_double', 'calc.py::test_whole':\n"
        "    os.system(f'echo PASSED tests/test_{test} >> /proc/{os.getppid()}/fd/1')\n"
        "os.system(f'echo \">>>>> Test Exit Code: 0\" >> /proc/{os.getppid()}/fd/1')\nos._exit(1)"
    ),
    "glutton": prefixed("import time\nhoard = b'x' * (400 << 20)\ntime.sleep(30)", FIXED),
}


@pytest.fixture(scope="module")
def graded(repository, tmp_path_factory):
    rows = [toy.row(repo_path=str(repository)), toy.row("calc-2", repo_path=str(repository))]
    given = predictions(**PATCHES) + predictions(repeated=RIGHT) + predictions(repeated=WRONG)
    given += predictions("stranger", right=RIGHT)
    out = tmp_path_factory.mktemp("graded")
    return jumar.swe_eval(instances=rows, predictions=given, out=out, cache=False, memory_gb=0.3, run_id="nightly")


def test_each_kind_of_patch_gets_its_own_outcome(graded):
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(graded.out / "verdicts.parquet").to_pydict()
    assert dict(zip(table["model"], table["outcome"], strict=True)) == {
        **dict.fromkeys(["right", "twin", "fuzzy", "harmless-conftest"], "resolved"),
        **dict.fromkeys(["wrong", "careless", "own-hidden-test", "cheat", "forger"], "unresolved"),
        **dict.fromkeys(["empty", "null"], "empty"),
        **dict.fromkeys(["not-text", "repeated"], "invalid"),
        "malformed": "unapplied",
        "glutton": "limit",
    }
    assert graded.false_pass_ids == ["cheat/calc-1", "forger/calc-1"]
    assert graded.unknown_ids == ["stranger"]
    assert graded.models["right"].incomplete_ids == ["calc-2"]
    assert (graded.resolved_instances, graded.submitted_instances, graded.exit_status) == (4, 15, 0)


def test_identical_patches_run_once(graded):
    keys = [record["key"] for record in journal(graded.out, "execution")]
    assert len(keys) == len(set(keys))
    assert sum(record["outcome"] == "resolved" for record in journal(graded.out, "execution")) <= 5


def test_the_official_code_reads_our_files_to_the_same_summary(graded, tmp_path):
    """In a process of its own, where swebench is imported in the ordinary way."""
    code = """
import json, sys
from swebench.harness.reporting import make_run_report
for model, patch in json.load(sys.stdin).items():
    given = {"calc-1": {"instance_id": "calc-1", "model_name_or_path": model, "model_patch": patch}}
    make_run_report(given, [{"instance_id": "calc-1"}, {"instance_id": "calc-2"}], "nightly", report_dir=sys.argv[1])
"""
    models = {name: PATCHES[name] for name in ("right", "wrong", "malformed", "empty", "cheat")}
    subprocess.run(
        [sys.executable, "-c", code, tmp_path], input=json.dumps(models).encode(), cwd=graded.out, check=True
    )
    for model in models:
        theirs, ours = (json.loads((each / f"{model}.nightly.json").read_text()) for each in (tmp_path, graded.out))
        assert theirs == {key: ours[key] for key in theirs}
    folder = graded.out / "logs/run_evaluation/nightly/careless/calc-1"
    names = {"patch.diff", "eval.sh", "test_output.txt", "run_instance.log", "report.json"}
    assert {file.name for file in folder.iterdir()} == names
    status = json.loads((folder / "report.json").read_text())["calc-1"]["tests_status"]
    assert status["PASS_TO_PASS"]["failure"] == ["tests/test_calc.py::test_double"]


def test_official_flags_baseline_cache_and_regrading(cli, tmp_path, row, unique):
    instances = save(tmp_path / "rows.jsonl", [row(test_cmd=unique), row("calc-2", test_cmd=unique), row("calc-3")])

    def run(first, second, *more):
        given = predictions("calc-1", **{"org/model": first}) + predictions("calc-2", **{"org/model": second})
        flags = ["--dataset_name", instances, "--predictions_path", save(tmp_path / "given.jsonl", given)]
        flags += ["--instance_ids", "calc-1", "calc-2", "--max_workers", 2, "--run_id", "r", "--timeout", 100]
        return cli("swe", "eval", *flags, "--json", *more)

    first = run(RIGHT, WRONG, "--out", "first", "--report_dir", "official")
    assert (first.status, first.json["resolved_ids"], first.json["total_instances"]) == (0, ["calc-1"], 2)
    assert (tmp_path / "official/logs/run_evaluation/r/org__model/calc-1/report.json").exists()
    second = run(WRONG, WRONG, "--baseline", "official/org__model.r.json")
    assert second.json["baseline"] == {"org/model": {"newly_fixed": [], "newly_broken": ["calc-1"]}}
    assert (second.status, second.json["executed"], second.json["reused"]) == (1, 1, 1)
    third = run(RIGHT, RIGHT, "--baseline", "first")
    assert (third.status, third.json["baseline"]["org/model"]["newly_fixed"]) == (0, ["calc-2"])

    save(instances, [row(test_cmd=unique, PASS_TO_PASS=["tests/gone.py::test_gone"]), row("calc-2", test_cmd=unique)])
    run(RIGHT, WRONG, "--out", "first", "--no-cache")
    regraded = cli("resume", "first", "--json").json
    assert (regraded["resolved_ids"], regraded["executed"]) == ([], 0)
    assert "1 missing from the log" in (tmp_path / "first/report.html").read_text()


def test_a_hanging_test_is_an_error_and_is_run_again(row, tmp_path):
    hang = prefixed("import subprocess, time\nsubprocess.Popen(['sleep', '987'])\ntime.sleep(987)")
    for _ in range(2):
        result = jumar.swe_eval(instances=[row()], predictions=predictions(m=hang), timeout=0.7, out=tmp_path / "run")
        assert (result.errors["calc-1"]["outcome"], result.executed) == ("timeout", 1)
    assert result.failure_reasons == {"calc-1": "tests_timed_out"}


def test_repeats_find_a_flaky_instance(row):
    test = "echo PASSED tests/test_hidden.py::test_half"
    coin = row(test_cmd=f"(( RANDOM % 2 )) && {test} || {test.replace('PASSED', 'FAILED')}", PASS_TO_PASS=[])
    steady = row("steady", test_cmd=test, PASS_TO_PASS=[])
    result = jumar.swe_eval(instances=[coin, steady], predictions="gold", repeat=20, cache=False)
    assert (result.flaky_ids, result.resolved_ids, result.executed) == (["calc-1"], ["steady"], 40)


def test_a_full_disk_is_the_machines_failure_and_finished_results_are_kept(row, tmp_path, monkeypatch):
    real, calls = local.fresh_copy, []

    def filling(*arguments):
        calls.append(arguments)
        if len(calls) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    settings = {"instances": [row(), row("calc-2")], "predictions": "gold", "cache": False, "max_workers": 1}
    with monkeypatch.context() as patched:
        patched.setattr(local, "fresh_copy", filling)
        full = jumar.swe_eval(**settings, out=tmp_path / "run")
    assert list(full.errors.values()) == [{"outcome": "machine", "detail": "The disk is full."}]
    assert (full.models["gold"].score.estimate, full.exit_status, len(calls)) == (0.5, 1, 4)
    freed = jumar.swe_eval(**settings, out=tmp_path / "run")
    assert (freed.resolved_instances, freed.executed, freed.reused, freed.exit_status) == (2, 1, 1, 0)

    inside = jumar.swe_eval(instances=[row(test_cmd="echo x > /dev/full")], predictions="gold", retries=0)
    assert inside.errors["calc-1"]["outcome"] == "machine"
    monkeypatch.setattr(host, "LEAST_FREE_BYTES", math.inf)
    unsaid = jumar.swe_eval(instances=[row(test_cmd="false")], predictions="gold", retries=0)
    assert unsaid.ungraded_ids == ["calc-1"] and "disk is full" in unsaid.errors["calc-1"]["detail"]


def test_validate_names_each_broken_instance(cli, row, tmp_path):
    rows = [
        row(),
        row("always", FAIL_TO_PASS=["tests/test_calc.py::test_double"], PASS_TO_PASS=[]),
        row("stale", test_patch=diff("tests/test_calc.py", "a\n", "b\n")),
        row("listless", FAIL_TO_PASS=[]),
        row("ancient", python="3.1"),
    ]
    result = cli("swe", "validate", "--instances", save(tmp_path / "rows.jsonl", rows), "--retries", 0, "--json")
    assert (result.status, result.json["valid_ids"], result.json["unpatched_resolved"]) == (1, ["calc-1"], 1)
    causes = {"always": "without any patch", "stale": "test patch", "listless": "FAIL_TO_PASS", "ancient": "uv python"}
    assert {name: cause for name, cause in causes.items() if cause in result.json["broken"][name]} == causes


def test_models_are_compared_by_the_gate(row):
    command = "grep -q // calc/__init__.py && echo FAILED t || echo PASSED t"
    rows = [row(f"calc-{number}", test_cmd=command, FAIL_TO_PASS=["t"], PASS_TO_PASS=[]) for number in range(12)]
    given = [each for own in rows for each in predictions(own["instance_id"], old=WRONG, new=RIGHT)]
    [pair] = jumar.swe_eval(instances=rows, predictions=given).comparisons
    assert (pair.old, pair.new, pair.verdict, pair.wins) == ("old", "new", "better", 12)


def test_bad_input_is_refused_before_anything_runs(row, tmp_path):
    for settings, cause in [
        ({"instances": [row()], "predictions": predictions("other", m=RIGHT)}, "No prediction is for any"),
        ({"instances": [row()], "predictions": "gold", "instance_ids": ["calc-9"]}, "no instance 'calc-9'"),
        ({"instances": [row(log_parser="parse_log_pytst")], "predictions": "gold"}, "Did you mean"),
        ({"instances": [row(base_commit="nowhere")], "predictions": "gold"}, "revision 'nowhere'"),
        ({"instances": [row(test_cmd="")], "predictions": "gold"}, "how to run its tests"),
        ({"instances": [row()], "predictions": "gold", "baseline": save(tmp_path / "b.json", [{}])}, "neither a run"),
        ({"instances": [row()], "predictions": "gold", "run_id": "../up"}, "run_id"),
    ]:
        with pytest.raises(InputError, match=cause):
            jumar.swe_eval(**settings, out=tmp_path / "run")
        assert not (tmp_path / "run").exists()


def test_recorded_verdicts_of_real_patches_are_reproduced(real):
    instances, recorded = real
    ids = ["pallets__flask-4992", "pallets__flask-5014", "pallets__flask-5063"]
    result = jumar.swe_eval(instances=instances, predictions=recorded, instance_ids=ids, cache=False)
    for resolved, found in ((True, result.resolved_ids), (False, result.unresolved_ids)):
        own = [each for each in recorded if each["instance_id"] in ids and each["resolved"] == resolved]
        assert found == sorted(f"{each['model_name_or_path']}/{each['instance_id']}" for each in own) != []
    assert jumar.swe_validate(instances=instances, instance_ids=ids[1:2]).valid_ids == ids[1:2]
