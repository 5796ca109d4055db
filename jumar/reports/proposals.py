"""What the reports of gated memories share."""

from collections.abc import Mapping
from typing import Any

from jumar.reports.blocks import Table


def rows_of(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def acceptance_table(arms: Mapping[str, Any]) -> Table:
    def rate(counts: dict[str, int], kind: str) -> str:
        accepted, total = counts[f"{kind}_accepted"], counts[kind]
        return f"{accepted:,} of {total:,}" + (f" ({accepted / total:.0%})" if total else "")

    counted = {name: arm["acceptance"] for name, arm in arms.items() if arm["acceptance"] and name != "no-memory"}
    rows = [[name, rate(counts, "harmful"), rate(counts, "helpful")] for name, counts in counted.items()]
    return Table(["Arm", "Harmful proposals accepted", "Helpful proposals accepted"], rows)


def cost_table(usage: Mapping[str, Any]) -> Table:
    names = ("calls", "cached", "prompt_tokens", "reply_tokens")
    rows = [[role, *(used[name] for name in names)] for role, used in usage.items()]
    return Table(["Role", "Calls", "From the cache", "Tokens read", "Tokens written"], rows)
