"""The one reader of users' tables: CSV, TSV, JSON, JSON Lines and Parquet, gzipped or not, or data in memory."""

import csv
import gzip
import io
import json
import os
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from jumar.engine.errors import InputError
from jumar.store.columns import Table, column_key

MAX_BYTES = 2 << 30
MAX_TITLE_LINES = 30
SEPARATORS = ",\t;|"

Wanted = Collection[str | tuple[str, ...]]


def read_table(source: Any, required: Wanted = ()) -> Table:
    """Read a path, a list of dicts, a dict of columns, or a pandas, Polars or Arrow table.

    `required` names the columns that must be there; a tuple offers alternatives. They are also how the header and the
    separator of a text file are found.
    """
    if isinstance(source, str | os.PathLike):
        table = _read_file(Path(source), required)
    else:
        table = _read_memory(source, "the data")
    if missing := _missing(table.names, required):
        found = ", ".join(repr(name[:40]) for name in table.names[:20]) or "none"
        raise InputError(f"{table.origin} has no column {missing[0]}. Its columns: {found}.")
    if not len(table):
        raise InputError(f"{table.origin} has no rows.")
    return table


def read_bytes(path: Path) -> bytes:
    """A data file's content, unpacked if its name ends in .gz."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if content is None or len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GiB.")
    return content


def _read_file(path: Path, required: Wanted) -> Table:
    content, origin = read_bytes(path), str(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".pq"):
        return _read_parquet(content, origin)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{origin} is a workbook. Save the sheet as CSV UTF-8.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{origin} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8).") from None
    if not text.strip():
        raise InputError(f"{origin} is empty.")
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _read_json(text, origin)
    return _read_separated(text, origin, required)


def _read_parquet(content: bytes, origin: str) -> Table:
    import pyarrow.parquet

    try:
        return _read_memory(pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read(), origin)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{origin} is not a readable Parquet file: {error}") from None


def _read_json(text: str, origin: str) -> Table:
    """One document, or one object a line, whichever of the two extensions it was saved under."""
    try:
        document = json.loads(text)
    except RecursionError:
        raise InputError(f"{origin} is nested too deeply.") from None
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"{origin}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    else:
        is_one_row = isinstance(document, dict) and not all(isinstance(value, list) for value in document.values())
        return _read_memory([document] if is_one_row else document, origin)
    records, lines = [], []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                records.append(from_json(line))
            except ValueError as error:
                raise InputError(f"{origin}, line {number}: not valid JSON ({error}).") from None
            lines.append(number)
    return _from_records(records, origin, lines)


def _read_memory(data: Any, origin: str) -> Table:
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow

        data = pyarrow.table(data).to_pydict()
    if isinstance(data, Mapping):
        columns = [values.tolist() if hasattr(values, "tolist") else values for values in data.values()]
        if not all(isinstance(values, list | tuple | range) and len(values) == len(columns[0]) for values in columns):
            raise InputError(f"The columns of {origin} must be lists of one length.")
        return Table(origin, [str(name) for name in data], [list(values) for values in columns])
    if isinstance(data, str) or not isinstance(data, Iterable):
        raise InputError(f"{origin} is not a table: give a list of rows or a mapping of columns.")
    return _from_records(list(data), origin)


def _from_records(records: Sequence[Any], origin: str, lines: Sequence[int] | None = None) -> Table:
    spellings: dict[Any, None] = {}
    for index, record in enumerate(records):
        if not isinstance(record, Mapping):
            place = f"line {lines[index]}" if lines else f"row {index + 1}"
            raise InputError(f"{origin}, {place}: a row must be an object with named fields, not {record!r:.40}.")
        if record.keys() - spellings.keys():
            spellings.update(dict.fromkeys(record))
    return Table(origin, [str(name) for name in spellings], [[row.get(n) for row in records] for n in spellings], lines)


def _read_separated(text: str, origin: str, required: Wanted) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), 64 << 20))  # the default of 128 KiB is less than a long prompt
    lines = io.StringIO(text, newline="")
    skipped, separator = _find_header(list(islice(lines, MAX_TITLE_LINES)), required)
    lines.seek(0)
    reader = _split(islice(lines, skipped, None), separator)
    rows, numbers = [], []
    try:
        header = next(reader)
        for row in reader:
            if any(map(str.strip, row)) and row != header:
                rows.append(row)
                numbers.append(skipped + reader.line_num)
    except csv.Error as error:
        raise InputError(f"{origin}, line {skipped + reader.line_num}: {error}.") from None
    if not _missing(header, required):
        for row, number in zip(rows, numbers, strict=True):
            if len(row) > len(header) and any(map(str.strip, row[len(header) :])):
                raise InputError(
                    f"{origin}, line {number}: {len(row)} cells under a header of {len(header)}. "
                    f"Put quotes round a value that holds {separator!r}."
                )
    columns = [list(cells[1:]) for cells in islice(zip_longest(header, *rows, fillvalue=""), len(header))]
    return Table(origin, header, columns, numbers)


def _split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(lines: list[str], required: Wanted) -> tuple[int, str]:
    """The first line and separator that give the most required columns, then the most cells."""

    def fitness(candidate: tuple[int, str]) -> tuple[int, int, int]:
        index, separator = candidate
        cells = [cell for cell in next(_split([lines[index]], separator), []) if cell.strip()]
        missing = len(_missing(cells, required))
        is_complete = bool(required) and not missing
        return -missing, -index if is_complete else min(len(cells), 2) * MAX_TITLE_LINES - index, len(cells)

    return max(((index, separator) for index in range(len(lines)) for separator in SEPARATORS), key=fitness)


def _missing(names: Iterable[str], required: Wanted) -> list[str]:
    present = {column_key(name) for name in names}
    choices = [(wanted,) if isinstance(wanted, str) else wanted for wanted in required]
    return [" or ".join(map(repr, choice)) for choice in choices if present.isdisjoint(map(column_key, choice))]
