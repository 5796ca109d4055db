"""What every sandbox shares. A kind of confinement only says how to turn a command into one on the host."""

import math
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import IO, Self

from jumar.adapters.sandbox.supervised import Supervised
from jumar.engine.sandbox import Completed, Limits

ONTO_CHANNEL = 'exec "$@" 3<&0 4>&1 0</dev/null 1>&2'


class CommandSandbox(ABC):
    """Files are read and written by commands inside, so a link that was planted there cannot lead out."""

    host_environment: Mapping[str, str] | None = None
    """What the confining program itself is started with. None is this process's environment."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._running: list[Supervised] = []
        self._lock = threading.Lock()

    @abstractmethod
    def wrap(self, command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> list[str]:
        """The host's command line that runs `command` inside, with its input and output passed through."""

    def run(
        self,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        seconds: float | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Completed:
        with tempfile.TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            child = self._launch(self.wrap(command, cwd, env or {}), seconds or self.limits.seconds, given)
        try:
            return child.wait()
        finally:
            child.stop()

    def start(self, command: Sequence[str]) -> Supervised:
        return self._launch(self.wrap(["/bin/sh", "-c", ONTO_CHANNEL, "sh", *command], None, {}), math.inf, None)

    def read(self, path: str) -> bytes:
        done = self.run(["/bin/sh", "-c", 'cat < "$1"', "sh", path])
        if done.status or done.truncated:
            raise OSError(
                f"Cannot read {path}: {'it is over the output limit' if done.truncated else done.text[-300:]}"
            )
        return done.output

    def write(self, path: str, content: bytes) -> None:
        done = self.run(["/bin/sh", "-c", 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1"', "sh", path], stdin=content)
        if done.status:
            raise OSError(f"Cannot write {path}: {done.text[-300:]}")

    def close(self) -> None:
        with self._lock:
            running, self._running = self._running, []
        for child in running:
            child.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _launch(self, argv: Sequence[str], seconds: float, stdin: IO[bytes] | None) -> Supervised:
        child = Supervised(argv, self.limits, seconds, self.host_environment, stdin)
        with self._lock:
            self._running = [*(other for other in self._running if other.is_running), child]
        return child


class Unconfined(CommandSandbox):
    """For code that the user vouches for. It keeps the limits and hides the variables, and nothing else."""

    def __init__(self, limits: Limits, env: Mapping[str, str] | None = None) -> None:
        super().__init__(limits)
        self.host_environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", **(env or {})}

    def wrap(self, command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> list[str]:
        variables = [f"{name}={value}" for name, value in env.items()]
        return ["/bin/sh", "-c", 'cd -- "$0" && exec env "$@"', cwd or ".", *variables, *command]
