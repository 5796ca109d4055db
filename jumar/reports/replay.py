"""An episode as an SVG that plays by itself, with the workboard beside the kitchen. It holds no script."""

from collections.abc import Mapping, Sequence
from html import escape
from math import inf
from typing import Any

from jumar.engine.overcooked.layout import COOKING_TICKS, COUNTER, DISH, ONION, RECIPE, SOUP, TILE_NAMES, Layout
from jumar.engine.overcooked.situations import HANDS

CELL, BOARD, LEAST_HEIGHT, PAGE_WIDTH = 56, 300, 230, 1000
TICKS_A_SECOND = 5
COOK_COLOURS = ("#2b6cb0", "#2f855a")
TURNS = (0, 180, 90, 270)
"""Degrees, by facing."""
ITEMS = {
    ONION: '<circle r="7" fill="#f2c14e" stroke="#a87b12"/>',
    DISH: '<circle r="9" fill="#fff" stroke="#7c8696"/>',
    SOUP: '<circle r="9" fill="#fff" stroke="#7c8696"/><circle r="6" fill="#dd6b20"/>',
}
STATIONS = {
    "O": f'<g transform="translate(0 -6)">{ITEMS[ONION]}</g>',
    "D": f'<g transform="translate(0 -6)">{ITEMS[DISH]}</g>',
    "S": '<rect x="-17" y="-15" width="34" height="18" rx="3" fill="#566173"/>',
    "P": '<rect x="-22" y="-22" width="44" height="26" rx="7" fill="#2d3748"/>',
}
LABELS = {"O": "onions", "D": "dishes", "S": "hatch"}

Frames = Sequence[Mapping[str, Any]]
"""Rows of the table `replays`, one for each tick from 0."""


def draw_replay(layout: Layout, frames: Frames) -> str:
    width, height = CELL * layout.width, CELL * len(layout.rows)
    film = _Film(frames)
    parts = [
        *(_tile(layout, cell) for cell in range(len(layout.tiles))),
        *(_at(layout, cell, _pot(film, pot)) for pot, cell in enumerate(layout.pots)),
        *(_cook(layout, film, cook) for cook in range(2)),
        f'<g transform="translate({width + 24} 0)">{_workboard(film)}</g>',
    ]
    view = f"0 0 {max(width + BOARD + 24, PAGE_WIDTH)} {max(height, LEAST_HEIGHT)}"
    style = 'font-family="system-ui, sans-serif" font-size="15" fill="#1c2430"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{view}" {style}>{"".join(parts)}</svg>'


class _Film:
    """Turns a value for each frame into an animation. All of them last equally long, so they stay in step."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._loop = f'dur="{len(frames) / TICKS_A_SECOND}s" repeatCount="indefinite"'

    def column(self, name: str, entry: int | None = None) -> list[Any]:
        return [frame[name] if entry is None else frame[name][entry] for frame in self._frames]

    def jumping(self, attribute: str, values: Sequence[Any], tag: str = "animate") -> str:
        changes = [tick for tick, value in enumerate(values) if not tick or value != values[tick - 1]]
        times = ";".join(f"{tick / len(values):.5g}" for tick in changes)
        shown = ";".join(str(values[tick]) for tick in changes)
        return (
            f'<{tag} attributeName="{attribute}" calcMode="discrete" keyTimes="{times}" values="{shown}" {self._loop}/>'
        )

    def gliding(self, places: Sequence[str]) -> str:
        values = ";".join([places[0], *places])
        return f'<animateTransform attributeName="transform" type="translate" values="{values}" {self._loop}/>'

    def showing(self, drawings: Sequence[str]) -> str:
        """Each frame's drawing in its turn. The first also shows where nothing is animated, as in print."""
        return "".join(
            f'<g opacity="{int(drawing == drawings[0])}">{drawing}'
            f"{self.jumping('opacity', [int(each == drawing) for each in drawings])}</g>"
            for drawing in dict.fromkeys(filter(None, drawings))
        )


def _centre(layout: Layout, cell: int) -> str:
    row, column = divmod(cell, layout.width)
    return f"{CELL * column + CELL // 2} {CELL * row + CELL // 2}"


