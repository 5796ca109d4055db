"""A user's agent, team or scorer, given as `FILE.py:NAME` or as the object itself."""

import inspect
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jumar.store.sources import Source


@dataclass(frozen=True)
class UserCode:
    source: Source | None = None
    folder: str = ""
    """The file's own, so that it can import its neighbours on any node that has them."""
    value: Any = None

    @classmethod
    def of(cls, given: Any) -> "UserCode":
        if not isinstance(given, str):
            return cls(value=given)
        return cls(Source.read(given), str(Path(given.rpartition(":")[0]).absolute().parent))

    def function(self) -> Any:
        if self.source is None:
            return self.value
        if self.folder not in sys.path:
            sys.path.append(self.folder)
        return self.source.function()

    def content(self) -> str:
        """What a run's fingerprint holds of it."""
        if self.source:
            return f"{self.source.name} {self.source.text}"
        with suppress(OSError, TypeError):
            return inspect.getsource(self.value)
        return getattr(self.value, "__qualname__", type(self.value).__qualname__)
