"""`jumar submit`: run a command on a cluster, through the Ray Jobs API."""

import tempfile
from pathlib import Path
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from jumar.engine.errors import InputError, unknown_name
from jumar.engine.settings import checked
from jumar.experiments.catalog import COMMANDS, load_job
from jumar.experiments.flags import SettingsCommand
from jumar.experiments.job import JobSettings, job, new_folder
from jumar.experiments.progress import log
from jumar.experiments.remote import FetchingSettings, JobName, RemoteJob, collect
from jumar.store.parcels import pack
from jumar.store.runs import MANIFEST, holds_files


class SubmitSettings(FetchingSettings):
    command: list[str] = Field(kw_only=False, min_length=1)
    """After `--`, a Jumar command with its flags, or `resume JOB`."""
    detach: bool = False
    """Return once the job has started. `jumar fetch JOB` collects it."""


@job(SubmitSettings)
def submit(settings: SubmitSettings) -> RemoteJob:
    """Run a command on a Ray cluster, with the files that it names, and bring the run folder back. Ctrl-C stops it."""
    from jumar.cluster.jobs import Cluster

    words, out = settings.command[settings.command[0] == "jumar" :], settings.out
    if words[:1] == ["resume"]:
        name, cluster = _job_to_resume(words), Cluster(settings.address)
        attempt = cluster.start(name, [])
    else:
        command, values = _read_command(words)
        name, inner_out = new_folder(command).name, values.pop("out", None)
        out = out or (Path(inner_out) if inner_out else None)
        if out and (out.is_file() or holds_files(out)):
            hint = " A submitted run goes on with `-- resume JOB`." if (out / MANIFEST).exists() else ""
            raise InputError(f"{out} is not empty. Choose a new folder for --out.{hint}")
        cluster = Cluster(settings.address)
        with tempfile.TemporaryDirectory() as parcel:
            pack(values, Path(parcel))
            attempt = cluster.start(name, command.split(), Path(parcel))
    log.info("Submitted %s. If this connection is lost: jumar fetch %s --address %s", name, name, settings.address)
    if settings.detach:
        return RemoteJob(job=name, status="running", address=settings.address)
    try:
        cluster.follow(attempt)
    except KeyboardInterrupt:
        cluster.stop(attempt)
    return collect(cluster, name, attempt, out)


def _job_to_resume(words: list[str]) -> str:
    try:
        (name,) = TypeAdapter(tuple[JobName]).validate_python(words[1:])
    except ValidationError:
        raise InputError("On a cluster, `resume` takes the name of a submitted job, and nothing else.") from None
    return name


def _read_command(words: list[str]) -> tuple[str, dict[str, Any]]:
    """The settings are checked here, so that a typo costs no trip to the cluster."""
    command = next((name for name in COMMANDS if words[: len(name.split())] == name.split()), None)
    if command is None:
        raise unknown_name("command", " ".join(words[:1]), COMMANDS)
    model = load_job(command).settings
    if not issubclass(model, JobSettings):
        raise InputError(f"`jumar {command}` makes no run folder, so there is nothing to submit. Run it here.")
    given = checked(model, SettingsCommand(command, model).read(words[len(command.split()) :]))
    if getattr(given, "dry_run", False):
        raise InputError("--dry-run calls no model, so there is nothing to submit. Run it here.")
    return command, given.model_dump(mode="json", exclude_unset=True)
