"""`jumar fit`: the theory, laid over a real system's log."""

import hashlib
from typing import Any

import numpy as np
from pydantic import Field

from jumar.engine.fitting.forecast import Calibration, Forecast, HeldOut, calibrate, forecast, hold_out
from jumar.engine.fitting.log import RiskLog, transitions
from jumar.engine.fitting.regime import Diagnosis, Regime, diagnose
from jumar.engine.fitting.regression import DriftFit
from jumar.engine.interval import Interval
from jumar.engine.task import position
from jumar.experiments.job import Data, JobSettings, Summary, finish, job, running
from jumar.store.risk_logs import LogColumns, read_risk_log

HELD_OUT_SHARE = 0.4  # the paper fits three runs and holds out two
FORECAST_POINTS = 200


class FitSettings(JobSettings, LogColumns):
    log: Data = Field(kw_only=False)
    """A CSV, TSV, JSON Lines or Parquet file with columns run, round and risk, or a run folder."""
    target: float | None = Field(default=None, gt=0, le=1)
    """Forecast how many more rounds it takes to reach this risk."""


class Fit(Summary):
    regime: Regime
    reason: str
    runs: int
    rounds: int
    beta: Interval | None = None
    c1: Interval | None = None
    c2: Interval | None = None
    gamma: Interval | None = None
    nu: Interval | None = None
    floor: Interval | None = None
    regression: DriftFit | None
    """Assumption 3's line, whatever the regime."""
    forecast: Forecast | None
    held_out: HeldOut | None
    calibration: Calibration | None
    notes: list[str]


@job(FitSettings)
def fit(settings: FitSettings) -> Fit:
    """Find the regime, the constants and a forecast in a log of risks. Intervals are at 95%."""
    log, names = read_risk_log(settings.log, settings)
    columns = {name: column for name, column in vars(log).items() if column is not None}
    content = hashlib.sha256(b"".join(column.tobytes() for column in columns.values())).hexdigest()
    with running("fit", settings, log=[names, content]) as run:
        steps = transitions(log)
        diagnosis = diagnose(steps)
        is_decided, runs = diagnosis.regime != "undecided", len(log.starts)
        rises = [f"{steps.rose.sum():,} rounds raised the risk, which the gated fit does not model."]
        summary = Fit(
            regime=diagnosis.regime,
            reason=diagnosis.reason,
            runs=runs,
            rounds=len(steps.before),
            **_constants(diagnosis),
            regression=diagnosis.drift,
            forecast=forecast(diagnosis, log.last_risks, settings.target) if settings.target and is_decided else None,
            held_out=hold_out(log, _held_out(log, names, settings.seed), diagnosis) if runs > 1 else None,
            calibration=None if log.oracle is None else calibrate(log, steps),
            notes=[*steps.notes, *(rises if diagnosis.gated and steps.rose.any() else [])],
        )
        if run.path:
            run.write_table("risks", columns | {"run": np.array(names)[log.run]})
            run.write_table("curve", _curve(log, diagnosis))
        return finish(run, summary)


def _constants(diagnosis: Diagnosis) -> dict[str, Any]:
    if gated := diagnosis.gated:
        return {"beta": gated.acceptance.beta, "c1": gated.acceptance.c1, "c2": gated.c2}
    return dict(diagnosis.drift or {})


def _held_out(log: RiskLog, names: list[str], seed: int) -> Any:
    """Chosen by a hash of the seed and the run's name, so the order of the rows does not matter."""
    ranked = sorted(log.run[log.starts], key=lambda run: position(seed, names[run]))
    return np.isin(np.arange(len(names)), ranked[: max(round(HELD_OUT_SHARE * len(ranked)), 1)])


def _curve(log: RiskLog, diagnosis: Diagnosis) -> dict[str, Any]:
    """The mean seen and the mean fitted, on to twice the log's length."""
    ages, seen = log.mean_curve()
    rounds = np.unique(np.geomspace(1, 2 * ages[-1] + 2, FORECAST_POINTS).astype(np.int64)) - 1
    columns = {"round": rounds, "seen": np.interp(rounds, ages, seen, right=np.nan)}
    if (fitted := diagnosis.curve(seen[0], rounds)) is not None:
        columns["fitted"] = fitted
    if diagnosis.gated:
        columns["bound"] = diagnosis.gated.bound(seen[0], rounds)
    return columns
