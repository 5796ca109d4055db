"""The one protocol for running code that is not trusted: a session with files, commands and a channel."""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from jumar.engine.errors import JumarError

MIB = 1 << 20


class NoConfinement(JumarError):
    """This machine cannot confine a process. The message says what to install or allow."""


@dataclass(frozen=True)
class Limits:
    """Sizes are in bytes."""

    seconds: float = 60.0
    """For one command, unless it names its own."""
    memory: int = 4096 * MIB
    """For all of a command's processes together."""
    processes: int = 1024
    """Threads count too."""
    output: int = 16 * MIB
    """Kept of one command. Beyond that, the middle is dropped."""
    scratch: int = 256 * MIB
    """The size of /tmp."""


@dataclass(frozen=True)
class Completed:
    status: int
    output: bytes
    """Standard output and standard error, interleaved."""
    seconds: float
    exceeded: str | None = None
    """The limit that ended the command: `time`, `memory` or `processes`."""
    truncated: bool = False

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class Process(Protocol):
    """A command that is still running."""

    channel: socket.socket
    """The command reads this on descriptor 3 and writes it on 4, so nothing that it prints can reach it."""

    def stop(self) -> Completed:
        """End it and all that it started."""


class Sandbox(Protocol):
    """Every method blocks, and may be called from any thread. Paths are those seen inside."""

    def run(
        self,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        seconds: float | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Completed:
        """Run to the end or to a limit. A failing command is a result, never an exception."""

    def start(self, command: Sequence[str]) -> Process:
        """Leave a command running, with no time limit."""

    def read(self, path: str) -> bytes:
        """Raises OSError."""

    def write(self, path: str, content: bytes) -> None:
        """Makes the folders that are missing. Raises OSError."""

    def close(self) -> None:
        """End all that is still running."""
