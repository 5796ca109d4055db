"""Docker and Podman, through the command line that they share."""

import os
import re
import secrets
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from jumar.adapters.swe.host import call
from jumar.adapters.swe.images import OFFLINE, ContainerOptions, ContainerSandbox, pull_name, pulling
from jumar.engine.sandbox import Sandbox
from jumar.engine.swe.environments import TESTBED, Held, Image, MachineFailure

HOST_LABEL = "jumar.host"
SECONDS_TO_ANSWER = 300
LONGEST_LIFE = 24 * 3600
"""In seconds. A container that no sweep ever finds ends by itself."""


class Docker:
    def __init__(self, program: str, options: ContainerOptions) -> None:
        self._program, self._options = program, options
        sweep(program)

    def held(self, image: Image) -> Held | None:
        with suppress(MachineFailure):
            identity, size = self._call("image", "inspect", "--format", "{{.Id}} {{.Size}}", self._name(image)).split()
            return Held(identity.removeprefix("sha256:")[:16], int(size))
        return None

    def prepare(self, image: Image) -> Held:
        if held := self.held(image):
            return held
        name = pull_name(image.name, self._options.registry)
        pulling(name, lambda: call(self._program, "pull", "--quiet", name))
        if held := self.held(image):
            return held
        raise MachineFailure(f"{self._program} pulled {name}, but does not have it.")

    @contextmanager
    def open(self, image: Image) -> Iterator[Sandbox]:
        name, options = f"jumar-{os.getpid()}-{secrets.token_hex(4)}", self._options
        cpus = min(options.cpus, os.cpu_count() or 1)  # Docker refuses more than there are
        start = ["run", "--detach", "--rm", "--pull=never", f"--name={name}", f"--label={HOST_LABEL}={_host()}"]
        start += [f"--cpus={cpus:g}", f"--pids-limit={options.limits.processes}"]
        start += [f"--memory={options.limits.memory}", f"--memory-swap={options.limits.memory}"]
        start += ["--user=root", "--security-opt=no-new-privileges", "--stop-timeout=0"]
        start += [] if options.network else ["--network=none", *(f"--env={k}={v}" for k, v in OFFLINE.items())]
        try:
            self._call(*start, "--entrypoint=sleep", self._name(image), str(LONGEST_LIFE))
            with _Container(self._program, name, options) as sandbox:
                yield sandbox
        finally:
            with suppress(MachineFailure):  # the sweep is the second line of defence
                self._call("rm", "--force", "--volumes", name)

    def remove(self, image: Image) -> None:
        with suppress(MachineFailure):  # the engine refuses while a container uses it
            self._call("rmi", self._name(image))

    def _name(self, image: Image) -> str:
        """As written, so that an image which was built here is found."""
        return pull_name(image.name, self._options.registry) if self._options.registry else image.name

    def _call(self, *arguments: str) -> str:
        return call(self._program, *arguments, seconds=SECONDS_TO_ANSWER).decode()


class _Container(ContainerSandbox):
    def __init__(self, program: str, name: str, options: ContainerOptions) -> None:
        super().__init__(options.limits)
        self._program, self._name = program, name

    def wrap(self, command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> list[str]:
        variables = [f"--env={name}={value}" for name, value in env.items()]
        return [self._program, "exec", "--interactive", f"--workdir={cwd or TESTBED}", *variables, self._name, *command]


def sweep(program: str) -> None:
    """Remove the containers of processes on this machine that have died. A killed worker cannot do it itself."""
    listing = ["ps", "--all", f"--filter=label={HOST_LABEL}={_host()}", "--format={{.Names}}"]
    for name in call(program, *listing, seconds=SECONDS_TO_ANSWER).decode().split():
        if (owner := re.fullmatch(r"jumar-(\d+)-\w+", name)) and not psutil.pid_exists(int(owner[1])):
            with suppress(MachineFailure):  # another process may be sweeping too
                call(program, "rm", "--force", "--volumes", name, seconds=SECONDS_TO_ANSWER)


def _host() -> str:
    """Where this process's number means this process: one engine may serve many machines and namespaces."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}.{namespace.stat().st_ino if namespace.exists() else 0}"
