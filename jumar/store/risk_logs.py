"""Reading a user's log of risks, or the one that a run folder keeps."""

from pathlib import Path
from typing import Any

import numpy as np

from jumar.engine.errors import InputError
from jumar.engine.fitting.log import RiskLog
from jumar.engine.settings import Settings
from jumar.store.columns import Table
from jumar.store.runs import StoredRun
from jumar.store.tables import read_table

ORACLE_NAMES = ("oracle", "oracle_risk")


class LogColumns(Settings):
    run_column: str = "run"
    """The column that names the run."""
    round_column: str = "round"
    """The column that counts the rounds."""
    risk_column: str = "risk"
    """The column with the risk of the memory held after that round, from 0 to 1."""
    accepted_column: str | None = None
    """The column that says whether the round's proposal was accepted. By default `accepted`, if there is one."""
    oracle_column: str | None = None
    """The column with a risk measured apart from the gate. By default `oracle` or `oracle_risk`, if there is one."""


def read_risk_log(source: Any, columns: LogColumns) -> tuple[RiskLog, list[str]]:
    """The log, and the names of its runs. A round with a blank risk counts as missing."""
    if isinstance(source, Path) and source.is_dir():
        job, source = StoredRun(source).manifest.job, source / "risks.parquet"
        if not source.exists():
            raise InputError(
                f"{source.parent} holds no log of risks: it is an unfinished run, or jumar {job} keeps none."
            )
    named = [name for name in (columns.accepted_column, columns.oracle_column) if name]
    table = read_table(source, [columns.run_column, columns.round_column, columns.risk_column, *named])
    names, run = np.unique(table.labels(columns.run_column), return_inverse=True)
    rounds, risk = table.numbers(columns.round_column), _shares(table, columns.risk_column)
    _require(table, columns.round_column, (rounds == rounds.round()) & (abs(rounds) < 1e15), "a whole number")
    order = np.lexsort((rounds, run))
    if len(repeated := np.flatnonzero((np.diff(run[order]) == 0) & (np.diff(rounds[order]) == 0))):
        row = order[repeated[0] + 1]
        raise InputError(f"{table.place(row)}: round {rounds[row]:.0f} of run {str(names[run[row]])!r} is there twice.")
    if np.isnan(risk).all():
        raise InputError(f"{table.origin} has no number in {columns.risk_column!r}.")
    accepted = None
    if (name := columns.accepted_column or "accepted") in table:
        marks = table.numbers(name, allow_blank=True)
        _require(table, name, np.isnan(marks) | np.isin(marks, (0, 1)), "true or false")
        accepted = None if np.isnan(marks).all() else marks == 1
    oracle_name = columns.oracle_column or next((name for name in ORACLE_NAMES if name in table), None)
    log = RiskLog(run, rounds.astype(np.int64), risk, accepted, _shares(table, oracle_name) if oracle_name else None)
    return log.only(order[~np.isnan(risk[order])]), names.tolist()


def _shares(table: Table, name: str) -> Any:
    values = table.numbers(name, allow_blank=True)
    _require(table, name, ~((values < 0) | (values > 1)), "between 0 and 1")
    return values


def _require(table: Table, name: str, is_sound: Any, what: str) -> None:
    if not is_sound.all():
        row = int(is_sound.argmin())
        raise InputError(f"{table.place(row)}: {name!r} must be {what}, not {table[name][row]!r}.")
