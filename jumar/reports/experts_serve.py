"""The report of `jumar experts serve`."""

from typing import Any

from jumar.reports.blocks import Block, Table, Text
from jumar.reports.routing import profile_blocks, stored_profile
from jumar.store.runs import StoredRun


def overview(summary: dict[str, Any]) -> list[Block]:
    rows = [
        [
            *(name, each["model"], each["run"], each["context"]),
            ["+".join(map(str, cards)) for cards in each["cards"]],
            *(each["shares"], each["restarts"]),
        ]
        for name, each in summary["experts"].items()
    ]
    blocks: list[Block] = [Table(["Expert", "Model", "Run", "Context", "Cards", "Memory share", "Restarts"], rows)]
    hardware = f" on {summary['hardware']}" * bool(summary["hardware"])
    if summary["url"] is None:
        return [*blocks, Text(f"The pool passes its checks{hardware}. Nothing was loaded.")]
    answered = Table(["Model", "Requests answered"], list(summary["answered"].items()))
    return [*blocks, answered, Text(f"Served at {summary['url']}{hardware}.")]


def details(run: StoredRun) -> list[Block]:
    return profile_blocks(stored_profile(run))
