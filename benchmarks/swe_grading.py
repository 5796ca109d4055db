"""Grading the shared SWE-bench instances: the verdicts, the speed, and the table of classic projects.

python -m benchmarks.swe_grading [verdicts] [speed] [classic]
"""

import difflib
import json
import os
import runpy
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jumar
from jumar.engine.swe.projects import CLASSIC, classic_runner
from jumar.store.runs import StoredRun

ROOT = Path(__file__).parents[1]
INSTANCES, PREDICTIONS = (ROOT.parent / f"shared/data/swebench/{name}.jsonl" for name in ("instances", "predictions"))
OFFICIAL_GRACE = 15
"""The seconds that swebench 5.0.2 gives `docker stop`. Its containers' idle command does not end sooner."""


def rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text().split("\n") if line]


def verdicts() -> None:
    valid = jumar.swe_validate(instances=INSTANCES)
    print(f"Of {valid.total_instances}: gold resolves {valid.gold_resolved}, no patch {valid.unpatched_resolved}")
    graded, recorded = jumar.swe_eval(instances=INSTANCES, predictions=PREDICTIONS), rows(PREDICTIONS)
    found = {True: graded.resolved_ids, False: graded.unresolved_ids}
    same = sum(f"{each['model_name_or_path']}/{each['instance_id']}" in found[each["resolved"]] for each in recorded)
    print(f"Recorded verdicts reproduced: {same} of {len(recorded)}", valid.broken or "", graded.errors or "")


def timed(title: str, folder: Path, *arguments: object) -> float:
    """A whole command, start-up included."""
    began = time.perf_counter()
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True, capture_output=True)
    seconds = time.perf_counter() - began
    print(f"{title}: {seconds:.1f} s", flush=True)
    return seconds


def reports(folder: Path) -> dict[Path, dict]:
    return {file.relative_to(folder): json.loads(file.read_bytes()) for file in folder.glob("logs/*/*/*/*/report.json")}


def speed() -> None:
    jumar.swe_eval(instances=INSTANCES, predictions=PREDICTIONS)  # builds the environments and fills the cache
    ours = ["jumar", "swe", "eval", "--instances", INSTANCES, "--predictions", PREDICTIONS]
    theirs = ["benchmarks.swe_official", INSTANCES, PREDICTIONS]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        two = timed("Two workers", folder, *ours, "--no-cache", "--max-workers", 2, "--out", "two")
        one = timed("One worker", folder, *ours, "--no-cache", "--max-workers", 1, "--out", "one")
        official = timed("The official runner, two workers, no containers", folder, *theirs, "run")
        cached = timed("From the cache", folder, *ours, "--out", "cached")
        rewritten = timed("The official runner, from its logs", folder, *theirs, "regrade")
        tests = [record["test_seconds"] for record in StoredRun(folder / "one").records("execution")]
        own, wanted = reports(folder / "two"), reports(folder)
    print(f"Two workers against one: {one / two:.2f}x")
    print(f"Beyond the test scripts: {(one - sum(tests)) / len(tests):.2f} s for each of {len(tests)} distinct patches")
    print(f"Against the official runner: {official / two:.2f}x, and {rewritten / cached:.2f}x in regrading")
    waits = len(wanted) * OFFICIAL_GRACE / 2
    print(f"With its waits for containers to stop, {waits:.0f} s by arithmetic: {(official + waits) / two:.1f}x")
    print(f"Equal report.json files: {sum(own.get(file) == report for file, report in wanted.items())} of {len(own)}")
    for file in (file for file in own if own[file] != wanted.get(file)):
        ours, theirs = (json.dumps(each.get(file), indent=0).splitlines() for each in (own, wanted))
        print(file, *difflib.unified_diff(theirs, ours, "official", "jumar", lineterm=""), sep="\n")


def classic() -> None:
    """Against swebench 4.1.0, the last release to hold its own table."""
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, "swebench==4.1.0"]
        subprocess.run(pip, check=True)
        table = runpy.run_path(f"{folder}/swebench/harness/constants/python.py")["MAP_REPO_VERSION_TO_SPECS_PY"]
    specs = {(repo, version): spec for repo in CLASSIC for version, spec in table[repo].items()}
    different = 0
    for (repo, version), spec in specs.items():
        runner = classic_runner(repo, version)
        ours = runner.command, runner.install, runner.setup
        theirs = spec["test_cmd"], spec.get("install", ""), " ".join(spec.get("eval_commands", ()))
        if list(map(words, ours)) != list(map(words, theirs)):
            different += 1
            print(repo, version, ours, theirs)
    print(f"{len(specs) - different} of {len(specs)} versions of {len(CLASSIC)} projects have the official commands")


def words(command: str) -> list[str]:
    """Whatever the quoting and the grouping of exported variables."""
    found = [word for word in shlex.split(command.replace(";", " ")) if word != "export"]
    return sorted(word for word in found if word[0].isupper()) + [word for word in found if not word[0].isupper()]


if __name__ == "__main__":
    for part in sys.argv[1:] or ["verdicts", "speed", "classic"]:
        {"verdicts": verdicts, "speed": speed, "classic": classic}[part]()
