"""A user's agent, team or scorer, given as `FILE.py:NAME` or as the object itself."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jumar.store.sources import Source


@dataclass(frozen=True)
class UserCode:
    source: Source | None = None
    value: Any = None
    patience: float | None = None

    @classmethod
    def of(cls, given: Any, patience: float | None = None) -> "UserCode":
        return cls(Source.read(given), None, patience) if isinstance(given, str) else cls(None, given, patience)

    def function(self) -> Any:
        return self.source.function() if self.source else self.value

    def content(self) -> str:
        """What a run's fingerprint holds of it."""
        if self.source:
            return f"{self.source.name} {self.source.neighbours.digest} {self.source.text}"
        with suppress(OSError, TypeError):
            return inspect.getsource(self.value)
        return getattr(self.value, "__qualname__", type(self.value).__qualname__)
