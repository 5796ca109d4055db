"""A user's table once read: columns found by name, and cells read as people type them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jumar.engine.errors import InputError

TRUTH = dict.fromkeys(("true", "yes", "y", "accepted"), 1.0) | dict.fromkeys(("false", "no", "n", "rejected"), 0.0)
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")


def column_key(name: str) -> str:
    """Letter case, spaces, hyphens and underscores do not tell columns apart."""
    return re.sub(r"[\s_-]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    origin: str
    names: list[str]
    columns: list[list[Any]]
    lines: Sequence[int] | None = None
    """Each row's line in a text file."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __contains__(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.names)

    def __getitem__(self, name: str) -> list[Any]:
        """A column's cells as they were read."""
        found = [index for index, own in enumerate(self.names) if column_key(own) == column_key(name)]
        if not found:
            raise InputError(f"{self.origin} has no column {name!r}. Its columns: {', '.join(map(repr, self.names))}.")
        if len(found) > 1:
            raise InputError(f"{self.origin} has {len(found)} columns called {name!r}. Rename or remove one.")
        return self.columns[found[0]]

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.origin}, " + (f"line {self.lines[row]}" if self.lines else f"row {row + 1}")

    def labels(self, name: str) -> list[str]:
        """A column of ids as trimmed text, so that JSON's 7, 7.0 and "7" match a CSV's 7. None may be blank."""
        labels = [_label(cell) for cell in self[name]]
        if "" in labels:
            raise InputError(f"{self.place(labels.index(''))}: {name!r} is empty.")
        return labels

    def numbers(self, name: str, *, allow_blank: bool = False) -> NDArray[np.float64]:
        """A column of finite numbers. Takes decimal commas, percentages and true or false; an allowed blank is NaN."""
        cells = self[name]
        try:
            values = np.fromiter(map(float, cells), np.float64, len(cells))
        except (TypeError, ValueError, OverflowError):
            values = self._typed_numbers(name)
        wrong = np.isinf(values) if allow_blank else ~np.isfinite(values)
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(f"{self.place(row)}: {name!r} must be a number, not {cells[row]!r:.40}.")
        return values

    def _typed_numbers(self, name: str) -> NDArray[np.float64]:
        texts = ["" if cell is None else str(cell).strip().lower().replace("\u2212", "-") for cell in self[name]]
        digits = [text.removesuffix("%").strip() for text in texts]
        comma_is_decimal = any(DECIMAL_COMMA.fullmatch(d) and not THOUSANDS_OR_DECIMAL.fullmatch(d) for d in digits)
        values = np.empty(len(texts))
        for row, (text, number) in enumerate(zip(texts, digits, strict=True)):
            if not comma_is_decimal and THOUSANDS_OR_DECIMAL.fullmatch(number):
                raise InputError(
                    f"{self.place(row)}: the comma in {name!r} = {text!r} could mark thousands or decimals. "
                    "Write the number with a decimal point and no separator."
                )
            try:
                values[row] = math.nan if text in MISSING else TRUTH[text] if text in TRUTH else _decimal(number, text)
            except ValueError:
                raise InputError(f"{self.place(row)}: {name!r} must be a number, not {text!r:.40}.") from None
        return values


def _decimal(number: str, text: str) -> float:
    value = float(number.replace(",", "."))
    return value / 100 if text.endswith("%") else value


def _label(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()
