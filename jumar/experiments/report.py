"""`jumar report`: draw a run's page again."""

from pathlib import Path

from pydantic import Field

from jumar.engine.settings import Settings
from jumar.experiments.job import FilePath, Summary, job
from jumar.reports.page import write_report
from jumar.store.runs import StoredRun


class ReportSettings(Settings):
    folder: FilePath = Field(kw_only=False)
    """The run folder."""


class Redrawn(Summary):
    report: Path


@job(ReportSettings)
def report(settings: ReportSettings) -> Redrawn:
    """Redraw the report of a finished run from its folder alone."""
    return Redrawn(report=write_report(StoredRun(settings.folder)), out=settings.folder)
