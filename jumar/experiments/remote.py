"""What `submit`, `fetch` and `stop` share: a job on a cluster, and how it ends."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from jumar.engine.errors import InputError, JumarError
from jumar.engine.settings import Settings
from jumar.experiments.job import RUNS_FOLDER, FilePath, Summary
from jumar.store.copies import adopt
from jumar.store.runs import StoredRun

if TYPE_CHECKING:
    from jumar.cluster.jobs import Cluster

JobName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,99}$")]


class ClusterSettings(Settings):
    address: str = "http://127.0.0.1:8265"
    """The Ray dashboard's URL."""


class FetchingSettings(ClusterSettings):
    out: FilePath | None = None
    """Where the run folder goes. By default jumar-runs/JOB."""


class RemoteJob(Summary):
    job: str
    status: Literal["running", "stopped", "done"]
    address: str
    exit_code: int = 0
    summary: dict[str, Any] | None = None
    """The job's own summary, once it is done."""

    @property
    def exit_status(self) -> int:
        return self.exit_code


def collect(cluster: "Cluster", job: str, attempt: str | None, out: Path | None) -> RemoteJob:
    """Wait for the job and bring its folder back, finished or not."""
    from jumar.cluster.jobs import last_error

    record = cluster.wait(attempt) if attempt else None
    code = (record.driver_exit_code or 0) if record else 0
    cause = (last_error(record.message or "") or record.message) if record else None
    if code == 2:
        raise InputError(f"On the cluster: {cause}")
    folder = out or RUNS_FOLDER.absolute() / job
    with tempfile.TemporaryDirectory() as copy:
        try:
            cluster.download(job, Path(copy))
        except InputError:
            if record and record.status != "SUCCEEDED":  # it ended before it had a folder
                raise JumarError(f"{job} did not start: {cause}") from None
            raise
        adopt(Path(copy), folder)
    run = StoredRun(folder)
    if run.manifest.status != "done":
        raise JumarError(
            f"{job} has not finished: {cause or run.manifest.status}\nWhat it did is in {folder}. "
            f"Continue with: jumar submit --address {cluster.address} -- resume {job}"
        )
    return RemoteJob(
        job=job, status="done", address=cluster.address, exit_code=min(code, 1), summary=run.summary(), out=folder
    )
