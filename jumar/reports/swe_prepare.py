"""The report of `jumar swe prepare`."""

from collections import Counter
from typing import Any

from jumar.reports.blocks import Block, Table
from jumar.reports.swe_eval import LISTED_ERRORS, machines
from jumar.store.runs import StoredRun

STATUSES = ("present", "fetched", "skipped", "failed")


def overview(summary: dict[str, Any]) -> list[Block]:
    environments = summary["environments"]
    counts = Counter(each["status"] for each in environments)
    row = [*(counts[status] for status in STATUSES), sum(each["size"] for each in environments) / 1e9]
    failed = [[each["environment"], each["detail"]] for each in environments if each["status"] == "failed"]
    blocks: list[Block] = [Table([*map(str.title, STATUSES), "GB"], [row])]
    return [*blocks, Table(["Failed", "Cause"], failed[:LISTED_ERRORS])] if failed else blocks


def details(run: StoredRun) -> list[Block]:
    rows = [
        [
            each["environment"],
            len(each["instances"]),
            each["status"],
            each["size"] / 1e9,
            each["seconds"],
            each["detail"],
        ]
        for each in run.summary()["environments"]
    ]
    return [Table(["Environment", "Instances", "Status", "GB", "Seconds", "Detail"], rows), *machines(run)]
