"""What `jumar agents list` prints."""

from typing import Any

from jumar.reports.blocks import Block, Table

MOST_SCORES = 3


def overview(summary: dict[str, Any]) -> list[Block]:
    agents = summary["agents"]
    scores = list(dict.fromkeys(name for agent in agents for name in agent["scores"]))[:MOST_SCORES]
    rows = [
        [
            *(agent[name] for name in ("number", "id", "name")),
            agent["generation"] or "seed",
            agent["parent"],
            *(agent["scores"].get(name) for name in scores),
            "not raced" if agent["fault"] else "best" * (agent["id"] == summary["best"]),
        ]
        for agent in agents
    ]
    return [Table(["Number", "Id", "Name", "Generation", "Parent", *scores, ""], rows)]
