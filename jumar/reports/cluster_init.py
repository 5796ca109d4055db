"""What the terminal shows after `jumar cluster init`."""

from typing import Any

from jumar.reports.blocks import Block, Text


def overview(summary: dict[str, Any]) -> list[Block]:
    return [Text(f"Wrote {', '.join(summary['files'])} to {summary['folder']}. Each says at its top how to use it.")]
