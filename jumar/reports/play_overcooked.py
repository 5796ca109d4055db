"""The report of `jumar play overcooked`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from jumar.engine.overcooked.layout import Layout
from jumar.reports import fit
from jumar.reports.blocks import Block, Code, Folded, Heading, Picture, Plot, Table, Text
from jumar.reports.proposals import acceptance_table, cost_table, rows_of
from jumar.reports.replay import draw_replay
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Arms = dict[str, dict[str, Any]]


def overview(summary: dict[str, Any]) -> list[Block]:
    arms, limits = summary["arms"], summary["limits"]

    def row(name: str, arm: dict[str, Any]) -> list[Any]:
        first = arm["first_delivery"]
        missed = f", none in {1 - arm['delivered']:.1%}" * (arm["delivered"] < 1)
        tick = _with_interval(first, 1) + missed if first else "none"
        return [
            name,
            _with_interval(arm, 1),
            f"{arm['of_optimum']:.1%}",
            tick,
            f"{arm['of_best_pace']:.1%}",
            arm["seeds"],
        ]

    columns = ["Arm", "Score [95%]", "Of the optimum", "First delivery", "Of the best pace", "Seeds"]
    blocks: list[Block] = [
        Table(columns, [row(*arm) for arm in arms.items()]),
        Text(
            f"{summary['layout'] or 'Your kitchen'}, {summary['horizon']} ticks. Without counters or under-filled "
            f"pots, the optimum is {limits['optimum']} and the first delivery takes {limits['first_delivery']} ticks. "
            f"The macros allow {'' if limits['macros_proved'] else 'at least '}{limits['macros']}."
        ),
    ]
    if any(arm["risk"] for arm in arms.values()):
        blocks.append(Text(f"The memory arms were played by {summary['source']}."))
    if unread := sum(arm["replies_unread"] for arm in arms.values()):
        blocks.append(Text(f"{unread:,} replies named no macro or no roles, so a cook waited or both were flexible."))
    if (gates := _gates(arms)).rows:
        blocks.append(gates)
    if summary["unfinished"]:
        blocks.append(Text(f"The budget ended before all seeds of: {', '.join(summary['unfinished'])}."))
    return blocks


def details(run: StoredRun) -> list[Block]:
    summary = run.summary()
    arms, audits = summary["arms"], run.table("audits")
    plots: list[Block] = [Plot(partial(_draw_scores, summary), "Mean scores, with 95% intervals over seeds.")] * bool(
        arms
    )
    if audits:
        caption = "The oracle risk of the memory held, averaged over the audited seeds."
        plots.append(Plot(partial(_draw_risks, audits), caption))
    blocks = [*_replays(run, summary), *[Heading("Scores and risks")] * bool(plots), *plots]
    if summary["fit"]:
        blocks += [Heading(f"The theory, fitted to {summary['fitted_arm']}"), *fit.overview(summary["fit"])]
    if memories := [Folded(name, [Code(arm["memory"])]) for name, arm in arms.items() if arm["memory"]]:
        blocks += [Heading("The first seed's last memories"), *memories]
    return [*blocks, Heading("Cost"), cost_table(summary["usage"])] if summary["usage"] else blocks


def _with_interval(score: dict[str, Any], digits: int) -> str:
    interval = f" [{score['low']:.{digits}f}, {score['high']:.{digits}f}]" if score["sd"] else ""
    return f"{score['mean']:.{digits}f}{interval}"


def _gates(arms: Arms) -> Table:
    audited = acceptance_table(arms)
    rates = {name: counts for name, *counts in audited.rows}
    rows = [
        [name, _with_interval(arm["risk"], 3), round(arm["gate_episodes"]), *rates.get(name, ["", ""] * bool(rates))]
        for name, arm in arms.items()
        if arm["risk"]
    ]
    return Table(["Arm", "Last risk [95%]", "Gate episodes a seed", *(audited.columns[1:] if rates else ())], rows)


def _replays(run: StoredRun, summary: dict[str, Any]) -> list[Block]:
    """The grounded arm's is open, or else the last arm's."""
    frames, layout = rows_of(run.table("replays")), Layout(tuple(summary["grid"]))
    pictures = {
        arm: Picture(
            draw_replay(layout, [frame for frame in frames if frame["arm"] == arm]),
            f"The first test episode of {arm}, in the first seed.",
        )
        for arm in dict.fromkeys(frame["arm"] for frame in frames)
    }
    if not pictures:
        return []
    shown = pictures.pop("grounded" if "grounded" in pictures else [*pictures][-1])
    return [Heading("Replay"), shown, *(Folded(arm, [picture]) for arm, picture in pictures.items())]


def _draw_scores(summary: dict[str, Any], axes: "Axes") -> None:
    arms: Arms = summary["arms"]
    reaches = [[abs(arm[end] - arm["mean"]) if arm["sd"] else 0 for arm in arms.values()] for end in ("low", "high")]
    axes.bar([*arms], [arm["mean"] for arm in arms.values()], yerr=reaches, capsize=3, color="#7ba3d0")
    for name, label, style in (("optimum", "optimum", "-"), ("macros", "best with macros", "--")):
        axes.axhline(summary["limits"][name], color="#566173", linewidth=1, linestyle=style, label=label)
    axes.set(ylabel="score", ylim=(0, 1.18 * summary["limits"]["optimum"]))
    axes.tick_params(axis="x", labelsize=7)
    axes.legend(ncols=2, loc="upper right")


def _draw_risks(audits: dict[str, list[Any]], axes: "Axes") -> None:
    """Seeds make different numbers of proposals, and each keeps its last risk from there on."""
    arms, runs, risks = (np.array(audits[name]) for name in ("arm", "run", "risk"))
    for arm in dict.fromkeys(audits["arm"]):
        own = arms == arm
        seeds = np.split(risks[own], np.flatnonzero(runs[own][1:] != runs[own][:-1]) + 1)
        longest = max(map(len, seeds))
        axes.plot(np.mean([np.pad(seed, (0, longest - len(seed)), "edge") for seed in seeds], axis=0), label=arm)
    axes.set(xlabel="proposals", ylabel="risk")
    axes.locator_params(axis="x", integer=True)
    axes.legend(ncols=3)
