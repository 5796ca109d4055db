"""What a report is made of. The terminal and the HTML page draw the same blocks, and both escape all text.

A job's module in this package has two functions: `overview(summary)`, the blocks that the terminal prints and that open
the page, and `details(run)`, the rest of the page.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Code:
    """Text whose line breaks matter. In a diff, added and removed lines are coloured."""

    text: str
    is_diff: bool = False


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Plot:
    draw: Callable[["Axes"], object]
    caption: str


@dataclass(frozen=True)
class Picture:
    """An SVG of the page's full width. It may be animated."""

    svg: str
    caption: str


@dataclass(frozen=True)
class Folded:
    """Blocks that the page shows on a click."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Text | Code | Table | Plot | Picture | Folded

TONES = {
    **dict.fromkeys(("holds", "better", "accepted", "certified"), "good"),
    **dict.fromkeys(("refuted", "worse", "rejected"), "bad"),
    "undecided": "open",
}


def cell_text(value: Any) -> str:
    """A table cell. A mapping with `low` and `high` is an interval; another is a list of settings."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, dict) and {"low", "high"} <= value.keys():
        middle = value.get("estimate", value.get("score"))
        return f"{cell_text(middle)} [{cell_text(value['low'])}, {cell_text(value['high'])}]".strip()
    if isinstance(value, dict):
        return ", ".join(f"{name}={cell_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    return str(value)
