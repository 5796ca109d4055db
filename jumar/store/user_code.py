"""A user's agent, team or scorer, given as `FILE.py:NAME` or as the object itself."""

import inspect
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jumar.store.files import cache_folder, fingerprint, write_atomically
from jumar.store.parcels import imported_neighbours
from jumar.store.sources import Source


@dataclass(frozen=True)
class Neighbours:
    """The modules beside a file that it imports. They travel with it, since a node may lack its folder."""

    folder: Path
    digest: str
    files: dict[str, bytes] = field(compare=False)

    @classmethod
    def of(cls, file: Path) -> "Neighbours":
        modules = [each for path in imported_neighbours(file) for each in (path, *path.rglob("*.py")) if each.is_file()]
        files = {str(module.relative_to(file.parent)): module.read_bytes() for module in sorted(modules)}
        return cls(file.parent, fingerprint({name: text.hex() for name, text in files.items()}), files)


@cache
def _make_importable(neighbours: Neighbours) -> None:
    with suppress(OSError):
        if all((neighbours.folder / name).read_bytes() == text for name, text in neighbours.files.items()):
            return
    copy = cache_folder("code") / neighbours.digest
    for name, text in neighbours.files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(copy / name, text)
    sys.path.insert(0, str(copy))


@dataclass(frozen=True)
class UserCode:
    source: Source | None = None
    neighbours: Neighbours | None = None
    value: Any = None
    patience: float | None = None

    @classmethod
    def of(cls, given: Any, patience: float | None = None) -> "UserCode":
        if not isinstance(given, str):
            return cls(value=given, patience=patience)
        source = Source.read(given)
        return cls(source, Neighbours.of(Path(source.folder, source.filename)), patience=patience)

    def function(self) -> Any:
        if self.source is None:
            return self.value
        _make_importable(self.neighbours)
        return self.source.function()

    def content(self) -> str:
        """What a run's fingerprint holds of it."""
        if self.source and self.neighbours:
            return f"{self.source.name} {self.neighbours.digest} {self.source.text}"
        with suppress(OSError, TypeError):
            return inspect.getsource(self.value)
        return getattr(self.value, "__qualname__", type(self.value).__qualname__)
