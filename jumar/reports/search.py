"""The report of `jumar search`."""

import difflib
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from jumar.reports.blocks import Block, Code, Folded, Heading, Plot, Table, Text
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Json = dict[str, Any]
OUTCOMES = ("wrong", "unparsable", "truncated", "crashed")
LISTED_MISSES = 5


def overview(summary: Json) -> list[Block]:
    names = {row["id"]: row["name"] for row in reversed(summary["archive"])}
    seed, winner, vote = names[summary["best_seed"]], names[summary["winner"]], summary["equal_cost"]
    compared = [(f"Best seed: {seed}", summary["before"], None)]
    if summary["winner"] != summary["best_seed"]:
        compared = [(f"Winner: {winner}", summary["after"], None), (*compared[0][:2], summary["gain"])]
    if vote:
        compared.append((f"Self-consistency of {vote['samples']}", vote, summary["gain_over_equal_cost"]))
    rows = [[name, got, gain, got["calls"], round(got["tokens"])] for name, got, gain in compared if got]
    designed = [row for row in summary["archive"] if row["generation"]]
    raced = [row for row in designed if not row["fault"]]
    promoted = sum(row["decision"]["verdict"] == "accepted" for row in raced)
    tokens = sum(role["prompt_tokens"] + role["reply_tokens"] for role in summary["usage"].values())
    return [
        Text(_headline(summary, winner, seed)),
        *([Table(["On the test split", "Score", "Winner's gain over it", "Calls", "Tokens"], rows)] if rows else []),
        Text(summary["guarantee"]),
        Text(
            f"The meta-agent wrote {len(designed)} agents, repairs included: {len(raced)} were fit to race and "
            f"{promoted} took the lead. The search stopped because {summary['stopped']}. The run cost "
            f"{summary['calls']:,} calls and {tokens:,} tokens. The result is agent.py in the run folder."
        ),
        *map(Text, summary["warnings"]),
    ]


def details(run: StoredRun) -> list[Block]:
    summary = run.summary()
    rows, code = summary["archive"], {record["id"]: record["code"] for record in run.records("agent")}
    first = {row["id"]: row for row in reversed(rows)}
    missed = misses(run)
    blocks: list[Block] = [Heading("The search")]
    if any(row["gate"] for row in rows):
        blocks += [
            Plot(lambda axes: _draw_progress(axes, rows, summary["winner"]), "Progress, with a line from each parent."),
            Plot(lambda axes: _draw_frontier(axes, summary, first), "Score against cost, on the gate split."),
            Text("Agents met different gate questions, and the leaders were chosen on them. Trust the test scores."),
        ]
    if stages := summary["play_off"]:
        field = [[stage["questions"], [first[name]["number"] for name in stage["agents"]]] for stage in stages]
        blocks += [Heading("The play-off"), Table(["Gate questions", "Agents, best first"], field)]
    table = [
        [
            *(row["number"], row["id"], row["name"], _origin(row, first), row["gate"]),
            *((row["gate"]["questions"], round(row["gate"]["tokens"])) if row["gate"] else (None, None)),
            "not raced" if row["fault"] else row["decision"]["verdict"] if row["decision"] else "first leader",
        ]
        for row in rows
    ]
    blocks += [
        Heading("The archive"),
        Table(["Number", "Id", "Name", "Origin", "Gate score", "Questions", "Tokens", "Race"], table),
    ]
    for row in rows:
        inside: list[Block] = [Text(row["thought"]), Code(code[row["id"]])]
        if row["fault"]:
            inside += [Text("Why it was not raced:"), Code(row["fault"])]
        if row["parent"]:
            change = difflib.unified_diff(code[row["parent"]].splitlines(), code[row["id"]].splitlines(), lineterm="")
            inside.append(Folded("Changes from its parent", [Code("\n".join(list(change)[2:]), is_diff=True)]))
        blocks.append(Folded(f"{row['number']}. {row['name']}", inside + missed.get(row["id"], [])))
    usage = [[role, *used.values()] for role, used in summary["usage"].items()]
    return [
        *blocks,
        Heading("Cost"),
        Table(["Role", "Calls", "From the cache", "Tokens read", "Tokens written"], usage),
    ]


