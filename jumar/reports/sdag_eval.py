"""The report of `jumar sdag eval`."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from jumar.engine.sdag.graph import Graph
from jumar.engine.sdag.panel import Plan
from jumar.engine.sdag.profiles import Profile
from jumar.reports.blocks import Block, Folded, Heading, Plot, Table, Text
from jumar.reports.routing import (
    MOST_GRAPHS,
    agreement_table,
    graph_picture,
    more_than_shown,
    profile_blocks,
    stored_profile,
    usage_blocks,
)
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OPEN_GRAPHS = 6


def overview(summary: dict[str, Any]) -> list[Block]:
    methods = summary["methods"]
    rows = [
        [
            name,
            each | {"estimate": each["accuracy"]},
            each["gain"],
            each["calls"],
            round(each["tokens"]),
            each["seconds"],
        ]
        for name, each in methods.items()
    ]
    columns = ["Method", "Accuracy", f"Gain over {summary['baseline']}", "Calls", "Tokens", "Seconds"]
    shown = 4 if summary["is_recorded"] else len(columns)
    replaced = [f"{name} {each['fallbacks']:,}" for name, each in methods.items() if each["fallbacks"]]
    refused = [f"{name} {count:,}" for name, each in methods.items() if (count := each["outcomes"]["failed"])]
    notes = [
        f"{summary['questions']:,} test questions" + f", {summary['repeats']} times each" * (summary["repeats"] > 1),
        ", from recorded answers" * summary["is_recorded"] + ", with 95% intervals. Costs are for one question.",
        f" {summary['seen']:,} that were trained or profiled on were left out." * bool(summary["seen"]),
        f" Recordings cannot pass text, so these did not run: {', '.join(summary['left_out'])}."
        * bool(summary["left_out"]),
        f" Answers for which a failed expert was replaced: {', '.join(replaced)}. `jumar resume` asks again."
        * bool(replaced),
        f" Questions that the experts refused, which score 0: {', '.join(refused)}." * bool(refused),
    ]
    return [Table(columns[:shown], [row[:shown] for row in rows]), Text("".join(notes))]


def details(run: StoredRun) -> list[Block]:
    summary, profile = run.summary(), stored_profile(run)
    methods = summary["methods"]

    def draw(axes: "Axes") -> None:
        for number, (name, each) in enumerate(methods.items()):
            reach = [[each["accuracy"] - each["low"]], [each["high"] - each["accuracy"]]]
            axes.errorbar(each["calls"], each["accuracy"], reach, fmt="os^"[number // 10 % 3], label=name[:24])
        axes.set(
            xlabel="Calls a question",
            ylabel="Accuracy",
            xlim=(0.5, 1.5 * max(e["calls"] for e in methods.values()) + 0.5),
        )
        axes.legend(loc="lower right")

    kinds = list(next(iter(methods.values()))["outcomes"])
    outcomes = [[name, *each["outcomes"].values()] for name, each in methods.items()]
    return [
        Plot(draw, "Accuracy against cost."),
        Table(["Method", *map(str.title, kinds)], outcomes),
        *profile_blocks(profile),
        Heading("Routing"),
        Text(f"Trained on {summary['trained_on']:,} distinct questions; profiled on {summary['profiled_on']:,}."),
        *([agreement_table({"Graph network": summary["routing"]})] if summary["routing"] else []),
        *_graphs(run.table("graphs"), profile),
        *usage_blocks(summary),
    ]


def _graphs(table: dict[str, list[Any]], profile: Profile | None) -> list[Block]:
    """Each distinct graph once, the commonest first."""
    rows: dict[Any, list[int]] = defaultdict(list)
    for row, (subjects, edges) in enumerate(zip(table["subjects"], table["edges"], strict=True)):
        rows[subjects[0], tuple(sorted(map(tuple, edges)))].append(row)
    pictures: list[Block] = []
    for (_, edges), (first, *others) in sorted(rows.items(), key=lambda item: -len(item[1]))[:MOST_GRAPHS]:
        graph = Graph(dict(zip(table["subjects"][first], table["weights"][first], strict=True)), edges)
        caption = (
            f"Question {table['question'][first]}{f' and {len(others):,} more' * bool(others)}: {table['text'][first]}"
        )
        pictures.append(graph_picture(Plan.of(graph, profile).model_dump(), caption))
    rest = [*pictures[OPEN_GRAPHS:], *more_than_shown(len(rows), "graphs.parquet")]
    return [*pictures[:OPEN_GRAPHS], *([Folded("The other graphs", rest)] if rest else [])]
