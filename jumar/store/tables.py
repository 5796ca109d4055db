"""The one reader of users' tables: CSV, TSV, JSON, JSON Lines and Parquet, gzipped or not, or data in memory."""

import csv
import gzip
import io
import os
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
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
        document = from_json(text)  # unlike `json`, it refuses half of a surrogate pair, which no file could store
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            raise InputError(f"{origin} is nested too deeply.") from None
        if not str(error).startswith("trailing characters"):
            raise InputError(f"{origin} is not valid JSON: {error}.") from None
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

    def read(quoting: int) -> Table:
        lines.seek(0)
        dialect = {"delimiter": separator, "skipinitialspace": True, "quoting": quoting, "strict": True}
        return _read_rows(csv.reader(islice(lines, skipped, None), **dialect), origin, required, skipped)  # type: ignore[arg-type]

    try:
        return read(csv.QUOTE_MINIMAL)
    except InputError:
        if separator != "\t":
            raise
        return read(csv.QUOTE_NONE)  # in many tab-separated files a quotation mark is only text


def _read_rows(reader: Any, origin: str, required: Wanted, skipped: int) -> Table:
    cells: list[str] = []  # flat, since a million live lists would keep the garbage collector busy
    numbers: list[int] = []
    try:
        header = next(reader)
        width, is_readable = len(header), not _missing(header, required)
        for row in reader if is_readable else ():
            if row == header or not ((row and row[0].strip()) or "".join(row).strip()):
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise csv.Error(f"{len(row)} cells under a header of {width}")
                row = (row + [""] * width)[:width]
            cells += row
            numbers.append(skipped + reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{origin}, line {numbers[-1] + 1 if numbers else skipped + 2}: {error}. A value that holds "
            f"{reader.dialect.delimiter!r} or a quotation mark goes in quotes, with the marks inside it doubled."
        ) from None
    return Table(origin, header, [cells[column::width] for column in range(width)], numbers)


def _find_header(lines: list[str], required: Wanted) -> tuple[int, str]:
    """The first line and separator that give the most required columns, then the most cells."""

    def fitness(candidate: tuple[int, str]) -> tuple[int, int, int]:
        index, separator = candidate
        row = next(csv.reader([lines[index]], delimiter=separator, skipinitialspace=True), [])
        cells = [cell for cell in row if cell.strip()]
        missing = len(_missing(cells, required))
        is_complete = bool(required) and not missing
        return -missing, -index if is_complete else min(len(cells), 2) * MAX_TITLE_LINES - index, len(cells)

    return max(((index, separator) for index in range(len(lines)) for separator in SEPARATORS), key=fitness)


def _missing(names: Iterable[str], required: Wanted) -> list[str]:
    present = {column_key(name) for name in names}
    choices = [(wanted,) if isinstance(wanted, str) else wanted for wanted in required]
    return [" or ".join(map(repr, choice)) for choice in choices if present.isdisjoint(map(column_key, choice))]
