"""Trusted programs on the host: git, pip, uv and container engines."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jumar.engine.errors import InputError
from jumar.engine.swe.environments import MachineFailure

SECONDS_TO_FETCH = 3600
LEAST_FREE_BYTES = 1 << 20


def call(
    *command: Any,
    stdin: bytes = b"",
    seconds: float = SECONDS_TO_FETCH,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> bytes:
    """The program's output. Git's variables are withheld: inside a git hook they would point at the user's index."""
    words = [str(word) for word in command]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "SSL" in name}
    try:
        done = subprocess.run(
            words, input=stdin, capture_output=True, timeout=seconds, cwd=cwd, env=variables | dict(env or {})
        )
    except subprocess.TimeoutExpired:
        raise MachineFailure(f"{Path(words[0]).name} did not finish within {seconds:g} s.") from None
    except OSError as error:
        raise MachineFailure(f"Cannot run {words[0]}: {error.strerror}.") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
        raise MachineFailure(f"{Path(words[0]).name} failed: {said[-500:]}")
    return done.stdout


@contextmanager
def needing_room(folder: Path) -> Iterator[None]:
    """Nothing that was done on a full disk is believed, and many programs do not say that it was the cause."""
    try:
        yield
    finally:
        if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
            raise MachineFailure(f"The disk is full. Free some space under {folder}, or set JUMAR_CACHE.")


def find_tree(repository: Path, revision: str) -> str:
    """The hash of a revision's tree in a user's repository, which is only ever read."""
    try:
        if inner := call("git", "-C", repository, "rev-parse", "--show-prefix").strip():
            raise InputError(f"{repository} is the folder {inner.decode()} of a repository. Name the repository's top.")
        return (
            call("git", "-C", repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
            .decode()
            .strip()
        )
    except MachineFailure as error:
        raise InputError(f"Cannot read the revision {revision!r} of the git repository {repository}. {error}") from None


def has_uncommitted_changes(repository: Path) -> bool:
    return bool(call("git", "--no-optional-locks", "-C", repository, "status", "--porcelain", "--untracked-files=no"))


def pack_tree(repository: str, tree: str) -> bytes:
    """A tree's objects and no others. Unlike `git archive`, this keeps files that are marked export-ignore."""
    return call("git", "-C", repository, "pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{tree}\n".encode())


def folder_size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))
