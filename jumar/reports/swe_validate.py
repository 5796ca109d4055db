"""The report of `jumar swe validate`."""

from typing import Any

from jumar.reports.blocks import Block, Table
from jumar.reports.swe_eval import details as details


def overview(summary: dict[str, Any]) -> list[Block]:
    counts = [
        summary["total_instances"],
        len(summary["valid_ids"]),
        summary["gold_resolved"],
        summary["unpatched_resolved"],
    ]
    blocks: list[Block] = [Table(["Instances", "Valid", "Gold resolves", "Resolved unpatched"], [counts])]
    return [*blocks, Table(["Broken", "Why"], list(summary["broken"].items()))] if summary["broken"] else blocks
