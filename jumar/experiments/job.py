"""What every job shares. Its settings class is at once its Python signature, its flags and its config file."""

import inspect
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ClassVar, ParamSpec, TypeVar, cast

from pydantic import AfterValidator, BaseModel, Field, PlainSerializer
from pydantic_core import to_json

from jumar.engine.errors import InputError
from jumar.engine.settings import Settings, Whole, checked
from jumar.store.files import fingerprint
from jumar.store.mirror import MirrorUri, open_mirrored
from jumar.store.runs import SUMMARY, Run, StoredRun, open_run

IN_MEMORY = "<in memory>"
RUNS_FOLDER = Path("jumar-runs")


def _locate(data: Any) -> Any:
    return Path(data).absolute() if isinstance(data, str | Path) else data


def _describe(data: Any) -> str | None:
    return None if data is None else str(data) if isinstance(data, Path) else IN_MEMORY


# Paths are stored whole, so that `jumar resume` works from any folder.
FilePath = Annotated[Path, AfterValidator(Path.absolute)]
Data = Annotated[Any, AfterValidator(_locate), PlainSerializer(_describe)]
"""A path, or anything in memory that `read_table` takes."""


class JobSettings(Settings):
    """A field with `kw_only=False` is positional, in Python and on the command line."""

    free_to_change: ClassVar[frozenset[str]] = frozenset({"out", "address", "mirror"})
    """Settings that do not decide the result, so a run may continue under other values."""

    seed: Whole = Field(default=0, lt=2**63)
    """Seeds every random choice."""
    out: FilePath | None = None
    """The run folder. The same command with the same folder continues a stopped run."""
    address: str | None = None
    """A Ray cluster's address, or `local` to force the embedded one."""
    mirror: MirrorUri | None = None
    """Keep a copy of the run folder at this URI, such as s3://bucket/run. A copy already there is continued."""


class Summary(BaseModel):
    """A job's result: what its function returns, `--json` prints and `summary.json` holds."""

    out: Path | None = Field(default=None, exclude=True)
    """The run folder, if there is one."""

    @property
    def exit_status(self) -> int:
        return 0


P = ParamSpec("P")
S = TypeVar("S", bound=Settings)
R = TypeVar("R", bound=Summary)


def job(settings: Callable[P, S]) -> Callable[[Callable[[S], R]], Callable[P, R]]:
    """Turn a function of one settings object into a function of its fields."""
    model = cast(type[S], settings)

    def decorate(function: Callable[[S], R]) -> Callable[P, R]:
        signature = _signature(model)

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> R:
            return function(checked(model, dict(**signature.bind_partial(*args).arguments, **kwargs)))

        call.__dict__.update(settings=model, __signature__=signature)
        return call

    return decorate


def _signature(model: type[Settings]) -> inspect.Signature:
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD if field.kw_only is False else inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if field.is_required() else field.get_default(call_default_factory=True),
            annotation=field.annotation,
        )
        for name, field in model.model_fields.items()
    ]
    return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))


def new_folder(command: str) -> Path:
    """Where a run goes when the user names no folder."""
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    return RUNS_FOLDER.absolute() / f"{command.replace(' ', '-')}-{stamp}"


@contextmanager
def running(command: str, settings: JobSettings, **contents: Any) -> Iterator[Run]:
    """Hold the job's folder. Check the input first, so that a typo costs nothing.

    `contents` are what the job read from files or memory. One named after a setting stands in for that setting, so a
    file may move but not change.
    """
    if settings.out is None and settings.mirror is None:
        yield Run()
        return
    folder = settings.out or new_folder(command)
    config = settings.model_dump(mode="json")
    deciding = {name: value for name, value in config.items() if name not in settings.free_to_change} | contents
    identity = (command, config, {name: fingerprint(value) for name, value in deciding.items()})
    opened = open_mirrored(settings.mirror, folder, *identity) if settings.mirror else open_run(folder, *identity)
    with opened as run:
        yield run


def finish(run: Run, summary: R) -> R:
    """Store the summary and draw the report. The last thing that a job does inside `running`."""
    if run.path is not None:
        from jumar.reports.page import write_report

        run.write(SUMMARY, to_json(summary, indent=2, inf_nan_mode="null"))
        write_report(StoredRun(run.path))
    summary.out = run.path
    return summary


def stored_settings(run: StoredRun) -> dict[str, Any]:
    if in_memory := [name for name, value in run.manifest.config.items() if value == IN_MEMORY]:
        raise InputError(f"This run was given {in_memory[0]!r} in memory. Repeat the Python call with the same `out`.")
    return run.manifest.config | {"out": run.path}
