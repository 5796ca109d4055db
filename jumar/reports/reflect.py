"""The report of `jumar reflect`."""

from typing import TYPE_CHECKING, Any

from jumar.engine.attempts import clipped
from jumar.engine.notes import render
from jumar.reports.blocks import Block, Code, Folded, Heading, Plot, Table, Text, cell_text
from jumar.reports.proposals import acceptance_table, cost_table, rows_of
from jumar.store.memory import Memory
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LISTED_PROPOSALS, LISTED_EXAMPLES = 300, 40
ADVICE = {
    "truncated": "were cut off: raise --worker-reply-tokens",
    "unparsable": "held no answer that the scorer could read",
    "crashed": "crashed",
}


def overview(summary: dict[str, Any]) -> list[Block]:
    def row(name: str, arm: dict[str, Any]) -> list[Any]:
        kept = f"{arm['accepted']} of {arm['proposals']}"
        return [
            name,
            arm["before"],
            arm["after"],
            arm["gain"],
            kept,
            "certified" if arm["certified"] else "not certified",
        ]

    test = summary["splits"]["test"]
    blocks: list[Block] = [
        Table(["Arm", "Before", "After", "Gain", "Kept", "Verdict"], [row(*arm) for arm in summary["arms"].items()]),
        Text(f"Scores of {summary['source']} on {test:,} test examples of {summary['task']}, with 95% intervals."),
    ]
    if summary["over_majority"]:
        majority, gain = cell_text(summary["majority"]), cell_text(summary["over_majority"])
        blocks.append(Text(f"The commonest label scores {majority}, and the gain over it is {gain}."))
    blocks += [
        Text(f"{count} test attempts {ADVICE[kind]}.") for kind, count in summary["outcomes"].items() if kind in ADVICE
    ]
    if summary["certified"]:
        saved = "The result is memory.md."
    else:
        saved = "memory.md is what you started from." + " What was learned is in uncertified.md." * bool(
            summary["accepted"]
        )
    cost = f"{summary['calls']:,} calls and {summary['tokens']:,} tokens"
    return [
        *blocks,
        Text(summary["guarantee"]),
        Text(f"Stopped after {summary['rounds']} rounds, {cost}: {summary['stopped']}. {saved}"),
    ]


def details(run: StoredRun) -> list[Block]:
    summary = run.summary()
    is_uncertified = (run.path / "uncertified.json").exists()
    memory = Memory.load(run.path / ("uncertified.json" if is_uncertified else "memory.json"))
    blocks: list[Block] = [
        Heading("The memory" + " (not certified)" * (not memory.certified)),
        Code(memory.render() or "(empty)"),
    ]
    if memory.strategy:
        blocks += [Heading("The orchestrator's strategy"), Code(render(memory.strategy))]
    if team := summary["team"]:
        names = ["Workers", "kappa", "d_max", "J_loc", "J_loc - 2.5 N C", "Moves"]
        blocks += [
            Heading("Coupling"),
            Text("Means for the decompositions chosen."),
            Table(names, [list(team.values())]),
        ]
    return [
        *blocks,
        *_risks(rows_of(run.table("risks")), summary),
        *_proposals(rows_of(run.table("proposals"))),
        *_test(rows_of(run.table("test")), next(iter(summary["arms"]))),
        Heading("Cost"),
        cost_table(summary["usage"]),
    ]


def _risks(rows: list[dict[str, Any]], summary: dict[str, Any]) -> list[Block]:
    def draw(axes: "Axes") -> None:
        for arm, style in zip(summary["arms"], ("o-", "s--", "^:", "x-."), strict=False):  # arms often coincide
            if points := [(row["round"], row["risk"]) for row in rows if row["run"] == arm]:
                axes.plot(*zip(*points, strict=True), style, markersize=5, fillstyle="none", label=arm)
        axes.set(xlabel="round", ylabel="risk (1 - score)", ylim=(-0.02, 1.02))
        axes.locator_params(axis="x", integer=True)
        axes.legend()

    if not rows:
        return []
    if not summary["audited"]:
        return [Heading("Risk by round"), Plot(draw, "On each round's train batch, since there was no audit.")]
    measured = f"{summary['audited']} test examples, scored after the certificate, so that nothing was chosen on them"
    return [
        Heading("Risk by round"),
        Plot(draw, f"On {measured}."),
        Text("A proposal is harmful if it lowered the score on those examples. With so few, small effects are noise."),
        acceptance_table(summary["arms"]),
    ]


def _proposals(rows: list[dict[str, Any]]) -> list[Block]:
    def title(row: dict[str, Any]) -> str:
        gain = f", gain {cell_text(row['gain'])} on {row['probes']} gate examples" if row["gain"] else ""
        audited = "" if row["audited_gain"] is None else f"; audit {row['audited_gain']:+.2f}"
        author = "orchestrator" if row["level"] == "strategy" else f"worker {row['worker']}"
        return f"{row['arm']}, round {row['round']}, {author}: {row['verdict']} ({row['reason']}){gain}{audited}"

    listed = [Folded(title(row), [Code(row["diff"] or "(no change)", is_diff=True)]) for row in rows[:LISTED_PROPOSALS]]
    more = [Text(f"All {len(rows):,} are in proposals.parquet.")] if len(rows) > len(listed) else []
    return [Heading("Proposals"), *listed, *more] if rows else []


def _test(rows: list[dict[str, Any]], arm: str) -> list[Block]:
    own = [row for row in rows if row["arm"] == arm]
    kinds = {
        "Better": [row for row in own if row["after"] > row["before"]],
        "Worse": [row for row in own if row["after"] < row["before"]],
        "Still missed": [row for row in own if row["after"] == row["before"] < 1],
    }
    shown = ("question", "answer", "output_before", "output_after", "diagnostic")
    header = ["Question", "Answer", "Before", "After", "Diagnostic"]
    tables = [
        Folded(
            f"{kind}: {len(found):,}",
            [Table(header, [[clipped(row[name], 300) for name in shown] for row in found[:LISTED_EXAMPLES]])],
        )
        for kind, found in kinds.items()
        if found
    ]
    return [Heading("The test split"), *tables] if tables else []
