"""`jumar resume`: run a folder's own command again."""

from pathlib import Path
from typing import Any

from pydantic import Field

from jumar.engine.errors import InputError, unknown_name
from jumar.engine.settings import Settings, checked
from jumar.experiments.catalog import COMMANDS, load_job
from jumar.experiments.job import FilePath, JobSettings, Summary, job, new_folder, stored_settings
from jumar.store.mirror import Mirror
from jumar.store.runs import StoredRun


class ResumeSettings(Settings):
    folder: str | Path = Field(kw_only=False)
    """The run folder, or the URI of its mirror."""
    address: str | None = None
    """Continue on this Ray cluster, in place of the one that the run began on."""
    out: FilePath | None = None
    """For a mirror, the local folder to continue in. By default a new one."""


@job(ResumeSettings)
def resume(settings: ResumeSettings) -> Summary:
    """Continue a run that was stopped. Work that its journal holds is not done again."""
    moved = {"address": settings.address} if settings.address else {}
    if "://" not in str(settings.folder):
        if settings.out:
            raise InputError("A run goes on in its own folder. --out is for resuming from a mirror.")
        return _run_again(StoredRun(Path(settings.folder).absolute()), moved)
    uri = checked(JobSettings, {"mirror": settings.folder}).mirror or ""
    with Mirror(uri).downloaded() as copy:
        if copy is None:
            raise InputError(f"{uri} holds no run.")
        run = StoredRun(copy)
    return _run_again(run, moved | {"mirror": uri, "out": settings.out or new_folder(run.manifest.job)})


def _run_again(run: StoredRun, changed: dict[str, Any]) -> Summary:
    if run.manifest.job not in COMMANDS:
        raise unknown_name("job", run.manifest.job, COMMANDS)
    return load_job(run.manifest.job)(**stored_settings(run) | changed)
