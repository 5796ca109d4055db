"""Two files of scores, matched row to row by id."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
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
    (old_ids, old_rows), (new_ids, new_rows) = _sorted_ids(old, id_column), _sorted_ids(new, id_column)
    old_is_shared, new_is_shared = pc.is_in(old_ids, new_ids), pc.is_in(new_ids, old_ids)
    ids = old_ids.filter(old_is_shared).to_pylist()
    only_old = old_ids.filter(pc.invert(old_is_shared)).to_pylist()
    only_new = new_ids.filter(pc.invert(new_is_shared)).to_pylist()
    if not ids:
        raise InputError(
            f"{old.origin} and {new.origin} have no id in common. "
            f"The first has {some(only_old)}; the second has {some(only_new)}."
        )
    sides = [(old, old_rows.filter(old_is_shared).to_numpy()), (new, new_rows.filter(new_is_shared).to_numpy())]
    old_scores, new_scores = (_scores(table, score_column, bounds)[rows] for table, rows in sides)
    groupings = [_pick(table.labels(group_column), rows) for table, rows in sides if group_column in table]
    if groupings and groupings[0] != groupings[-1]:
        leaders = zip(ids, *map(_first_of_each_group, groupings), strict=True)
        if moved := [name for name, before, after in leaders if before != after]:
            raise InputError(f"The two files put {some(moved)} in different groups.")
    return Matched(ids, old_scores, new_scores, groupings[0] if groupings else None, only_old, only_new)


def some(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - NAMED_IDS:,} more" if len(ids) > NAMED_IDS else ""
    return ", ".join(f"{name!r:.60}" for name in ids[:NAMED_IDS]) + more


def _pick(labels: list[str], rows: NDArray[np.uint64]) -> list[str]:
    return pa.array(labels, pa.large_string()).take(rows).to_pylist()


def _first_of_each_group(groups: list[str]) -> list[int]:
    """For each row. Two files may name the same groups differently."""
    firsts: dict[str, int] = {}
    return [firsts.setdefault(group, row) for row, group in enumerate(groups)]


def _sorted_ids(table: Table, column: str) -> tuple[pa.Array, pa.Array]:
    """The ids in order, and the row of each."""
    ids = pa.array(table.labels(column), pa.large_string())
    ids = ids.take(rows := pc.sort_indices(ids))
    is_repeat = pc.equal(ids[1:], ids[:-1])
    if repeated := ids[1:].filter(is_repeat).unique().to_pylist():
        raise InputError(
            f"{table.place(rows[1:].filter(is_repeat)[0].as_py())}: repeated id {some(repeated)}. "
            "Give repeated samples of one item their own ids, and that item as their `group`."
        )
    return ids, rows


def _scores(table: Table, column: str, bounds: tuple[float, float]) -> NDArray[np.float64]:
    scores = table.numbers(column)
    if (outside := (scores < bounds[0]) | (scores > bounds[1])).any():
        row = int(outside.argmax())
        raise InputError(
            f"{table.place(row)}: the score {float(scores[row])} is outside {bounds[0]:g} to {bounds[1]:g}. "
            "Give the lowest and highest possible scores, as in --range 0,100."
        )
    return scores
