"""`jumar simulate`: the mean, spread and quantiles of a process over many runs."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from jumar.engine.errors import InputError
from jumar.engine.settings import Count, checked
from jumar.experiments.job import Summary, finish, job, running
from jumar.experiments.processes import Horizon, ProcessReference, Runs, SimulationSettings, find_process, sweep

if TYPE_CHECKING:
    from jumar.kernels.ensemble import Ensemble, Tally
    from jumar.kernels.process import Process

EFFECTIVE_RUNS = 100
"""A mean that owes its size to fewer runs than this has a standard error that cannot be trusted."""
SMALLEST_MEAN = 1e-140
"""Below it, the squares behind a standard error underflow."""


class SimulateSettings(SimulationSettings):
    process: ProcessReference = Field(kw_only=False)
    """freeform, gated, ambiguous, drift, games, leader, noisy, or your own as FILE.py:NAME."""
    runs: Runs = 100_000
    """Independent runs for each set of parameters."""
    horizon: Horizon = 1024
    """The rounds in a run."""
    points: Count = Field(default=16, le=2048)
    """How many rounds are recorded. The last is the horizon."""
    spacing: Literal["log", "linear"] | None = None
    """How the recorded rounds are spaced. Each process has its default."""
    method: Literal["auto", "step", "jump"] = "auto"
    """Take every step, or jump between events. Both follow the same law; `auto` picks the quicker."""


class Series(BaseModel):
    mean: list[float]
    stderr: list[float]


class Curve(BaseModel):
    params: dict[str, Any]
    method: str
    t: list[int]
    mean: list[float]
    stderr: list[float]
    resolved: list[bool]
    """False where the mean rests on runs too rare for this sample, and is likely too low."""
    exact: list[float] | None
    """The exact mean, given when some point is not resolved and the process has one."""
    quantiles: dict[str, list[float]]
    others: dict[str, Series]
    """What else the process observes."""


class Simulation(Summary):
    runs: int
    results: list[Curve]

    @property
    def t(self) -> NDArray[np.int64]:
        return np.array(self._only.t)

    @property
    def mean(self) -> NDArray[np.float64]:
        return np.array(self._only.mean)

    @property
    def stderr(self) -> NDArray[np.float64]:
        return np.array(self._only.stderr)

    @property
    def _only(self) -> Curve:
        if len(self.results) > 1:
            raise InputError("A sweep has several curves. Take one from `results`.")
        return self.results[0]


@job(SimulateSettings)
def simulate(settings: SimulateSettings) -> Simulation:
    """Simulate one process, or sweep its parameters."""
    from jumar.experiments.ensembles import Plan, Simulator
    from jumar.kernels.ensemble import recorded_rounds

    kind, identity = find_process(settings.process)
    processes = [checked(kind, values, "parameter") for values in sweep(settings.params)]
    rounds = recorded_rounds(settings.horizon, settings.points, settings.spacing or kind.spacing)
    plans = [Plan(process, settings.runs, rounds, settings.method) for process in processes]
    with (
        running("simulate", settings, process=identity, params=processes) as run,
        Simulator(settings, run) as simulator,
    ):
        results = simulator.simulate(plans, "Simulating")
        curves = [_curve(process, *result) for process, result in zip(processes, results, strict=True)]
        if run.path:
            run.write_table("curves", _columns(curves))
        return finish(run, Simulation(runs=settings.runs, results=curves))


def _curve(process: "Process", ensemble: "Ensemble", tally: "Tally") -> Curve:
    from jumar.kernels.ensemble import QUANTILES

    risk = tally.moments["risk"]
    with np.errstate(all="ignore"):
        effective_runs = risk.runs / (1 + risk.squares / risk.runs / risk.mean**2)
    resolved = (effective_runs >= min(EFFECTIVE_RUNS, risk.runs / 4)) & (risk.mean > SMALLEST_MEAN)
    resolved |= ensemble.kernel.is_deterministic()
    exact = None if resolved.all() else process.exact_mean(ensemble.rounds)
    return Curve(
        params=process.model_dump(),
        method=ensemble.method,
        t=list(ensemble.rounds),
        mean=risk.mean.tolist(),
        stderr=risk.stderr.tolist(),
        resolved=resolved.tolist(),
        exact=None if exact is None else exact.tolist(),
        quantiles={str(level): band.tolist() for level, band in zip(QUANTILES, tally.bands, strict=True)},
        others={
            name: Series(mean=moments.mean.tolist(), stderr=moments.stderr.tolist())
            for name, moments in tally.moments.items()
            if name != "risk"
        },
    )


def _columns(curves: list[Curve]) -> dict[str, list[Any]]:
    """A row for each set of parameters and round."""
    columns: dict[str, list[Any]] = {}
    for curve in curves:
        parts: dict[str, list[Any]] = {name: [value] * len(curve.t) for name, value in curve.params.items()}
        parts |= {"t": curve.t, "mean": curve.mean, "stderr": curve.stderr, "resolved": curve.resolved}
        parts |= {f"quantile_{level}": band for level, band in curve.quantiles.items()}
        for name, series in curve.others.items():
            parts |= {f"{name}_mean": series.mean, f"{name}_stderr": series.stderr}
        for name, values in parts.items():
            columns.setdefault(name, []).extend(values)
    return columns
