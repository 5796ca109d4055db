"""`jumar check`: test the results of the SRMA paper on simulated runs."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from jumar.engine.verdicts import Verdict, overall
from jumar.experiments.job import Summary, finish, job, running
from jumar.experiments.processes import Horizon, Parameters, ProcessReference, Runs, SimulationSettings, find_process

if TYPE_CHECKING:
    from jumar.experiments.checks.judging import Inquiry


class CheckSettings(SimulationSettings):
    names: list[str] = Field(default=[], kw_only=False)
    """The checks to run, such as theorem-5. By default, all."""
    claim: Parameters = Field(default={})
    """Work the bound out from this value, in place of the one simulated."""
    process: ProcessReference | None = None
    """Check your own process, FILE.py:NAME."""
    runs: Runs | None = None
    """Runs for each case. By default about a million, and more where that leaves a case open."""
    horizon: Horizon | None = None
    """The rounds in a run. By default each case has its own."""
    error_rate: float = Field(default=0.001, gt=0, le=0.5)
    """The chance that a check's verdict is wrong, over all its cases and rounds together."""
    tolerance: float = Field(default=0.02, ge=1e-4, le=0.5)
    """A tight bound holds when it is shown to be met to within this share of itself."""


class CheckResult(BaseModel):
    name: str
    verdict: Verdict
    statement: str
    cases: int
    runs: int
    comparisons: int
    tightest: float | None
    """The measured value over its upper bound, or a lower bound over the measured value. 1 is tight."""
    loosest: float | None
    reason: str | None
    """The comparison that refuted the check or left it open."""


class Checks(Summary):
    checks: list[CheckResult]
    error_rate: float
    tolerance: float

    @property
    def exit_status(self) -> int:
        return int(any(check.verdict == "refuted" for check in self.checks))


@job(CheckSettings)
def check(settings: CheckSettings) -> Checks:
    """Test the SRMA theory on simulated runs. Each check sweeps the parameters that --set leaves free."""
    from jumar.experiments.checks.judging import Inquiry, judge
    from jumar.experiments.checks.selection import select_cases
    from jumar.experiments.ensembles import Simulator

    custom, identity = find_process(settings.process) if settings.process else (None, None)
    chosen = select_cases(settings.names, settings.params, settings.claim, custom, settings.tolerance)
    inquiries = {
        each: [Inquiry(each, case, each.plan(case, settings.horizon), len(cases)) for case in cases]
        for each, cases in chosen.items()
    }
    with running("check", settings, process=identity) as run, Simulator(settings, run) as simulator:
        judge([one for own in inquiries.values() for one in own], simulator, settings.runs, settings.error_rate)
        rows = {each: _comparisons(own) for each, own in inquiries.items()}
        every = [row for own in rows.values() for row in own]
        run.write_table("comparisons", {name: [row[name] for row in every] for name in every[0]})
        results = [_result(own, rows[each]) for each, own in inquiries.items()]
        return finish(run, Checks(checks=results, error_rate=settings.error_rate, tolerance=settings.tolerance))


def _comparisons(inquiries: list["Inquiry"]) -> list[dict[str, Any]]:
    rows = []
    for inquiry in inquiries:
        own, claimed = inquiry.case.simulated.model_dump(), inquiry.case.claimed.model_dump()
        varied = {*(name for point in inquiry.check.grid for name in point), *inquiry.case.simulated.model_fields_set}
        shown = {name: value for name, value in own.items() if name in varied or own.keys() != claimed.keys()}
        words = [f"{name}={_short(value)}" for name, value in shown.items()]
        words += [f"claimed {name}={_short(value)}" for name, value in claimed.items() if own.get(name, value) != value]
        head = {"check": inquiry.check.name, "case": " ".join(words), "runs": inquiry.runs}
        rows += [head | row | {"tightness": _tightness(row)} for row in inquiry.comparisons()]
    return rows


def _short(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _tightness(row: dict[str, Any]) -> float | None:
    if not row["bound"] or not row["estimate"]:
        return None
    return row["bound"] / row["estimate"] if row["relation"] in (">=", ">") else row["estimate"] / row["bound"]


def _result(inquiries: list["Inquiry"], rows: list[dict[str, Any]]) -> CheckResult:
    verdict = overall(row["verdict"] for row in rows)
    ratios = [row["tightness"] for row in rows if row["tightness"] is not None and row["verdict"] != "undecided"]
    reason = None
    if verdict != "holds":
        row = next(row for row in rows if row["verdict"] == verdict)
        reason = (
            f"With {row['case']}, the {row['quantity']} at round {row['t']:,} is {row['estimate']:.4g} "
            f"[{row['low']:.4g}, {row['high']:.4g}]; the claim is {row['relation']} {row['bound']:.4g}."
        )
    return CheckResult(
        name=inquiries[0].check.name,
        verdict=verdict,
        statement=inquiries[0].check.statement,
        cases=len(inquiries),
        runs=sum(inquiry.runs for inquiry in inquiries),
        comparisons=len(rows),
        tightest=max(ratios, default=None),
        loosest=min(ratios, default=None),
        reason=reason,
    )
