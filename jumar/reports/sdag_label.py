"""The report of `jumar sdag label`."""

from typing import Any

from jumar.engine.sdag.graph import graph_of
from jumar.engine.sdag.panel import Plan
from jumar.reports.blocks import Block, Folded, Table, Text
from jumar.reports.routing import MOST_GRAPHS, graph_picture, more_than_shown, usage_blocks
from jumar.store.routing import LABELS, read_labels
from jumar.store.runs import StoredRun


def overview(summary: dict[str, Any]) -> list[Block]:
    notes = [
        f"{summary['questions']:,} questions are model-labelled in {LABELS}, with "
        f"{summary['subjects_a_question']:.1f} subjects each.",
        f"{summary['dropped']:,} had too few subjects." * bool(summary["dropped"]),
        f"For {summary['unread']:,}, the labeller named none." * bool(summary["unread"]),
    ]
    return [Table(["Subject", "Questions"], list(summary["subjects"].items())), Text(" ".join(filter(None, notes)))]


def details(run: StoredRun) -> list[Block]:
    summary = run.summary()
    labels = list(read_labels(run.path).items()) if summary["questions"] else []
    pictures = [
        graph_picture(Plan.of(graph_of(weights), None).model_dump(), f"Question {question}")
        for question, weights in labels[:MOST_GRAPHS]
    ]
    return [Folded("Graphs", [*pictures, *more_than_shown(len(labels), LABELS)]), *usage_blocks(summary)]
