"""`jumar agents list`: what an archive holds."""

from pydantic import Field

from jumar.engine.settings import Settings
from jumar.experiments.job import Data, Summary, job
from jumar.store.archives import Archived, read_archive


class ListSettings(Settings):
    archive: Data = Field(kw_only=False)
    """A search's folder, finished or not, or a JSON archive."""


class Listed(Summary):
    agents: list[Archived]
    best: str | None


@job(ListSettings)
def agents_list(settings: ListSettings) -> Listed:
    """List the agents of an archive, with their ids, parents and recorded scores. None is run."""
    archive = read_archive(settings.archive)
    return Listed(agents=archive.agents, best=archive.best)
