"""The run folder: `run.json`, a journal, Parquet tables, `summary.json` and the report."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from jumar.engine.errors import InputError
from jumar.store.files import write_atomically
from jumar.store.journal import Journal, Record, read_journal

FORMAT = 1
MANIFEST, JOURNAL, SUMMARY, REPORT, LOCK = "run.json", "journal.jsonl", "summary.json", "report.html", ".lock"
RECORDED_PACKAGES = ("jumar", "jax", "jaxlib", "numpy", "scipy", "ray", "torch", "transformers")

Status = Literal["running", "interrupted", "failed", "done"]


class Manifest(BaseModel):
    format: int = FORMAT
    job: str
    config: dict[str, Any]
    fingerprints: dict[str, str]
    """Hashes of all that decides the result. A folder continues only under equal ones."""
    versions: dict[str, str] = Field(default_factory=lambda: _versions())
    started: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    status: Status = "running"


class StoredRun:
    """A run folder, for reading."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            fields = json.loads((path / MANIFEST).read_bytes())
            if isinstance(fields, dict) and isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer Jumar (format {fields['format']}). Upgrade Jumar.")
            self.manifest = Manifest.model_validate(fields)
        except (OSError, json.JSONDecodeError, UnicodeDecodeError, ValidationError):
            raise InputError(f"{path} is not a Jumar run folder: it has no readable {MANIFEST}.") from None

    def records(self, kind: str | None = None) -> Iterator[Record]:
        return read_journal(self.path / JOURNAL, kind)

    def summary(self) -> dict[str, Any]:
        if not (self.path / SUMMARY).exists():
            raise InputError(f"The run in {self.path} has not finished. Continue it with: jumar resume {self.path}")
        return json.loads((self.path / SUMMARY).read_bytes())

    def table(self, name: str) -> dict[str, list[Any]]:
        import pyarrow.parquet

        return pyarrow.parquet.read_table(self.path / f"{name}.parquet").to_pydict()


class Run:
    """A job's view of its folder. This base keeps nothing, for Python callers who ask for no folder."""

    path: Path | None = None

    def records(self, kind: str | None = None) -> Iterator[Record]:
        """What the journal holds so far."""
        return iter(())

    def append(self, kind: str, **fields: Any) -> None:
        """Add a record to the journal."""

    def write(self, name: str, content: bytes) -> None:
        """Store a whole file."""

    def write_table(self, name: str, columns: Mapping[str, Any]) -> None:
        """Store columns of equal length as `name.parquet`."""


class FolderRun(Run):
    path: Path

    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = Journal(path / JOURNAL)

    def records(self, kind: str | None = None) -> Iterator[Record]:
        return read_journal(self.path / JOURNAL, kind)

    def append(self, kind: str, **fields: Any) -> None:
        self.journal.append(kind, **fields)

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path / name, content)

    def write_table(self, name: str, columns: Mapping[str, Any]) -> None:
        import pyarrow.parquet

        sink = pyarrow.BufferOutputStream()
        pyarrow.parquet.write_table(pyarrow.table(dict(columns)), sink)
        self.write(f"{name}.parquet", sink.getvalue().to_pybytes())


@contextmanager
def open_run(path: Path, job: str, config: dict[str, Any], fingerprints: dict[str, str]) -> Iterator[FolderRun]:
    """Start a run in `path`, or continue the same one. Anything else that the folder holds is refused."""
    manifest = Manifest(job=job, config=config, fingerprints=fingerprints)
    find_same_run(path, manifest)  # before the lock file would litter a folder that is not ours
    with locked(path):
        earlier = find_same_run(path, manifest)
        manifest.started = earlier.started if earlier else manifest.started
        _save(path, manifest, "running")
        run = FolderRun(path)
        try:
            yield run
        except BaseException as error:
            with suppress(OSError):  # a full disk must not hide the first error
                if isinstance(error, InputError) and not earlier and not (path / JOURNAL).stat().st_size:
                    # Nothing was earned, so leave the folder free for the corrected command.
                    (path / JOURNAL).unlink()
                    (path / MANIFEST).unlink()
                else:
                    _save(path, manifest, "failed" if isinstance(error, Exception) else "interrupted")
            raise
        else:
            _save(path, manifest, "done")
        finally:
            with suppress(OSError):
                run.journal.close()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    lock = FileLock(path / LOCK, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"Another job is running in {path}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def find_same_run(path: Path, wanted: Manifest) -> Manifest | None:
    if path.is_file():
        raise InputError(f"{path} is a file. --out takes a folder.")
    if not (path / MANIFEST).exists():
        if holds_files(path):
            raise InputError(f"{path} holds other files. Choose a new or empty folder for --out.")
        return None
    return require_same_job(StoredRun(path).manifest, wanted, str(path))


def holds_files(folder: Path) -> bool:
    """Hidden ones aside: a lock, a draft, or what a file manager leaves."""
    return any(folder.glob("[!.]*"))


def require_same_job(found: Manifest, wanted: Manifest, path: str) -> Manifest:
    if found.job != wanted.job:
        raise InputError(f"{path} holds another job (jumar {found.job}). Choose another folder.")
    # A fingerprint that only one side has belongs to a setting that came or went between releases.
    if changed := [name for name, value in wanted.fingerprints.items() if found.fingerprints.get(name, value) != value]:
        raise InputError(f"{path} holds another job: it differs in {', '.join(changed)}. Choose another folder.")
    return found


def _save(path: Path, manifest: Manifest, status: Status) -> None:
    manifest.status = status
    write_atomically(path / MANIFEST, to_json(manifest, indent=2))


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "machine": platform.machine()}
    for package in RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
