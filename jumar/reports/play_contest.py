"""The report of `jumar play contest`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from jumar.reports.blocks import Block, Code, Folded, Heading, Plot, Table, Text
from jumar.reports.proposals import acceptance_table, cost_table
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def overview(summary: dict[str, Any]) -> list[Block]:
    def row(name: str, arm: dict[str, Any]) -> list[Any]:
        interval = "" if arm["low"] is None else f"[{arm['low']:.2f}, {arm['high']:.2f}]"
        switched = "" if arm["switched_in_two"] is None else f"{arm['switched_in_two']:.1%}"
        return [name, f"{arm['mean']:.2f}", interval, f"{arm['of_oracle']:.1%}", arm["seeds"], switched][: len(columns)]

    columns = ["Arm", "Reward", "95% interval", "Of the oracle", "Seeds"]
    columns += ["Switched in 2 rounds"] * (summary["setting"] == "drift")
    ceiling = f"{summary['ceiling']:.2f} ({summary['ceiling'] / summary['oracle']:.1%})"
    blocks: list[Block] = [
        Table(columns, [row(*arm) for arm in summary["arms"].items()]),
        Text(f"Setting {summary['setting']}. Agents who cannot see ahead can expect at most {ceiling}."),
    ]
    if any(arm["acceptance"] for arm in summary["arms"].values()):
        blocks.append(Text(f"The memory arms were played by {summary['source']}."))
    if summary["unfinished"]:
        blocks.append(Text(f"The budget ended before all seeds of: {', '.join(summary['unfinished'])}."))
    return blocks


def details(run: StoredRun) -> list[Block]:
    summary = run.summary()
    blocks = [each for name in ("reward", "risk") for each in _by_round(run.table(f"{name}s"), name, summary["arms"])]
    if (acceptance := acceptance_table(summary["arms"])).rows:
        exact = "Harmful means a higher risk. The verifier is exact here, so the grounded arm cannot err."
        blocks += [Heading("Proposals"), Text(exact), acceptance]
    for name, arm in summary["arms"].items():
        blocks += [Folded(f"The last memory of {name}, first seed", [Code(arm["memory"])])] if arm["memory"] else []
    return [*blocks, Heading("Cost"), cost_table(summary["usage"])] if summary["usage"] else blocks


def _by_round(table: dict[str, list[Any]], column: str, every_arm: Iterable[str]) -> list[Block]:
    def draw(axes: "Axes") -> None:
        arms, rounds, values = (np.array(table[name]) for name in ("arm", "round", column))
        for colour, arm in enumerate(every_arm):
            if (own := arms == arm).any():
                axes.plot(np.bincount(rounds[own], values[own]) / np.bincount(rounds[own]), f"C{colour}.-", label=arm)
        axes.set(xlabel="round", ylabel=column)
        axes.locator_params(axis="x", integer=True)
        axes.set_position((0.1, 0.14, 0.69, 0.79))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return [Heading(f"{column.capitalize()} by round"), Plot(draw, "The mean over seeds.")] if table["arm"] else []
