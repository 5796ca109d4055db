"""`jumar resume`: run a folder's own command again."""

from pydantic import Field

from jumar.engine.errors import unknown_name
from jumar.engine.settings import Settings
from jumar.experiments.catalog import COMMANDS, load_job
from jumar.experiments.job import FilePath, Summary, job, stored_settings
from jumar.store.runs import StoredRun


class ResumeSettings(Settings):
    folder: FilePath = Field(kw_only=False)
    """The run folder."""
    address: str | None = None
    """Continue on this Ray cluster, in place of the one that the run began on."""


@job(ResumeSettings)
def resume(settings: ResumeSettings) -> Summary:
    """Continue a run that was stopped. Work that its journal holds is not done again."""
    run = StoredRun(settings.folder)
    if run.manifest.job not in COMMANDS:
        raise unknown_name("job", run.manifest.job, COMMANDS)
    moved = {"address": settings.address} if settings.address else {}
    return load_job(run.manifest.job)(**stored_settings(run) | moved)
