"""The page of `jumar check`."""

from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from jumar.reports.blocks import Block, Folded, Heading, Plot, Table, Text
from jumar.reports.plots import curve_with_band, scale_to_fit
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES, MOST_ROWS = 4, 400
COLOURS = {"holds": "#11733a", "refuted": "#b3261e", "undecided": "#c98a00"}
Row = dict[str, Any]


def overview(summary: dict[str, Any]) -> list[Block]:
    checks, columns = summary["checks"], ("name", "verdict", "cases", "runs", "tightest", "loosest")
    return [
        Table(["check", *columns[1:]], [[check[name] for name in columns] for check in checks]),
        *(Text(f"{check['name']}: {check['verdict']}. {check['reason']}") for check in checks if check["reason"]),
        Text(
            f"Simulated runs. Each verdict is wrong with chance at most {summary['error_rate']:g}, over all its cases "
            f"and rounds. A tight bound holds to within {100 * summary['tolerance']:g}%. "
            "Tightness 1 means that the bound is reached."
        ),
    ]


def details(run: StoredRun) -> list[Block]:
    table = run.table("comparisons")
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    blocks: list[Block] = []
    for check in run.summary()["checks"]:
        own = [row for row in rows if row["check"] == check["name"]]
        blocks += [Heading(f"{check['name']}: {check['verdict']}"), Text(check["statement"])]
        if curves := _curves(own):
            caption = "Measured (solid, with its interval) and claimed (dashed), for some of the cases."
            blocks.append(Plot(partial(_draw_curves, curves), caption))
        if any(row["tightness"] is not None for row in own):
            caption = "Tightness of every comparison, by case, in the order of the table. Past 1, the bound is crossed."
            blocks.append(Plot(partial(_draw_tightness, own), caption))
        blocks.append(Folded(f"{len(own):,} comparisons", [_table(own)]))
    return blocks


def _table(rows: list[Row]) -> Table:
    shown = rows if len(rows) <= MOST_ROWS else sorted(rows, key=lambda row: row["verdict"] == "holds")[:MOST_ROWS]
    cells = [
        [r["case"], r["quantity"], r["t"], r, f"{r['relation']} {r['bound']:.4g}", r["method"], r["verdict"]]
        for r in shown
    ]
    return Table(["case", "quantity", "round", "measured", "claim", "by", "verdict"], cells)


def _curves(rows: list[Row]) -> list[list[Row]]:
    """Refuted cases come first. Otherwise the cases that fit on one pair of axes with the first do."""
    by_case = defaultdict(list)
    for row in rows:
        if row["quantity"] == rows[0]["quantity"]:
            by_case[row["case"]].append(row)
    curves = [sorted(own, key=lambda row: row["t"]) for own in by_case.values() if len(own) > 2]

    def order(curve: list[Row]) -> tuple[bool, bool]:
        return all(row["verdict"] != "refuted" for row in curve), curve[-1]["bound"] < 1e-14

    return sorted(curves, key=order)[:MOST_CURVES]


def _draw_curves(curves: list[list[Row]], axes: "Axes") -> None:
    for rows in curves:
        t, estimate, low, high, bound = (
            [row[name] for row in rows] for name in ("t", "estimate", "low", "high", "bound")
        )
        colour = curve_with_band(axes, t, estimate, low, high, rows[0]["case"])
        axes.plot(t, bound, "--", color=colour, linewidth=1)
    scale_to_fit(axes, "round", curves[0][0]["quantity"])
    axes.legend(fontsize=6.5)


def _draw_tightness(rows: list[Row], axes: "Axes") -> None:
    places = {case: place for place, case in enumerate(dict.fromkeys(row["case"] for row in rows), 1)}
    for verdict, colour in COLOURS.items():
        own = [row for row in rows if row["verdict"] == verdict and row["tightness"] is not None]
        if own:
            ratios = np.clip([row["tightness"] for row in own], 0, 10)
            axes.plot([places[row["case"]] for row in own], ratios, "o", color=colour, alpha=0.45, label=verdict)
    axes.axhline(1, color="#566173", linewidth=1, linestyle="--")
    axes.set(xlabel="case", ylabel="tightness", ylim=(0, max(1.1, axes.get_ylim()[1])), xlim=(0.5, len(places) + 0.5))
    axes.locator_params(axis="x", integer=True)
    axes.legend(loc="lower right")
