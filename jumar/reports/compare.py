"""The report of `jumar compare`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jumar.reports.blocks import Block, Folded, Plot, Table, Text
from jumar.store.results import some
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LISTED_ITEMS = 50


def overview(summary: dict[str, Any]) -> list[Block]:
    ties = summary["items"] - summary["wins"] - summary["losses"]
    scores = [summary[name] for name in ("verdict", "old", "new", "gain", "wins", "losses")]
    blocks: list[Block] = [
        Table(["Verdict", "Old", "New", "Gain", "Wins", "Losses", "Ties"], [[*scores, ties]]),
        Text(_guarantee(summary)),
    ]
    if summary["verdict"] == "undecided":
        smallest = summary["smallest_gain"]
        limit = (
            "They are too few to prove any gain"
            if smallest is None
            else f"Even with no losses, they could not prove a gain much below {smallest:.3g}"
        )
        blocks.append(Text(f"{limit}. Undecided does not mean equal."))
    if summary["require"]:
        wanted = "better" if summary["require"] == "better" else f"not worse by {summary['margin']:g} or more"
        loss = -summary["gain"]["low"]
        doubt = f": a loss of up to {loss:.3g} is not ruled out" if loss > 0 else ""
        blocks.append(Text(f"Required: {wanted}. " + ("Proved." if summary["passed"] else f"Not proved{doubt}.")))
    for side in ("old", "new"):
        if ids := summary[f"only_{side}"]:
            blocks.append(Text(f"Left out, since only {side.upper()} has them: {some(ids)}."))
    return blocks


def details(run: StoredRun) -> list[Block]:
    pairs, summary = run.table("pairs"), run.summary()
    gains = np.subtract(pairs["new"], pairs["old"]) * (-1 if run.manifest.config["lower_is_better"] else 1)

    def draw(axes: "Axes") -> None:
        widest = np.abs(gains).max()
        axes.hist(gains[gains != 0], bins=40, range=(-widest, widest))
        axes.axvline(0, color="grey", linewidth=1)
        axes.set(xlabel="gain on an item", ylabel="items")

    is_graded = len(np.unique(np.abs(gains[gains != 0]))) > 1  # otherwise the wins and losses have said it all
    blocks: list[Block] = [Plot(draw, "The items whose score changed.")] if is_graded else []
    for title, losses, count in (("losses", gains, summary["losses"]), ("wins", -gains, summary["wins"])):
        largest = np.argsort(losses, kind="stable")[: min(count, LISTED_ITEMS)]
        if count:
            table = Table(list(pairs), [[column[row] for column in pairs.values()] for row in largest])
            blocks.append(Folded(f"The largest {title} ({len(largest)} of {count:,})", [table]))
    return blocks


def _guarantee(summary: dict[str, Any]) -> str:
    items, groups = summary["items"], summary["groups"]
    units = f"{items:,} independent items" if groups == items else f"{items:,} items in {groups:,} independent groups"
    sizes = "" if groups == items else " and grouped"
    bar = f" `better` means by more than {summary['min_gain']:g}." if summary["min_gain"] else ""
    return (
        f"Judged on {units}. Each end of the gain's interval is wrong with probability at most {summary['delta']:g}, "
        f"about items drawn{sizes} like these, provided that NEW was not chosen on them.{bar}"
    )
