"""A copy of a run folder in an object store, through pyarrow's filesystems."""

import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator

from jumar.engine.errors import InputError, JumarError
from jumar.store.copies import adopt, files_of
from jumar.store.runs import MANIFEST, FolderRun, Manifest, StoredRun, open_run, require_same_job

SECONDS_BETWEEN_COPIES = 30.0
REST_PER_COPY = 20  # an object store cannot append, so a long journal is copied less often

log = logging.getLogger("jumar")


def _check_uri(uri: str) -> str:
    parts = urlsplit(uri)
    if parts.password:  # the URI is stored in the run folder
        raise ValueError("a URI may not hold a key. Use the store's own variables, such as AWS_SECRET_ACCESS_KEY")
    return uri if parts.scheme else Path(uri).absolute().as_uri()


MirrorUri = Annotated[str, AfterValidator(_check_uri)]


class Mirror:
    def __init__(self, uri: str) -> None:
        import pyarrow.fs

        self.uri = uri
        self._copied: dict[Path, tuple[int, int]] = {}
        try:
            self._store, root = pyarrow.fs.FileSystem.from_uri(uri)
            self._root = root.rstrip("/")
            entries = self._store.get_file_info(
                pyarrow.fs.FileSelector(self._root, allow_not_found=True, recursive=True)
            )
        except (OSError, pyarrow.ArrowException) as error:
            raise InputError(f"Cannot use {uri}: {error}") from None
        self._found = [e.path.removeprefix(f"{self._root}/") for e in entries if e.is_file and e.base_name[0] != "."]
        if self._found and MANIFEST not in self._found:
            raise InputError(f"{uri} holds other files. Choose a new or empty place for the mirror.")

    @contextmanager
    def downloaded(self) -> Iterator[Path | None]:
        """What the mirror held when it was opened, in a temporary folder."""
        with tempfile.TemporaryDirectory() as folder:
            for name in self._found:
                target = Path(folder, name).resolve()
                if not target.is_relative_to(Path(folder).resolve()):
                    raise InputError(f"{self.uri} holds a file named {name!r}, which is outside it.")
                target.parent.mkdir(parents=True, exist_ok=True)
                with self._store.open_input_stream(f"{self._root}/{name}", None) as source, target.open("wb") as sink:
                    shutil.copyfileobj(source, sink)
            yield Path(folder) if self._found else None

    def upload(self, folder: Path) -> None:
        """The files that changed since the last time."""
        is_disk = self._store.type_name == "local"  # an object appears whole, but a file needs a rename for that
        names = files_of(folder)
        for name in names if self._copied or self._found else reversed(names):
            status = (folder / name).stat()
            if self._copied.get(name) == (state := (status.st_size, status.st_mtime_ns)):
                continue
            target = f"{self._root}/{name.as_posix()}"
            parent, _, base = target.rpartition("/")
            draft = f"{parent}/.{base}.draft" if is_disk else target
            if is_disk:
                self._store.create_dir(parent)
            with (folder / name).open("rb") as source, self._store.open_output_stream(draft, None) as sink:
                shutil.copyfileobj(source, sink)
            if is_disk:
                self._store.move(draft, target)
            self._copied[name] = state

    def keep_up(self, folder: Path, finished: threading.Event) -> None:
        took = 0.0
        while not finished.wait(max(SECONDS_BETWEEN_COPIES, REST_PER_COPY * took)):
            began = time.monotonic()
            try:
                self.upload(folder)
                took = time.monotonic() - began
            except OSError as error:
                log.warning("The mirror at %s is behind: %s", self.uri, error)


@contextmanager
def open_mirrored(
    uri: str, folder: Path, job: str, config: dict[str, Any], fingerprints: dict[str, str]
) -> Iterator[FolderRun]:
    """`open_run`, starting from the mirror's copy where that is further on."""
    mirror, finished = Mirror(uri), threading.Event()
    with mirror.downloaded() as copy:
        if copy:
            require_same_job(StoredRun(copy).manifest, Manifest(job=job, config=config, fingerprints=fingerprints), uri)
            adopt(copy, folder)
    copier = threading.Thread(target=mirror.keep_up, args=(folder, finished), daemon=True)
    try:
        with open_run(folder, job, config, fingerprints) as run:
            _upload(mirror, folder)  # a store that refuses is found before any work is done
            copier.start()
            yield run
    finally:
        if copier.is_alive():
            finished.set()
            copier.join()
            _upload(mirror, folder)


def _upload(mirror: Mirror, folder: Path) -> None:
    try:
        mirror.upload(folder)
    except OSError as error:
        raise JumarError(f"Cannot write to {mirror.uri}: {error}. The run itself is in {folder}.") from None
