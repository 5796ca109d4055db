"""A user's Python file, carried as text so that it reaches any node without a shared disk."""

import linecache
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from jumar.engine.errors import InputError
from jumar.store.files import fingerprint, read_text
from jumar.store.neighbours import Neighbours, make_importable


@dataclass(frozen=True)
class Source:
    """The text of a file, and the name of one function in it."""

    filename: str
    text: str
    name: str
    neighbours: Neighbours

    @property
    def folder(self) -> Path:
        return self.neighbours.folder

    @classmethod
    def read(cls, reference: str) -> "Source":
        """From `FILE.py:NAME`."""
        file, _, name = reference.rpartition(":")
        if not file or not name.isidentifier():
            raise InputError(f"Name a function as FILE.py:NAME, not {reference!r}.")
        return cls(Path(file).name, read_text(Path(file)), name, Neighbours.of(Path(file).absolute()))

    def module(self) -> ModuleType:
        make_importable(self.neighbours)
        return _execute(self.folder, self.filename, self.text)

    def function(self) -> Any:
        function = getattr(self.module(), self.name, None)
        if not callable(function):
            raise InputError(f"{self.filename} has no function called {self.name!r}.")
        return function


def absolute_reference(reference: str) -> str:
    """`FILE.py:NAME` in a form that `jumar resume` finds from any folder."""
    file, _, name = reference.rpartition(":")
    return f"{Path(file).absolute()}:{name}" if file else reference


def describe_failure(error: BaseException, filename: str) -> str:
    """An exception in a user's file, as one line."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == filename]
    place = f"{filename}, line {lines[-1]}" if lines else filename
    return f"{place}: {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


@cache
def _execute(folder: Path, filename: str, text: str) -> ModuleType:
    module = ModuleType(f"jumar_user_{fingerprint([folder, text])[:12]}")
    module.__file__ = str(folder / filename)
    # Dataclasses and `inspect` look a class's module and source up by name.
    sys.modules[module.__name__] = module
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    try:
        exec(compile(text, filename, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"Cannot load {describe_failure(error, filename)}") from None
    return module
