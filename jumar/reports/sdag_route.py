"""The report of `jumar sdag route`."""

from typing import Any

from jumar.reports.blocks import Block, Heading, Table, Text
from jumar.reports.routing import (
    MOST_GRAPHS,
    graph_line,
    graph_picture,
    more_than_shown,
    profile_blocks,
    stored_profile,
)
from jumar.store.runs import SUMMARY, StoredRun


def overview(summary: dict[str, Any]) -> list[Block]:
    routes = summary["routes"]
    if len(routes) == 1:
        rows = [[node["subject"], node["weight"], node["part"], node["expert"]] for node in routes[0]["nodes"]]
        return [Table(["Subject", "Weight", "Part", "Expert"], rows), Text(f"Graph: {graph_line(routes[0])}")]
    rows = [
        [route["id"], graph_line(route), [node["expert"] for node in route["nodes"] if node["expert"]]]
        for route in routes[:MOST_GRAPHS]
    ]
    return [Table(["Question", "Graph", "Experts"], rows), *more_than_shown(len(routes), SUMMARY)]


def details(run: StoredRun) -> list[Block]:
    routes = run.summary()["routes"][:MOST_GRAPHS]
    pictures = [graph_picture(route, f"{route['id']}: {route['question'][:300]}") for route in routes]
    return [*profile_blocks(stored_profile(run)), Heading("Graphs"), *pictures]
