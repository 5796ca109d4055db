"""The modules beside a user's Python file that it imports."""

import ast
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from jumar.store.files import cache_folder, fingerprint, read_text, write_atomically


@dataclass(frozen=True)
class Neighbours:
    """They travel with the file, since a node may lack its folder."""

    folder: Path
    digest: str
    files: dict[str, bytes] = field(compare=False)

    @classmethod
    def of(cls, file: Path) -> "Neighbours":
        modules = [each for path in imported_neighbours(file) for each in (path, *path.rglob("*.py")) if each.is_file()]
        files = {str(module.relative_to(file.parent)): module.read_bytes() for module in sorted(modules)}
        return cls(file.parent, fingerprint({name: text.hex() for name, text in files.items()}), files)


@cache
def make_importable(neighbours: Neighbours) -> None:
    with suppress(OSError):
        if all((neighbours.folder / name).read_bytes() == text for name, text in neighbours.files.items()):
            sys.path.append(str(neighbours.folder))
            return
    copy = cache_folder("code") / neighbours.digest
    for name, text in neighbours.files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(copy / name, text)
    sys.path.insert(0, str(copy))


def imported_neighbours(file: Path) -> set[Path]:
    """The modules and packages beside a Python file that it imports, directly or through them."""
    found: set[Path] = set()
    unread = [file]
    while unread:
        try:
            nodes = list(ast.walk(ast.parse(read_text(unread.pop()))))
        except SyntaxError:  # running it will say so, and where
            continue
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
        for top in {name.partition(".")[0] for name in names} - {"jumar"}:
            module, package = file.with_name(f"{top}.py"), file.with_name(top)
            path = package if (package / "__init__.py").exists() else module
            if path.exists() and path not in found:
                found.add(path)
                unread += path.rglob("*.py") if path.is_dir() else [path]
    return found
