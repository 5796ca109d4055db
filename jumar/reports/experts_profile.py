"""The report of `jumar experts profile`."""

from typing import Any

from jumar.reports.blocks import Block, Table, Text
from jumar.reports.routing import profile_blocks, stored_profile, usage_blocks
from jumar.store.runs import StoredRun


def overview(summary: dict[str, Any]) -> list[Block]:
    experts = sorted(summary["experts"].items(), key=lambda item: -item[1]["accuracy"])
    rows = [
        [
            *(name, each | {"estimate": each["accuracy"]}, *each["outcomes"].values()),
            [subject for subject, best in summary["best"].items() if best == name],
        ]
        for name, each in experts
    ]
    columns = ["Expert", "Accuracy", *map(str.title, experts[0][1]["outcomes"]), "Its subjects"]
    notes = [
        f"{summary['questions']:,} questions{', from recorded answers' * summary['is_recorded']}, with 95% intervals.",
        f"From the earlier profile: {', '.join(summary['reused'])}." * bool(summary["reused"]),
    ]
    return [Table(columns, rows), Text(" ".join(filter(None, notes)))]


def details(run: StoredRun) -> list[Block]:
    return [*profile_blocks(stored_profile(run)), *usage_blocks(run.summary())]
