"""The report of `jumar sdag train`."""

from typing import Any

from jumar.reports.blocks import Block, Heading, Text
from jumar.reports.routing import agreement_table, usage_blocks
from jumar.store.runs import StoredRun


def overview(summary: dict[str, Any]) -> list[Block]:
    trained = f"Trained on {summary['train']:,} questions, {summary['weighted']:,} of them with subject weights."
    if summary["network"] is None:
        return [Text(f"{trained} None was held out to score on.")]
    scored = f"Scored on {summary['test']:,} others, with 95% intervals"
    graphs = f"; F1 is over the {summary['test_weighted']:,} with weights" * bool(summary["test_weighted"])
    table = agreement_table({"Graph network": summary["network"], "Logistic baseline": summary["logistic"]})
    return [table, Text(f"{trained} {scored}{graphs}.")]


def details(run: StoredRun) -> list[Block]:
    summary = run.summary()
    return [Heading("Subjects"), Text(", ".join(summary["subjects"])), *usage_blocks(summary)]
