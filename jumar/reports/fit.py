"""The page of `jumar fit`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from jumar.engine.fitting.log import RiskLog, Transitions, transitions
from jumar.reports.blocks import Block, Heading, Plot, Table, Text, cell_text
from jumar.reports.plots import scale_to_fit
from jumar.store.risk_logs import LogColumns, read_risk_log
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_RUNS, MOST_DOTS, BINS = 20, 1500, 10
CONSTANTS = ("beta", "c1", "c2", "gamma", "nu", "floor")


def overview(summary: dict[str, Any]) -> list[Block]:
    blocks: list[Block] = [
        Text(f"Regime: {summary['regime']}. {summary['reason']}"),
        Text(f"Runs: {summary['runs']:,}. Rounds: {summary['rounds']:,}."),
    ]
    if rows := [[name, summary[name]] for name in CONSTANTS if summary[name]]:
        blocks.append(Table(["constant", "estimate [95% interval]"], rows))
    if forecast := summary["forecast"]:
        blocks.append(Text(_forecast(forecast)))
    if held := summary["held_out"]:
        bound = f" Theorem 5's bound: {_agreement(held['bound_r'], held['bound_rmse'])}." if held["bound_rmse"] else ""
        blocks.append(Text(f"On {held['runs']:,} held-out runs: {_agreement(held['r'], held['rmse'])}.{bound}"))
    if check := summary["calibration"]:
        columns = ["verifier against oracle: r", "bias", "least L", "acceptances that harmed"]
        blocks.append(
            Table(columns, [[check["r"], check["bias"], check["least_l"] or "none", check["harmful_accepted"]]])
        )
    return blocks + [Text(note) for note in summary["notes"]]


def _agreement(r: float | None, rmse: float) -> str:
    return f"RMSE {rmse:.3g}" if r is None else f"r {r:.3f}, RMSE {rmse:.3g}"


def _forecast(forecast: dict[str, Any]) -> str:
    journey = f"From risk {forecast['start']:.4g} to {forecast['target']:.4g}"
    if not forecast["rounds"]:
        return f"{journey}: the target is not clearly above the floor, so more rounds are not expected to reach it."
    bound = "" if forecast["bound"] is None else f" Theorem 5's bound gets there in {forecast['bound']:,}."
    return (
        f"{journey}: {cell_text({k: round(v) for k, v in forecast['rounds'].items()})} more rounds on average.{bound}"
    )


def details(run: StoredRun) -> list[Block]:
    summary, (log, _) = run.summary(), read_risk_log(run.path, LogColumns())
    steps = transitions(log)
    blocks: list[Block] = [
        Heading("The fit"),
        Plot(partial(_draw_runs, log, run.table("curve")), "The runs (grey), their mean, and the fitted process."),
    ]
    if line := summary["regression"]:
        caption = "Assumption 3: the next risk against the present one. A floor is where the line meets the diagonal."
        blocks.append(Plot(partial(_draw_regression, steps, line), caption))
    if summary["beta"]:
        blocks.append(Plot(partial(_draw_acceptance, steps, summary), "Assumption 5: how often a round is accepted."))
    if summary["calibration"]:
        blocks.append(
            Plot(partial(_draw_dots, log.risk, log.oracle, "verifier's risk", "oracle's risk"), "Calibration.")
        )
    return blocks


def _draw_runs(log: RiskLog, curve: dict[str, list[Any]], axes: "Axes") -> None:
    ages = log.age
    for start, end in list(zip(log.starts, [*log.starts[1:], len(ages)], strict=True))[:MOST_RUNS]:
        rows = slice(start, end, -(-(end - start) // MOST_DOTS))
        axes.plot(ages[rows], log.risk[rows], color="#b8bfca", linewidth=0.7)
    for name, label, style in (("seen", "mean", "-"), ("fitted", "fitted", "-"), ("bound", "Theorem 5's bound", "--")):
        if name in curve:
            axes.plot(curve["round"], np.array(curve[name], float), style, label=label)
    scale_to_fit(axes, "round", "risk")


def _draw_dots(x: Any, y: Any, x_label: str, y_label: str, axes: "Axes") -> None:
    every = -(-len(x) // MOST_DOTS)
    axes.plot(x[::every], y[::every], ".", alpha=0.35)
    axes.axline((0, 0), slope=1, color="#566173", linewidth=1, linestyle="--")
    axes.set(xlabel=x_label, ylabel=y_label)


def _draw_regression(steps: Transitions, line: dict[str, Any], axes: "Axes") -> None:
    _draw_dots(steps.before, steps.after, "risk", "next risk", axes)
    ends = np.array([0, steps.before.max()])
    axes.plot(ends, (1 - line["gamma"]["estimate"]) * ends + line["nu"]["estimate"])


def _draw_acceptance(steps: Transitions, summary: dict[str, Any], axes: "Axes") -> None:
    logs, accepted = np.log(steps.before[steps.telling]), steps.accepted[steps.telling]
    place = np.unique(np.searchsorted(np.linspace(logs.min(), logs.max(), BINS), logs), return_inverse=True)[1]
    counts = np.bincount(place)
    axes.plot(np.exp(np.bincount(place, logs) / counts), np.bincount(place, accepted) / counts, "o", label="seen")
    risks = np.exp(np.linspace(logs.min(), logs.max(), 100))
    axes.plot(risks, np.minimum(summary["c1"]["estimate"] * risks ** summary["beta"]["estimate"], 1), label="fitted")
    axes.set(xlabel="risk", ylabel="share accepted", xscale="log", ylim=(-0.03, 1.03))
    axes.legend()
