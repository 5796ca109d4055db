"""The page of `jumar simulate`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from jumar.reports.blocks import Block, Folded, Heading, Plot, Table, Text, cell_text
from jumar.reports.plots import curve_with_band, scale_to_fit
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES, MOST_ROWS = 10, 200


def overview(summary: dict[str, Any]) -> list[Block]:
    curves = summary["results"]
    blocks: list[Block] = [Text(f"{summary['runs']:,} simulated runs of each curve, with {cell_text(_fixed(curves))}.")]
    if len(curves) == 1:
        blocks.append(_table([({}, curves[0], slot) for slot in range(len(curves[0]["t"]))]))
    else:
        fixed = _fixed(curves)
        blocks.append(_table([(_swept(curve, fixed), curve, -1) for curve in curves]))
    if not all(all(curve["resolved"]) for curve in curves):
        blocks.append(
            Text("Where a mean is not resolved it rests on runs too rare to be sampled, and is likely too low.")
        )
    return blocks


def details(run: StoredRun) -> list[Block]:
    every = run.summary()["results"]
    fixed = _fixed(every)
    curves = {cell_text(_swept(curve, fixed)): curve for curve in every[:: -(-len(every) // MOST_CURVES)]}
    shown = "" if len(curves) == len(every) else f" {len(curves)} of the {len(every)} curves are shown."
    blocks: list[Block] = [
        Heading("Curves"),
        Plot(partial(_draw_means, curves, "risk"), f"The mean risk, with 95% intervals.{shown}"),
        Plot(partial(_draw_bands, curves), "The median run, and the middle 50% and 90% of the first block of runs."),
    ]
    for name in every[0]["others"]:
        blocks.append(Plot(partial(_draw_means, curves, name), f"The mean of {name}, with 95% intervals."))
    if len(every) > 1:
        for label, curve in curves.items():
            blocks.append(Folded(label, [_table([({}, curve, slot) for slot in range(len(curve["t"]))])]))
    return blocks


def _fixed(curves: list[dict[str, Any]]) -> dict[str, Any]:
    first = curves[0]["params"]
    return {k: v for k, v in first.items() if v is not None and all(curve["params"][k] == v for curve in curves)}


def _swept(curve: dict[str, Any], fixed: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in curve["params"].items() if name not in fixed and value is not None}


def _table(points: list[tuple[dict[str, Any], dict[str, Any], int]]) -> Table:
    is_doubtful = not all(curve["resolved"][slot] for _, curve, slot in points)
    rows = []
    for swept, curve, slot in points[:: -(-len(points) // MOST_ROWS)][:-1] + points[-1:]:
        row = swept | {"t": curve["t"][slot], "mean": curve["mean"][slot], "stderr": curve["stderr"][slot]}
        row |= {name: series["mean"][slot] for name, series in curve["others"].items()}
        if is_doubtful:
            row |= {"resolved": curve["resolved"][slot], "exact": curve["exact"] and curve["exact"][slot]}
        rows.append(row)
    return Table(list(rows[0]), [[row.get(name) for name in rows[0]] for row in rows])


def _draw_means(curves: dict[str, Any], name: str, axes: "Axes") -> None:
    for label, curve in curves.items():
        series = curve if name == "risk" else curve["others"][name]
        mean, radius = np.array(series["mean"]), 1.96 * np.array(series["stderr"])
        if name == "risk":
            mean[~np.array(curve["resolved"])] = np.nan
        colour = curve_with_band(axes, curve["t"], mean, mean - radius, mean + radius, label)
        if name == "risk" and not all(curve["resolved"]):
            kind = "exact" if curve["exact"] else "not resolved"
            axes.plot(curve["t"], curve["exact"] or curve["mean"], ":", color=colour, label=f"{label} {kind}")
    scale_to_fit(axes, "round", name)


def _draw_bands(curves: dict[str, Any], axes: "Axes") -> None:
    for label, curve in curves.items():
        lowest, low, median, high, highest = curve["quantiles"].values()
        colour = curve_with_band(axes, curve["t"], median, low, high, label)
        axes.fill_between(curve["t"], lowest, highest, color=colour, alpha=0.1, linewidth=0)
    scale_to_fit(axes, "round", "risk")
