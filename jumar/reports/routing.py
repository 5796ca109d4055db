"""What the reports on pools share: drawings of graphs, the profile's heat map, and the router's scores."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from jumar.engine.sdag.profiles import Profile
from jumar.reports.blocks import Block, Heading, Picture, Table, Text
from jumar.store.routing import PROFILE, read_profile
from jumar.store.runs import StoredRun

Json = Mapping[str, Any]
WIDTH = 1100
NODE_WIDTH, NODE_HEIGHT, ROW, COLUMN = 180, 40, 50, 228
FILLS = {"expert": "#e8f0fb", "supporting": "#fdf3dc", "dominant": "#dff3e4"}
MOST_GRAPHS = 200


def graph_picture(plan: Json, caption: str) -> Picture:
    """Text flows from left to right, and the node on the right answers."""
    nodes, depths = plan["nodes"][::-1], dict[str, int]()
    for node in nodes:  # lightest first, so a node's sources come before it
        depths[node["subject"]] = max((depths[a] + 1 for a, b in plan["edges"] if b == node["subject"]), default=0)
    columns = [[name for name in depths if depths[name] == depth] for depth in range(max(depths.values()) + 1)]
    skips = any(depths[b] - depths[a] > 1 for a, b in plan["edges"])
    height = ROW * max(map(len, columns)) + 24 * skips
    places = {
        name: (2 + COLUMN * depth, (height - 24 * skips) / 2 + 24 * skips + ROW * (row - (len(column) - 1) / 2))
        for depth, column in enumerate(columns)
        for row, name in enumerate(column)
    }
    shapes = [
        '<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto">'
        '<path d="M0 0L8 4L0 8z" fill="#566173"/></marker>'
    ]
    for source, target in plan["edges"]:
        (x1, y1), (x2, y2) = places[source], places[target]
        path = f"M{x1 + NODE_WIDTH} {y1}L{x2} {y2}"
        if depths[target] - depths[source] > 1:  # over the nodes between
            top = -NODE_HEIGHT / 2
            path = f"M{x1 + NODE_WIDTH} {y1}C{x1 + COLUMN} {top + 12} {x2} {top + 12} {x2 + 30} {y2 + top}"
        shapes.append(f'<path d="{path}" fill="none" stroke="#566173" marker-end="url(#tip)"/>')
    for node in nodes:
        x, y = places[node["subject"]]
        box = f'x="{x}" y="{y - NODE_HEIGHT / 2}" width="{NODE_WIDTH}" height="{NODE_HEIGHT}" rx="6"'
        shapes += [
            f'<rect {box} fill="{FILLS[node["part"]]}" stroke="#9aa4b2"/>',
            _text(x + 8, y - 3, f"{_short(node['subject'], 19)} {node['weight']:.2f}", 'font-weight="600"'),
            _text(x + 8, y + 13, _short(node["expert"] or node["part"], 27), 'fill="#566173" font-size="11"'),
        ]
    return Picture(_svg(WIDTH, height, shapes), caption)


def graph_line(plan: Json) -> str:
    return ", ".join(f"{source} -> {target}" for source, target in plan["edges"]) or plan["nodes"][0]["subject"]


def stored_profile(run: StoredRun) -> Profile | None:
    return read_profile(run.path).profile() if (run.path / PROFILE).exists() else None


def profile_blocks(profile: Profile | None) -> list[Block]:
    if profile is None:
        return []
    asked = [index for index, weight in enumerate(profile.asked) if weight > 0]
    left, top, cell, row_height = 250, 110, 52, 24
    low, high = profile.accuracy[:, asked].min(), profile.accuracy[:, asked].max()
    shapes = [_text(8, top + row_height * n + 16, _short(name, 34)) for n, name in enumerate(profile.strongest)]
    for column, index in enumerate(asked):
        x, subject = left + cell * column, profile.subjects[index]
        shapes.append(_text(x + 22, top - 6, _short(subject, 20), f'transform="rotate(-45 {x + 22} {top - 6})"'))
        for row, name in enumerate(profile.strongest):
            value, y = profile.accuracy[profile.experts.index(name), index], top + row_height * row
            shade = (value - low) / max(high - low, 1e-9)
            edge = ' stroke="#1c2430" stroke-width="2"' * (name == profile.ranking(subject)[0])
            box = f'x="{x + 1}" y="{y + 1}" width="{cell - 3}" height="{row_height - 3}"'
            shapes.append(f'<rect {box} fill="#2b7bd1" fill-opacity="{0.04 + 0.66 * shade:.2f}"{edge}/>')
            shapes.append(_text(x + cell / 2, y + 16, f"{100 * value:.0f}", 'text-anchor="middle"'))
    svg = _svg(max(WIDTH, left + cell * len(asked) + 70), top + row_height * len(profile.experts) + 4, shapes)
    caption = "Accuracy by subject in percent, shrunk toward each expert's mean. A frame marks the subject's expert."
    return [Heading("Profile"), Picture(svg, caption)]


def agreement_table(rows: Mapping[str, Json]) -> Table:
    scores = [[name, each["top_subject"], each["node_f1"], each["edge_f1"]] for name, each in rows.items()]
    return Table(["Router", "Top subject right", "Node F1", "Edge F1"], scores)


def usage_blocks(summary: Json) -> list[Block]:
    names = ("calls", "cached", "prompt_tokens", "reply_tokens")
    rows = [[role, *(used[name] for name in names)] for role, used in summary["usage"].items()]
    return [Heading("Cost"), Table(["Role", "Calls", "From the cache", "Tokens read", "Tokens written"], rows)] * bool(
        rows
    )


def more_than_shown(count: int, where: str) -> list[Block]:
    return [Text(f"The first {MOST_GRAPHS} of {count:,} are shown. All are in {where}.")] * (count > MOST_GRAPHS)


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _text(x: float, y: float, text: str, more: str = "") -> str:
    return f'<text x="{x}" y="{y}" {more}>{escape("".join(filter(str.isprintable, text)))}</text>'


def _svg(width: float, height: float, shapes: Sequence[str]) -> str:
    frame = f'viewBox="0 0 {width} {height}" font-family="system-ui, sans-serif" font-size="13" fill="#1c2430"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>{"".join(shapes)}</svg>'
