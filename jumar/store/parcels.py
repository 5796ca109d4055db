"""What travels with a submitted job: its settings, the files that they name, and the modules beside a user's code."""

import logging
import tarfile
from pathlib import Path
from typing import Any

import yaml

from jumar.store.neighbours import imported_neighbours

PARCEL, SETTINGS = "parcel.tar", "settings.yaml"
MOST_BYTES = 400 << 20  # Ray takes a working folder of about 512 MiB

log = logging.getLogger("jumar")


def pack(settings: dict[str, Any], folder: Path) -> None:
    """Checked settings hold their paths whole, so every absolute path that exists here is an input.

    They go in one archive, because Ray would leave out git-ignored files.
    """
    packed: dict[Path, str] = {}
    room = MOST_BYTES

    def relocate(value: Any) -> Any:
        nonlocal room
        if isinstance(value, dict):
            return {name: relocate(each) for name, each in value.items()}
        if isinstance(value, list):
            return [relocate(each) for each in value]
        path, suffix = _path_in(value)
        if path is None:
            return value
        if path not in packed:
            size = sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())
            if size > room:
                log.warning("%s is too large to send, so the cluster must have it at the same path.", path)
                return value
            room, packed[path] = room - size, f"inputs/{len(packed)}/{path.name}"
            parcel.add(path.resolve(), packed[path])
            for module in imported_neighbours(path) if path.suffix == ".py" else ():
                parcel.add(module.resolve(), Path(packed[path]).with_name(module.name))
        return packed[path] + suffix

    with tarfile.open(folder / PARCEL, "w") as parcel:
        (folder / SETTINGS).write_text(yaml.safe_dump(relocate(settings)), encoding="utf-8")


def _path_in(value: Any) -> tuple[Path | None, str]:
    """A path, or the file of `FILE.py:NAME`, and what follows it."""
    if not isinstance(value, str) or not value.startswith("/") or len(value) > 1000 or "\n" in value:
        return None, ""
    file, colon, name = value.rpartition(":")
    for path, suffix in ((Path(value), ""), (Path(file), colon + name)):
        if path.is_absolute() and path.name and path.exists():
            return path, suffix
    return None, ""
