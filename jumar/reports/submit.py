"""What the terminal shows of a submitted job whose folder has not been fetched."""

from typing import Any

from jumar.reports.blocks import Block, Text


def overview(summary: dict[str, Any]) -> list[Block]:
    job, address = summary["job"], f"--address {summary['address']}"
    if summary["status"] == "running":
        return [Text(f"{job} is running. Collect it with: jumar fetch {job} {address}")]
    return [Text(f"{job} is stopped. Continue it with: jumar submit {address} -- resume {job}")]
