"""`jumar stop`: end a submitted job."""

from pydantic import Field

from jumar.engine.errors import InputError
from jumar.experiments.job import job
from jumar.experiments.remote import ClusterSettings, JobName, RemoteJob


class StopSettings(ClusterSettings):
    job: JobName = Field(kw_only=False)
    """The name that `jumar submit` printed."""


@job(StopSettings)
def stop(settings: StopSettings) -> RemoteJob:
    """Stop a submitted job. Its run folder stays on the head, to be fetched or resumed."""
    from jumar.cluster.jobs import Cluster

    cluster = Cluster(settings.address)
    if not (attempt := cluster.latest_attempt(settings.job)):
        raise InputError(f"The cluster at {settings.address} has no job called {settings.job}.")
    cluster.stop(attempt)
    return RemoteJob(job=settings.job, status="stopped", address=settings.address)
