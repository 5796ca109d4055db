"""The report of `jumar swe solve`."""

import json
from typing import Any

from jumar.reports.blocks import Block, Code, Folded, Heading, Table, Text
from jumar.reports.swe_eval import LISTED_ERRORS, machines, scores, verdicts
from jumar.store.results import some
from jumar.store.runs import StoredRun

SHOWN_SOLUTIONS = 500
COSTS = ("calls", "prompt_tokens", "reply_tokens")
ASSURANCE = {
    True: "This patch passes scripts that reproduced the issue.",
    False: "No script that reproduces the issue passes with this patch. Read it with care.",
    None: "This arm does not test its patch.",
}


def overview(summary: dict[str, Any]) -> list[Block]:
    blocks: list[Block] = scores(summary, "Arm") if summary["models"] else []
    if summary["patch"]:
        blocks += [Code(summary["patch"], is_diff=True), Text(ASSURANCE[summary["is_verified"]])]
    elif summary["patch"] == "":
        blocks.append(Text("No patch was kept. The report shows what was tried."))
    if (agreement := summary["agreement"]) and agreement["of"]:
        wrongly = (("passed", agreement["false_accepts"]), ("failed", agreement["false_rejects"]))
        errors = "".join(f" It wrongly {kind} {some(ids)}." for kind, ids in wrongly if ids)
        blocks.append(
            Text(
                f"The gate agreed with the hidden tests on {agreement['agreed']} of {agreement['of']} patches.{errors}"
            )
        )
    rows = [[arm, each["patched"], *(each["cost"][key] for key in COSTS)] for arm, each in summary["arms"].items()]
    blocks.append(Table(["Arm", "Patches", "Calls", "Tokens read", "Tokens written"], rows))
    if unfinished := list(summary["unfinished"].items()):
        blocks.append(Table([f"Unfinished ({len(unfinished):,})", "Why"], unfinished[:LISTED_ERRORS]))
    return blocks


def details(run: StoredRun) -> list[Block]:
    blocks: list[Block] = []
    for arm in run.summary()["arms"]:
        solutions = list(json.loads((run.path / f"solutions.{arm}.json").read_bytes()).items())
        blocks += [Heading(f"Arm: {arm}"), *(Folded(name, _story(each)) for name, each in solutions[:SHOWN_SOLUTIONS])]
    return [*blocks, *(verdicts(run) if run.summary()["models"] else []), *machines(run)]


def _story(solution: dict[str, Any]) -> list[Block]:
    decisions, columns = solution["decisions"], ["round", "worker", "verdict", "risk_before", "risk", "finding", "note"]
    titles = [name.replace("_", " ").capitalize() for name in columns]
    blocks: list[Block] = [Table(titles, [[each[name] for name in columns] for each in decisions])]
    blocks += [Folded(f"Reproduction {name}", [Code(source)]) for name, source in solution["reproductions"].items()]
    blocks += [Text(f"Existing tests: {', '.join(files)}.")] if (files := solution["existing_tests"]) else []
    for each in decisions:
        title = f"Round {each['round']}, worker {each['worker']}: {each['verdict']}"
        blocks.append(Folded(title, [Code(each["patch"], is_diff=True)]))
    return blocks
