"""The report of `jumar tune`."""

from typing import TYPE_CHECKING, Any

from jumar.reports.blocks import Block, Code, Folded, Heading, Plot, Table, Text, cell_text
from jumar.reports.plots import curve_with_band, scale_to_fit
from jumar.store.files import read_text
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def overview(summary: dict[str, Any]) -> list[Block]:
    world = {name: value for name, value in summary["world"].items() if value is not None}
    return [
        Text(f"Best: {cell_text(summary['best'])}. Pass the run folder's gate.yaml to --config."),
        _scores(summary["arms"]),
        Text(
            f"Simulated runs, on seeds that the search never used, in a world with {cell_text(world)}. Whatever the "
            f"world, the certificate passes something no better in at most {summary['best']['delta']:g} of runs. "
            "The final risks hold for this world alone."
        ),
    ]


def details(run: StoredRun) -> list[Block]:
    summary = run.summary()
    frontier, trials = summary["frontier"], sorted(summary["trials"], key=lambda trial: (-trial["runs"], trial["risk"]))

    def draw(axes: "Axes") -> None:
        for arm in dict.fromkeys(point["arm"] for point in frontier):
            points = [point for point in frontier if point["arm"] == arm]
            risks = ([point["risk"][end] for point in points] for end in ("estimate", "low", "high"))
            middle, low, high = risks
            curve_with_band(axes, [point["gate"]["budget"] for point in points], middle, low, high, arm)
        axes.axvline(summary["best"]["budget"], color="grey", linewidth=1, linestyle=":")
        scale_to_fit(axes, "budget, in calls", "mean final risk")

    searched = [[trial["gate"], trial["runs"], trial["risk"]] for trial in trials]
    return [
        Heading("Final risk against calls"),
        Plot(draw, "The tuned line is the best of the search's finalists at each budget. Bands are 95% intervals."),
        _scores([point for point in frontier if point["arm"] == "tuned"]),
        Heading("gate.yaml"),
        Code(read_text(run.path / "gate.yaml")),
        Folded(f"The {len(trials)} trials", [Table(["Settings", "Runs", "Risk on the search's seeds"], searched)]),
    ]


def _scores(points: list[dict[str, Any]]) -> Table:
    def tuned(gate: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in gate.items() if name not in ("delta", "budget")}

    rows = [[p["arm"], p["risk"], round(p["calls"]), p["released_no_better"], tuned(p["gate"])] for p in points]
    return Table(["Arm", "Final risk", "Calls", "Released no better", "Settings"], rows)
