"""`jumar agents export`: one agent as a file that runs without Jumar."""

from pathlib import Path

from pydantic import Field

from jumar.adapters.agents.export import exported
from jumar.engine.adas.agent import flaw
from jumar.engine.adas.answering import HINTS, Setup
from jumar.engine.errors import InputError
from jumar.engine.settings import Settings
from jumar.experiments.agent_jobs import ScorerName
from jumar.experiments.job import Data, FilePath, Summary, job
from jumar.store.archives import read_archive
from jumar.store.files import write_atomically


class ExportSettings(Settings):
    archive: Data = Field(kw_only=False)
    """A search's folder, a JSON archive, or a Python file that defines `forward`."""
    agent: str = Field(default="best", coerce_numbers_to_str=True)
    """Which agent, by number, id, name or `best`."""
    to: FilePath | None = Field(default=None, json_schema_extra={"aliases": ["--out"]})
    """The file to write. By default agent_ID.py."""
    scorer: ScorerName | None = None
    """The kind of answer to ask for. By default the search's own, or for another archive `exact` or `grid`."""


class Exported(Summary):
    file: Path
    id: str
    name: str


@job(ExportSettings)
def agents_export(settings: ExportSettings) -> Exported:
    """Write an agent out as one Python file, which runs against any OpenAI-compatible server and needs no Jumar."""
    archive = read_archive(settings.archive)
    (agent,) = archive.select([settings.agent])
    if problem := flaw(agent.code):
        raise InputError(f"Agent {agent.number} cannot run. {problem}")
    scorer = settings.scorer or ("grid" if "get_test_output_from_code" in agent.code else "exact")
    usual = Setup(scorer, HINTS[scorer]).for_agent()
    kind = {name: usual[name] for name in ("scorer", "hint") if settings.scorer}
    content = exported(agent, usual | {"instruction": "", "model": "", "sampling": {}} | archive.setup | kind).encode()
    path = settings.to or Path.cwd()
    path = path / f"agent_{agent.id}.py" if path.is_dir() else path
    try:
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists, and holds something else. Remove it, or name another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return Exported(file=path, id=agent.id, name=agent.name)
