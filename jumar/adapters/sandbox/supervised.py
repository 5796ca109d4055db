"""One child process, held to its limits from outside, with its output kept within bounds."""

import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

import psutil

from jumar.engine.sandbox import Completed, Limits

SECONDS_BETWEEN_LOOKS, LONGEST_PAUSE = 0.2, 1.0
WATCHING_SHARE = 0.02
"""Of one core. A look reads every process on the machine, so a crowded one is looked at less often."""
CHUNK = 1 << 16
GAP = b"\n[... output dropped ...]\n"


class Supervised:
    """Starts `argv` in a session of its own. With no `stdin`, the channel is its input and output."""

    channel: socket.socket

    def __init__(
        self,
        argv: Sequence[str],
        limits: Limits,
        seconds: float,
        env: Mapping[str, str] | None,
        stdin: IO[bytes] | None,
    ) -> None:
        self._limits, self._started = limits, time.monotonic()
        self._deadline = self._started + seconds
        self._head, self._tail, self._printed = bytearray(), bytearray(), 0
        self._exceeded: str | None = None
        self._is_stopping = False
        self._failure: OSError | None = None
        self._launched = threading.Event()
        streams: dict[str, Any] = {"stdin": stdin, "stdout": None}
        if stdin is None:
            self.channel, theirs = socket.socketpair()
            streams = {"stdin": theirs, "stdout": theirs}
        # A child that is set to die with its parent dies with the parent's thread, so that thread must outlive it.
        self._thread = threading.Thread(target=self._supervise, args=(argv, env, streams), daemon=True)
        self._thread.start()
        self._launched.wait()
        if stdin is None:
            theirs.close()
        if self._failure:
            raise self._failure

    def wait(self) -> Completed:
        self._thread.join()
        truncated = self._printed > len(self._head) + len(self._tail)
        output = bytes(self._head) + (GAP if truncated else b"") + bytes(self._tail)
        return Completed(self._child.returncode, output, self._seconds, self._exceeded, truncated)

    def stop(self) -> Completed:
        self._kill()
        if hasattr(self, "channel"):
            self.channel.close()
        return self.wait()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def _kill(self) -> None:
        if not self._is_stopping:
            self._is_stopping = True
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def _supervise(self, argv: Sequence[str], env: Mapping[str, str] | None, streams: dict[str, Any]) -> None:
        reading, writing = os.pipe()
        with os.fdopen(reading, "rb", buffering=0) as output, selectors.DefaultSelector() as selector:
            try:
                streams = {"stdin": streams["stdin"], "stdout": streams["stdout"] or writing, "stderr": writing}
                self._child = subprocess.Popen(argv, env=env, start_new_session=True, **streams)
            except OSError as error:
                self._failure = error
                return
            finally:
                os.close(writing)
                self._launched.set()
            selector.register(output, selectors.EVENT_READ)
            next_look = self._started + SECONDS_BETWEEN_LOOKS
            while not self._is_stopping:
                wait = max(0, min(next_look, self._deadline) - time.monotonic())
                if not selector.get_map():
                    with suppress(subprocess.TimeoutExpired):
                        self._child.wait(wait)
                        break
                elif selector.select(wait):
                    self._keep(chunk) if (chunk := output.read(CHUNK)) else selector.unregister(output)
                elif self._child.poll() is not None:  # something that it left behind holds the pipe open
                    break
                if time.monotonic() >= min(next_look, self._deadline):
                    began = time.thread_time()
                    self._enforce()
                    pause = min((time.thread_time() - began) / WATCHING_SHARE, LONGEST_PAUSE)
                    next_look = time.monotonic() + max(pause, SECONDS_BETWEEN_LOOKS)
            self._kill()
            self._child.wait()
            self._seconds = time.monotonic() - self._started

    def _keep(self, chunk: bytes) -> None:
        half = self._limits.output // 2
        room = max(0, half - len(self._head))
        self._printed += len(chunk)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: max(0, len(self._tail) - half)]

    def _enforce(self) -> None:
        self._exceeded = "time" if time.monotonic() >= self._deadline else _limit_passed(self._child.pid, self._limits)
        if self._exceeded:
            self._kill()


def _limit_passed(pid: int, limits: Limits) -> str | None:
    try:
        family = [root := psutil.Process(pid), *root.children(recursive=True)]
    except psutil.Error:
        return None
    if len(family) > limits.processes:
        return "processes"
    # Forked processes share most of their pages. The figure that allows for that is slow to read, so it comes second.
    is_over = _memory(family, exact=False) > limits.memory and _memory(family, exact=True) > limits.memory
    return "memory" if is_over else None


def _memory(family: Sequence[psutil.Process], *, exact: bool) -> int:
    total = 0
    for process in family:
        with suppress(psutil.Error):
            resident = process.memory_info().rss
            with suppress(psutil.AccessDenied, AttributeError):
                resident = process.memory_full_info().pss if exact else resident
            total += resident
    return total
