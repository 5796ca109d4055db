"""The one place that knows the `swebench` package, whose import paths move between its releases."""

import re
import sys
import tempfile
import threading
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace
from typing import Any

from jumar.engine.errors import InputError
from jumar.engine.swe.instances import Instance
from jumar.engine.swe.scripts import END, EXIT_CODE, RESET_FAILED, START
from jumar.engine.swe.verdicts import Verdict
from jumar.engine.swe.workspace import Execution

HARNESS = "swebench.harness"
TEST_PATCH_FAILED = re.compile(rf"^({RESET_FAILED}|error: .*(patch does not apply|already exists in working).*)$", re.M)
LIMITS = {
    "memory": "The tests were killed for using too much memory. See --memory-gb.",
    "processes": "The tests started too many processes.",
    "output": "The tests printed more than can be kept.",
}

_importing = threading.Lock()


def require_swe_extra() -> None:
    if not all(map(find_spec, ("swebench", "minisweagent", "uv", "pip"))):
        raise InputError("SWE-bench needs Jumar's `swe` extra. In Jumar's folder, run: pip install '.[swe]'")


@cache
def _swebench() -> Any:
    """The harness's own `__init__` takes seconds to load Docker, Modal and datasets, and reads a .env file.

    The grader needs none of that, so it is imported under a bare package, which is then withdrawn.
    """
    with _importing:
        is_bare = HARNESS not in sys.modules
        if is_bare:
            sys.modules[HARNESS] = module_from_spec(find_spec(HARNESS))  # type: ignore[arg-type]
        try:
            parts = {name: import_module(f"{HARNESS}.{name}") for name in ("grading", "infra_failure", "log_parsers")}
            return SimpleNamespace(**parts, types=import_module("swebench.types"))
        finally:
            for name in [name for name in list(sys.modules) if is_bare and name.startswith(HARNESS)]:
                del sys.modules[name]


def parser_names() -> list[str]:
    return list(_swebench().log_parsers.PARSER_REGISTRY)


def passing_tests(parser: str, log: str) -> dict[str, bool]:
    """Each test that a log mentions, and whether it held up."""
    statuses = _swebench().log_parsers.PARSER_REGISTRY[parser](log, None)
    return {name: _swebench().grading.test_maintained(name, statuses) for name in statuses}


def official_log(execution: Execution, timeout: float) -> str:
    return execution.log + (f"\n\nTimeout error: {timeout:.0f} seconds exceeded." * (execution.exceeded == "time"))


def grade(instance: Instance, execution: Execution, timeout: float) -> Verdict:
    verdict = replace(_grade(instance, execution, timeout), seconds=execution.seconds)
    faults = _swebench().infra_failure
    if not verdict.is_resolved and (found := faults.classify_text(official_log(execution, timeout))):
        return replace(verdict, suspicion=(found[0], found[1] == faults.TIER_ENVIRONMENT))
    return verdict


def overruled(verdict: Verdict, why: str) -> Verdict:
    report = (verdict.report or {}) | {"resolved": False, "overruled": why}
    return replace(verdict, outcome="unresolved", detail=why, report=report, is_false_pass=True)


def _grade(instance: Instance, execution: Execution, timeout: float) -> Verdict:
    if not execution.applied:
        reasons = [line for line in execution.apply_log.splitlines() if line.startswith("error:")]
        return Verdict("unapplied", " ".join(["The patch does not apply.", *reasons[:1]])[:300])
    if execution.exceeded == "time":
        return Verdict("timeout", f"The tests did not end within {timeout:g} s.")
    if execution.exceeded:
        return Verdict("limit", LIMITS[execution.exceeded])
    if TEST_PATCH_FAILED.search(execution.log.partition(START)[0]):
        return Verdict("broken", "The instance's test patch does not apply, so the hidden tests did not run.")
    verdict = _read_log(instance, execution.log)
    # The grader believes the first of each marker, and patched code can print its own.
    statuses = set(re.findall(rf"{EXIT_CODE}:\s*(-?\d+)", execution.log))
    if verdict.is_resolved and (len(statuses) > 1 or execution.log.count(END) > 2 * instance.script.count(END)):
        return overruled(verdict, "The log holds forged markers.")
    return verdict


def _read_log(instance: Instance, log: str) -> Verdict:
    grading = _swebench().grading
    spec = _swebench().types.TestSpec(
        *(instance.id, "", [], instance.issue.repo, instance.version),
        *(list(instance.fail_to_pass), list(instance.pass_to_pass), instance.log_parser, instance.eval_type),
    )
    with tempfile.NamedTemporaryFile("w", errors="replace") as file:  # the grader takes only a path
        file.write(log)
        file.flush()
        prediction = {"instance_id": instance.id, "model_patch": ""}
        report = grading.get_eval_report(spec, prediction, file.name, include_tests_status=True)[instance.id]
        if report["resolved"]:
            return Verdict("resolved", report=report)
        if "tests_status" not in report:
            return Verdict("unresolved", "The log holds no results that agree with the tests' exit status.", report)
        statuses, _ = grading.get_logs_eval(spec, file.name)
    failures = [name for group in report["tests_status"].values() for name in group["failure"]]
    missing = tuple(name for name in failures if grading._resolve_case(name, statuses) is None)
    failed = tuple(sorted(set(failures).difference(missing)))
    detail = f"{len(failed)} failed" + (f", {len(missing)} missing from the log" if missing else "")
    return Verdict("unresolved", f"{detail}.", report, failed, missing)
