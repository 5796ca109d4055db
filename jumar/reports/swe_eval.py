"""The report of `jumar swe eval`."""

from collections import Counter
from typing import Any

from jumar.reports.blocks import Block, Folded, Heading, Table, Text
from jumar.store.results import some
from jumar.store.runs import StoredRun

LISTED_ERRORS, LISTED_VERDICTS = 10, 2500
COUNTS = ("submitted", "resolved", "unresolved", "empty_patch", "error")
NOTICES = {
    "ungraded_ids": "Not graded, through no fault of the patch. They count as not resolved. A resume retries them",
    "flaky_ids": "Flaky, and counted as not resolved",
    "false_pass_ids": "Passed only by interfering with the tests, and counted as not resolved",
    "unknown_ids": "Not in the data set",
}


def overview(summary: dict[str, Any]) -> list[Block]:
    blocks = scores(summary, "Model")
    for model, changes in summary["baseline"].items():
        fixed, broken = (f"{len(ids)}" + f" ({some(ids)})" * bool(ids) for ids in changes.values())
        blocks.append(Text(f"{model} against the baseline: newly fixed {fixed}, newly broken {broken}."))
    return [*blocks, Text(f"Test runs: {summary['executed']:,} made, {summary['reused']:,} reused.")]


def scores(summary: dict[str, Any], title: str) -> list[Block]:
    rows = [
        [model, tally["score"], *(tally[f"{kind}_instances"] for kind in COUNTS), len(tally["incomplete_ids"])]
        for model, tally in summary["models"].items()
    ]
    columns = [title, "Share of submitted", "Submitted", "Resolved", "Unresolved", "Empty", "Errors", "Absent"]
    blocks: list[Block] = [Table(columns, rows)]
    if pairs := summary["comparisons"]:
        columns = ["new", "old", "verdict", "gain", "items", "wins", "losses"]
        blocks.append(Table([name.title() for name in columns], [[pair[name] for name in columns] for pair in pairs]))
    blocks += [Text(f"{notice}: {some(ids)}.") for key, notice in NOTICES.items() if (ids := summary.get(key))]
    causes: dict[tuple[str, str], list[str]] = {}
    for name, error in summary["errors"].items():
        causes.setdefault((error["outcome"], error["detail"]), []).append(name)
    if causes:
        listed = [[*cause, some(names)] for cause, names in causes.items()][:LISTED_ERRORS]
        blocks.append(Table(["Error", f"Cause ({len(listed)} of {len(causes):,})", "Instances"], listed))
    return blocks


def details(run: StoredRun) -> list[Block]:
    return [*verdicts(run), *machines(run)]


def verdicts(run: StoredRun) -> list[Block]:
    table = run.table("verdicts")
    rows: dict[str, list[list[Any]]] = {}
    for index, model in enumerate(table["model"]):
        named = [table[name][index] for name in ("instance_id", "outcome", "seconds", "detail")]
        rows.setdefault(model, []).append([*named, *(some(table[name][index]) for name in ("failed", "missing"))])
    columns = ["Instance", "Outcome", "Seconds", "Detail", "Failed tests", "Missing tests"]
    blocks: list[Block] = [Heading("Verdicts")]
    for model, own in rows.items():
        shown = sorted(own, key=lambda row: (row[1] == "resolved", row[0]))[:LISTED_VERDICTS]
        blocks.append(Folded(f"{model} ({len(shown):,} of {len(own):,})", [Table(columns, shown)]))
    return blocks


def machines(run: StoredRun) -> list[Block]:
    runs, tests, slots = Counter[str](), dict[str, float](), dict[str, float]()
    for record in run.records("execution"):
        runs[node := record["node"]] += 1
        tests[node] = tests.get(node, 0) + record["test_seconds"]
        slots[node] = slots.get(node, 0) + record["slot_seconds"]
    failures = Counter((record["node"], record["cause"]) for record in run.records("failure"))
    blocks: list[Block] = [Heading("Machines")] if runs or failures else []
    if runs:
        rows = [[node[:12], count, tests[node], slots[node] - tests[node]] for node, count in runs.items()]
        blocks.append(Table(["Node", "Test runs", "Seconds in tests", "Seconds besides, builds included"], rows))
    if failures:
        rows = [[node[:12], count, cause] for (node, cause), count in failures.most_common(LISTED_ERRORS)]
        blocks.append(Table(["Node", "Failed tries", "Cause"], rows))
    return blocks
