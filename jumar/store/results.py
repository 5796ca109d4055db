"""Two files of scores, matched row to row by id."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jumar.engine.errors import InputError
from jumar.store.columns import Table

NAMED_IDS = 5


@dataclass(frozen=True)
class Matched:
    """In the order of the sorted ids, whatever order the files were in."""

    ids: list[str]
    old: NDArray[np.float64]
    new: NDArray[np.float64]
    groups: list[str] | None
    only_old: list[str]
    only_new: list[str]


def match_results(
    old: Table, new: Table, id_column: str, score_column: str, group_column: str, bounds: tuple[float, float]
) -> Matched:
    old_rows, new_rows = _rows_by_id(old, id_column), _rows_by_id(new, id_column)
    ids = sorted([name for name in old_rows if name in new_rows])
    if not ids:
        raise InputError(
            f"{old.origin} and {new.origin} have no id in common. "
            f"The first has {some(list(old_rows))}; the second has {some(list(new_rows))}."
        )
    sides = [(table, [rows[name] for name in ids]) for table, rows in ((old, old_rows), (new, new_rows))]
    old_scores, new_scores = (_scores(table, score_column, bounds)[rows] for table, rows in sides)
    groupings = [_pick(table.labels(group_column), rows) for table, rows in sides if group_column in table]
    if groupings and groupings[0] != groupings[-1]:
        moved = [name for name, before, after in zip(ids, *groupings, strict=True) if before != after]
        raise InputError(f"The two files put {some(moved)} in different groups.")
    only_old, only_new = sorted(old_rows.keys() - new_rows.keys()), sorted(new_rows.keys() - old_rows.keys())
    return Matched(ids, old_scores, new_scores, groupings[0] if groupings else None, only_old, only_new)


def some(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - NAMED_IDS:,} more" if len(ids) > NAMED_IDS else ""
    return ", ".join(f"{name!r:.60}" for name in ids[:NAMED_IDS]) + more


def _pick(labels: list[str], rows: list[int]) -> list[str]:
    return [labels[row] for row in rows]


def _rows_by_id(table: Table, column: str) -> dict[str, int]:
    ids = table.labels(column)
    rows = dict(zip(ids, range(len(ids)), strict=True))
    if len(rows) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        raise InputError(
            f"{table.place(rows[repeated[0]])}: repeated id {some(repeated)}. "
            "Give repeated samples of one item their own ids, and that item as their `group`."
        )
    return rows


def _scores(table: Table, column: str, bounds: tuple[float, float]) -> NDArray[np.float64]:
    scores = table.numbers(column)
    if (outside := (scores < bounds[0]) | (scores > bounds[1])).any():
        row = int(outside.argmax())
        raise InputError(
            f"{table.place(row)}: the score {float(scores[row])} is outside {bounds[0]:g} to {bounds[1]:g}. "
            "Give the lowest and highest possible scores, as in --range 0,100."
        )
    return scores
