"""The report of `jumar agents eval`."""

from typing import TYPE_CHECKING, Any

from jumar.reports.blocks import Block, Code, Folded, Heading, Plot, Table, Text
from jumar.reports.search import OUTCOMES, draw_standings, misses
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def overview(summary: dict[str, Any]) -> list[Block]:
    agents = summary["agents"]
    rows = [
        [
            *(agent["number"], agent["name"], agent, agent["gain"], agent["calls"], round(agent["tokens"])),
            *(agent["outcomes"].get(outcome, 0) for outcome in OUTCOMES),
        ]
        for agent in agents
    ]
    columns = ["Number", "Agent", "Score", "Gain over the first", "Calls", "Tokens", *map(str.title, OUTCOMES)]
    notes = [
        f"{summary['questions']:,} questions, with 95% intervals. Calls and tokens are for one question.",
        "The highest of many scores is likely to be too high." * (len(agents) > 2),
        f"{summary['left_out']:,} that the search had used were left out." * bool(summary["left_out"]),
    ]
    blocks: list[Block] = [Table(columns, rows), Text(" ".join(filter(None, notes)))]
    if unfinished := summary["unfinished"]:
        blocks.append(Text(f"The budget did not reach: {', '.join(agent['name'] for agent in unfinished)}."))
    failing = [agent for agent in agents if agent["errors"]]
    return blocks + [Text(f"{agent['name']} crashed: {agent['first_error'].splitlines()[-1]}") for agent in failing]


def details(run: StoredRun) -> list[Block]:
    agents, missed = run.summary()["agents"], misses(run)

    def draw(axes: "Axes") -> None:
        draw_standings(axes, {agent["number"]: agent for agent in agents}, "agents")

    blocks: list[Block] = [Plot(draw, "Score against cost, by the agent's number.")] if len(agents) > 1 else []
    blocks.append(Heading("Questions that were missed"))
    for agent in agents:
        error = [Code(agent["first_error"])] if agent["errors"] else []
        blocks.append(Folded(f"{agent['number']}. {agent['name']}", [*error, *missed.get(agent["id"], [])]))
    return blocks
