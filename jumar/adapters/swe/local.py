"""Environments with no container engine: built once a node, and confined by bubblewrap."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from jumar.adapters.sandbox.bubblewrap import Bubblewrap, Mount, require_bubblewrap
from jumar.adapters.swe.building import build
from jumar.adapters.swe.copies import fresh_copy, remove_folder, remove_unless_used
from jumar.adapters.swe.host import needing_room
from jumar.engine.sandbox import Limits, Sandbox
from jumar.engine.swe.environments import TESTBED, Checkout, Held, Release
from jumar.store.files import cache_folder, write_atomically

VENV = "/opt/venv"
READY = "ready.json"
VARIABLES = {
    "PATH": f"{VENV}/bin:/usr/bin:/bin:/usr/sbin:/sbin",
    "VIRTUAL_ENV": VENV,
    "PYTHONPATH": f"{TESTBED}/src:{TESTBED}",
}
PACKAGE_FOLDERS = ("lib*/python*/site-packages", "lib*/python*/dist-packages")


class Local:
    def __init__(self, limits: Limits) -> None:
        require_bubblewrap()
        self._limits, self._root = limits, cache_folder("swe") / "environments-v1"

    def held(self, environment: Release | Checkout) -> Held | None:
        ready = self._ready(environment)
        return Held(ready["identity"], ready["size"]) if ready else None

    def prepare(self, environment: Release | Checkout) -> Held:
        folder = self._root / environment.key
        self._root.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(f"{folder}.lock"):
            while not (held := self.held(environment)):
                remove_folder(folder)  # what a killed build left
                with needing_room(self._root):
                    ready = build(environment, folder)
                write_atomically(folder / READY, json.dumps(ready).encode())
        return held

    @contextmanager
    def open(self, environment: Release | Checkout) -> Iterator[Sandbox]:
        folder = self._root / environment.key
        prefix = Path(json.loads((folder / READY).read_bytes())["prefix"])
        with needing_room(self._root), fresh_copy(folder / "original", folder / "copies") as copy:
            mounts = [
                Mount(copy / "tmp", "/tmp", writable=True),
                *_interpreter(prefix, folder / "empty"),
                *(Mount(folder / name, f"/etc/{name}") for name in ("hosts", "passwd")),
                Mount(folder / "venv", VENV),
                Mount(copy / "testbed", TESTBED, writable=True),
            ]
            with Bubblewrap(mounts, self._limits, cwd=TESTBED, env=VARIABLES) as sandbox:
                yield sandbox

    def remove(self, environment: Release | Checkout) -> None:
        folder = self._root / environment.key
        with FileLock(f"{folder}.lock"):
            remove_unless_used(folder, folder / "copies")

    def _ready(self, environment: Release | Checkout) -> dict[str, Any] | None:
        """A virtual environment dies with the Python that it was made from."""
        folder = self._root / environment.key
        is_ready = (folder / READY).exists() and (folder / "venv" / "bin" / "python").exists()
        return json.loads((folder / READY).read_bytes()) if is_ready else None


def _interpreter(prefix: Path, empty: Path) -> list[Mount]:
    """Python and its standard library. Its packages and the system's are hidden: one may be a later, fixed release."""
    prefixes = {prefix, prefix.resolve(), Path("/usr")}
    parts = [root / part for root in prefixes - {Path("/usr")} for part in ("bin", "lib", "lib64", "include")]
    packages = [found for root in prefixes | {Path("/")} for pattern in PACKAGE_FOLDERS for found in root.glob(pattern)]
    return [*(Mount(part) for part in parts if part.exists()), *(Mount(empty, str(found)) for found in packages)]
