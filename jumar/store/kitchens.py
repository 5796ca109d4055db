"""Reading a kitchen's grid, and the cache of its search tables."""

import io
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from jumar.engine.errors import InputError, unknown_name
from jumar.engine.overcooked.layout import GRIDS, Layout, parse_layout
from jumar.store.files import cache_folder, fingerprint, read_text, write_atomically

TABLES_FORMAT = 2
"""Raise it with any change to the rules, the macros or the search."""
MAX_BYTES = 1 << 20

Arrays = Mapping[str, Any]


def locate_layout(name: Any) -> Any:
    """A file's path made whole, so that a run resumes from any folder."""
    if not isinstance(name, str | Path):
        return name
    is_file = name not in GRIDS and "\n" not in str(name) and os.path.isfile(name)  # noqa: PTH113
    return str(Path(name).absolute() if is_file else name)


def read_layout(name: str) -> Layout:
    """A built-in layout, a text file, or the text of a grid."""
    if name in GRIDS:
        return Layout(GRIDS[name])
    if "\n" in name:
        return parse_layout(name)
    path = Path(name)
    if locate_layout(name) == name and not path.suffix and len(path.parts) < 2:
        raise unknown_name("layout", name, GRIDS)
    if os.path.isfile(path) and path.stat().st_size > MAX_BYTES:  # noqa: PTH113
        raise InputError(f"{path} is too large to be a kitchen's grid.")
    return parse_layout(read_text(path), str(path))


def cached_tables(layout: Layout, horizon: int, build: Callable[[], Arrays]) -> Arrays:
    """Of jobs that want the same tables at once, one builds them. A damaged file is built again."""
    path = cache_folder("kitchens") / f"{fingerprint([TABLES_FORMAT, layout.rows, horizon])[:32]}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        try:
            with path.open("rb") as file:
                return dict(np.lib.npyio.NpzFile(file))
        except (OSError, ValueError, zipfile.BadZipFile):
            arrays, packed = build(), io.BytesIO()
        np.savez(packed, **arrays)
        write_atomically(path, packed.getvalue())
        return arrays