def misses(run: StoredRun) -> dict[str, list[Block]]:
    """For each agent, a table of a few questions that it missed, with what the model really wrote."""
    rows: dict[str, list[list[str]]] = defaultdict(list)
    for result in run.records("result"):
        if result["outcome"] != "right" and len(rows[result["agent"]]) < LISTED_MISSES:
            said = result.get("error") or result.get("last_reply", "")
            rows[result["agent"]].append([result["question"], result["outcome"], result.get("answer", ""), said])
    return {agent: [Table(["Question", "Outcome", "Answer", "Error or last reply"], rows[agent])] for agent in rows}


def draw_standings(axes: "Axes", standings: Mapping[int, Json], label: str) -> None:
    tokens, scores, lows, highs = (
        [got[key] for got in standings.values()] for key in ("tokens", "score", "low", "high")
    )
    axes.vlines(tokens, lows, highs, color="C0", alpha=0.25)
    axes.plot(tokens, scores, "o", color="C0", markersize=4, label=label)
    for number, point in zip(standings, zip(tokens, scores, strict=True), strict=True):
        axes.annotate(str(number), point, xytext=(4, 2), textcoords="offset points", fontsize=7)
    axes.set(xlabel="tokens a question", ylabel="score")


def _headline(summary: Json, winner: str, seed: str) -> str:
    if summary["certified"]:
        return f"Found a better agent: {winner} ({summary['winner']})."
    if summary["winner"] == summary["best_seed"]:
        return f"Nothing beat the best seed, so the result is {seed} ({summary['best_seed']})."
    return (
        f"No gain is claimed. {winner} ({summary['winner']}) led on the gate split, but the test split did not prove "
        f"it better, so the result is the best seed, {seed} ({summary['best_seed']})."
    )


def _origin(row: Json, first: Mapping[str, Json]) -> str:
    if not row["parent"]:
        return "new" if row["generation"] else "seed"
    return f"{'repair of' if row['repairs'] else 'from'} {first[row['parent']]['number']}"


def _draw_progress(axes: "Axes", rows: list[Json], winner: str) -> None:
    points = {row["id"]: (row["number"], row["gate"]["score"]) for row in reversed(rows) if row["gate"]}
    for row in rows:
        if row["id"] in points and row["parent"] in points:
            axes.plot(
                *zip(points[row["parent"]], points[row["id"]], strict=True), color="grey", alpha=0.4, linewidth=0.7
            )
    leaders = [row for row in rows if not row["decision"] or row["decision"]["verdict"] == "accepted"]
    numbers, scores = zip(*(points[row["id"]] for row in leaders if row["id"] in points), strict=True)
    axes.step([*numbers, len(rows) - 1], [*scores, scores[-1]], where="post", color="C2", label="leader")
    for label, is_seed, marker in (("seeds", True, "sC1"), ("designed", False, "oC0")):
        if shown := [points[row["id"]] for row in rows if row["gate"] and is_seed != bool(row["generation"])]:
            axes.plot(*zip(*shown, strict=True), marker, markersize=4, label=label)
    if winner in points:
        axes.plot(*points[winner], "*C3", markersize=11, label="winner")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlabel="entry", ylabel="gate score")
    axes.legend()


def _draw_frontier(axes: "Axes", summary: Json, first: Mapping[str, Json]) -> None:
    draw_standings(axes, {row["number"]: row["gate"] for row in first.values() if row["gate"]}, "agents")
    edge, votes = [first[name]["gate"] for name in summary["frontier"]], summary["votes"]
    corners = ([got[key] for got in edge] for key in ("tokens", "score"))
    axes.step(*corners, "o-C2", where="post", fillstyle="none", label="frontier")
    tokens, scores, lows, highs = ([vote[key] for vote in votes] for key in ("tokens", "score", "low", "high"))
    axes.plot(tokens, scores, ".--", color="C1", label="self-consistency")
    axes.fill_between(tokens, lows, highs, color="C1", alpha=0.12, linewidth=0)
    axes.legend()
