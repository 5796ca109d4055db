"""What `--dry-run` prints, for any job."""

from typing import Any

from jumar.reports.blocks import Block, Table, Text

COLUMNS = {
    "calls": "Calls",
    "most_calls": "At most",
    "prompt_tokens": "Tokens read",
    "reply_tokens": "Tokens written",
}


def overview(summary: dict[str, Any]) -> list[Block]:
    if not summary["roles"]:
        return [Text("This job would call no model."), *map(Text, summary["assumes"])]
    costs = [*summary["roles"].items(), *[("all", summary)] * (len(summary["roles"]) > 1)]
    rows = [[role, *("no bound" if cost[key] is None else cost[key] for key in COLUMNS)] for role, cost in costs]
    return [
        Table(["Role", *COLUMNS.values()], rows),
        *map(Text, summary["assumes"]),
        Text("An estimate: no model was called. It counts 4 bytes a token, no reasoning tokens and nothing cached."),
    ]
