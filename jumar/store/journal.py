"""An append-only file of JSON records, one a line."""

import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from jumar.engine.errors import InputError, JumarError
from jumar.store.files import is_disk_full

Record = dict[str, Any]

# Every record reaches the operating system at once, which survives a kill. Only a power cut needs the slower sync.
SECONDS_BETWEEN_SYNCS = 2.0


def read_journal(path: Path, kind: str | None = None) -> Iterator[Record]:
    """The finished records, oldest first. A last line cut short by a kill was work in flight."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                record = from_json(line)
            except ValueError:
                raise InputError(f"Line {number} of {path} is damaged. Restore the file, or use a new --out.") from None
            if kind in (None, record["kind"]):
                yield record


class Journal:
    """The one writer of a journal. Safe to share between threads."""

    def __init__(self, path: Path) -> None:
        self._lock, self._folder = threading.Lock(), path.parent
        self._failure: str | None = None
        self._synced = time.monotonic()
        self._file = path.open("a+b")
        self._file.seek(0)
        self._file.truncate(sum(len(line) for line in self._file if line.endswith(b"\n")))

    def append(self, kind: str, **fields: Any) -> None:
        line = to_json({"kind": kind, **fields}) + b"\n"
        with self._lock:
            # A failure is final. It may surface inside a user's agent, whose score must then not be recorded.
            if self._failure is None:
                try:
                    return self._write(line)
                except OSError as error:
                    cause = "The disk is full" if is_disk_full(error) else f"Cannot write ({error.strerror})"
                    self._failure = f"{cause}. Mend that, then continue with: jumar resume {self._folder}"
            raise JumarError(self._failure)

    def _write(self, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()
        if time.monotonic() - self._synced > SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())