def _at(layout: Layout, cell: int, drawing: str) -> str:
    return f'<g transform="translate({_centre(layout, cell)})">{drawing}</g>'


def _tile(layout: Layout, cell: int) -> str:
    tile = layout.tiles[cell]
    colour = "#cdb891" if tile == COUNTER or tile in TILE_NAMES else "#f5f1e8"
    label = f"pot {layout.pots.index(cell) + 1}" if cell in layout.pots else LABELS.get(tile)
    square = f'<rect x="{-CELL // 2}" y="{-CELL // 2}" width="{CELL}" height="{CELL}" fill="{colour}" stroke="#fff"/>'
    caption = f'<text y="22" font-size="11" text-anchor="middle">{label}</text>' if label else ""
    return _at(layout, cell, square + STATIONS.get(tile, "") + caption)


def _pot(film: _Film, pot: int) -> str:
    timers, onions = film.column("timers", pot), film.column("onions", pot)
    contents = [
        "".join(
            f'<circle cx="{13 * (onion - RECIPE // 2)}" cy="-9" r="6" fill="{"#f2c14e" if timer else "#dd6b20"}"/>'
            for onion in range(count)
        )
        for count, timer in zip(onions, timers, strict=True)
    ]
    cooked = [2 * max(COOKING_TICKS - timer, 0) for timer in timers]
    bar = f'<rect x="-20" y="6" width="0" height="4" fill="#dd6b20">{film.jumping("width", cooked)}</rect>'
    return film.showing(contents) + bar


def _cook(layout: Layout, film: _Film, cook: int) -> str:
    places = [_centre(layout, cell) for cell in film.column("cells", cook)]
    colour, turns = COOK_COLOURS[cook], [TURNS[facing] for facing in film.column("facings", cook)]
    hands = film.showing([ITEMS.get(min(item, SOUP), "") for item in film.column("held", cook)])
    turning = film.jumping("transform", turns, "animateTransform").replace("/>", ' type="rotate"/>')
    return (
        f'<g transform="translate({places[0]})">{film.gliding(places)}<circle r="17" fill="{colour}"/>'
        f'<g>{turning}<path d="M-9 -13L0 -25L9 -13" fill="{colour}"/><g transform="translate(0 -21)">{hands}</g></g>'
        f'<text y="5" text-anchor="middle" fill="#fff" font-weight="600">{cook + 1}</text></g>'
    )


def _workboard(film: _Film) -> str:
    def line(y: int, texts: Sequence[str], style: str = "") -> str:
        return film.showing([f'<text x="14" y="{y}" {style}>{escape(text)}</text>' for text in texts])

    scores = film.column("score")
    lefts = [
        f"Next soup in {left:.0f} at best" if left < inf else "No more soups" for left in film.column("to_delivery")
    ]
    parts = [
        f'<rect width="{BOARD}" height="{LEAST_HEIGHT - 6}" rx="6" fill="#f5f6f8"/>',
        line(26, [f"Workboard. Score: {score}" for score in scores], 'font-weight="600"'),
        line(198, lefts, 'font-size="12" fill="#566173"'),
    ]
    for cook, y in enumerate((58, 130)):
        names = [f"Cook {cook + 1}" + (f", {role}" if role else "") for role in film.column("roles", cook)]
        parts += [
            line(y, names, f'font-weight="600" fill="{COOK_COLOURS[cook]}"'),
            line(y + 21, [f"holds {HANDS[min(item, SOUP)]}" for item in film.column("held", cook)]),
            line(y + 42, [f"plans to {macro}" if macro else "" for macro in film.column("macros", cook)]),
        ]
    elapsed = [round((BOARD - 28) * tick / (len(scores) - 1)) for tick in range(len(scores))]
    clock = f'<rect x="14" y="206" height="8" rx="4" width="{BOARD - 28}" fill="#d8dde5"/>'
    hand = f'<rect x="14" y="206" height="8" rx="4" width="0" fill="#566173">{film.jumping("width", elapsed)}</rect>'
    return "".join([*parts, clock, hand])
