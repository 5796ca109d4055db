"""What `jumar agents export` prints."""

from typing import Any

from jumar.reports.blocks import Block, Text


def overview(summary: dict[str, Any]) -> list[Block]:
    return [Text(f"Wrote {summary['name']} ({summary['id']}) to {summary['file']}. Read it before you run it.")]
