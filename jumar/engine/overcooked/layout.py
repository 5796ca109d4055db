"""A kitchen's grid. Cells are numbered row by row, and a station is a place where a cook can work."""

from dataclasses import dataclass
from functools import cached_property

from jumar.engine.errors import InputError

COUNTER, POT, ONIONS, DISHES, HATCH, FLOOR = "X", "P", "O", "D", "S", " "
STARTS = "12"
TILE_NAMES = {ONIONS: "onion source", DISHES: "dish source", HATCH: "serving hatch", POT: "pot"}
MAX_CELLS = 256
"""A cell's number is one byte."""

NO_STATION, ONION_SOURCE, DISH_SOURCE, SERVING_HATCH, FIRST_POT = range(5)
"""All onion sources are one station, as are all dish sources and all hatches. Each pot is its own."""

NOTHING, ONION, DISH, SOUP = range(4)
"""What a hand or a counter holds. A soup that is n onions short is SOUP + n."""

RECIPE, COOKING_TICKS, POINTS = 3, 20, 20

GRIDS = {
    "cramped_room": ("XXPXX", "O  2O", "X1  X", "XDXSX"),
    "asymmetric_advantages": ("XXXXXXXXX", "O XSXOX S", "X   P 1 X", "X2  P   X", "XXXDXDXXX"),
    "centre_pots": ("XXXOSSX", "X  1  X", "X P P X", "X  2  X", "XDDOXXX"),
}


@dataclass(frozen=True)
class Layout:
    rows: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @cached_property
    def tiles(self) -> str:
        return "".join(self.rows)

    def cells(self, tiles: str) -> tuple[int, ...]:
        return tuple(cell for cell, tile in enumerate(self.tiles) if tile in tiles)

    @cached_property
    def floor(self) -> tuple[int, ...]:
        return self.cells(FLOOR + STARTS)

    @cached_property
    def pots(self) -> tuple[int, ...]:
        return self.cells(POT)

    @cached_property
    def counters(self) -> tuple[int, ...]:
        """Those that can be faced from the floor."""
        faced = {cell + offset for cell in self.floor for offset in self.offsets}
        return tuple(cell for cell in self.cells(COUNTER) if cell in faced)

    @property
    def starts(self) -> tuple[int, int]:
        return self.tiles.index(STARTS[0]), self.tiles.index(STARTS[1])

    @property
    def offsets(self) -> tuple[int, int, int, int]:
        """To the next cell north, south, east and west."""
        return -self.width, self.width, 1, -1

    def station(self, cell: int) -> int:
        if cell in self.pots:
            return FIRST_POT + self.pots.index(cell)
        return {ONIONS: ONION_SOURCE, DISHES: DISH_SOURCE, HATCH: SERVING_HATCH}.get(self.tiles[cell], NO_STATION)

    def region(self, cook: int) -> set[int]:
        """The floor that a cook could walk to, were the other not in the way."""
        seen: set[int] = set()
        frontier = {self.starts[cook]}
        while frontier:
            seen |= frontier
            frontier = {cell + offset for cell in frontier for offset in self.offsets}.intersection(self.floor) - seen
        return seen

    def stations(self, cook: int) -> set[int]:
        return {self.station(cell + offset) for cell in self.region(cook) for offset in self.offsets} - {NO_STATION}

    def place(self, cell: int) -> str:
        return f"row {cell // self.width + 1}, column {cell % self.width + 1}"


def parse_layout(text: str, origin: str = "The grid") -> Layout:
    """One row a line. Indentation, letter case, empty lines and lines that start with # do not matter."""
    lines = {number: line.replace("\u00a0", FLOOR).strip() for number, line in enumerate(text.splitlines(), 1)}
    rows = {number: line for number, line in lines.items() if line and not line.startswith("#")}
    if not rows:
        raise InputError(f"{origin} has no rows.")
    if (size := sum(map(len, rows.values()))) > MAX_CELLS:
        raise InputError(f"{origin} has {size:,} cells, and the limit is {MAX_CELLS}.")
    known = COUNTER + FLOOR + STARTS + "".join(TILE_NAMES) + "."
    for number, row in rows.items():
        if strange := [tile for tile in row if tile not in known + known.lower()]:
            raise InputError(
                f"{origin}, line {number}: {strange[0]!r} is not a tile. Use X (counter), P (pot), O (onions), "
                "D (dishes), S (hatch), 1 and 2 (the cooks), and a space or a dot for floor. Start a comment with #."
            )
    first = min(rows)
    for number, row in rows.items():
        if len(row) != len(rows[first]):
            raise InputError(
                f"{origin} is ragged: line {number} has {len(row)} cells, and line {first} has {len(rows[first])}. "
                "Every row must be as long, and begin and end with a counter or a station."
            )
    layout = Layout(tuple(row.upper().replace(".", FLOOR) for row in rows.values()))
    _check_walls(layout, origin)
    _check_stations(layout, origin)
    return layout


def _check_walls(layout: Layout, origin: str) -> None:
    for start in STARTS:
        if (count := layout.tiles.count(start)) != 1:
            raise InputError(f"{origin} must mark cook {start}'s start once, with {start!r}. It has {count}.")
    for cell in layout.floor:
        row, column = divmod(cell, layout.width)
        if row in (0, len(layout.rows) - 1) or column in (0, layout.width - 1):
            raise InputError(f"{origin} has floor on its edge, at {layout.place(cell)}. Close it with a counter (X).")


def _check_stations(layout: Layout, origin: str) -> None:
    reached = layout.stations(0) | layout.stations(1)
    for tile, name in TILE_NAMES.items():
        if not (cells := layout.cells(tile)):
            raise InputError(f"{origin} has no {name} ({tile}).")
        for cell in cells:
            if layout.station(cell) not in reached:
                raise InputError(f"{origin}: neither cook can reach the {name} at {layout.place(cell)}.")
