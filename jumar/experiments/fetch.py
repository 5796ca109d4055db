"""`jumar fetch`: collect a submitted job."""

from pydantic import Field

from jumar.experiments.job import job
from jumar.experiments.remote import FetchingSettings, JobName, RemoteJob, collect


class FetchSettings(FetchingSettings):
    job: JobName = Field(kw_only=False)
    """The name that `jumar submit` printed."""


@job(FetchSettings)
def fetch(settings: FetchSettings) -> RemoteJob:
    """Bring a submitted job's run folder back, waiting if it still runs. Ctrl-C leaves it running."""
    from jumar.cluster.jobs import Cluster

    cluster = Cluster(settings.address)
    if attempt := cluster.latest_attempt(settings.job):
        cluster.follow(attempt)
    return collect(cluster, settings.job, attempt, settings.out)
