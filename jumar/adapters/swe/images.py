"""What the container engines share: image names, pulling with back-off, and time limits that end the command inside."""

import random
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from jumar.adapters.sandbox.commands import CommandSandbox
from jumar.engine.sandbox import Completed, Limits
from jumar.engine.swe.environments import BrokenEnvironment, MachineFailure

PULL_WAITS = (2.0, 8.0, 30.0, 120.0)
NO_SUCH_IMAGE = re.compile(r"manifest unknown|not found|does not exist|access.*denied|invalid reference", re.I)
SECONDS_OF_GRACE = 20
OFFLINE = {"PIP_RETRIES": "0"}
"""The official scripts reinstall the project, and pip would wait on a network that is not there."""


@dataclass(frozen=True)
class ContainerOptions:
    limits: Limits = Limits()  # noqa: RUF009
    cpus: float = 4.0
    network: bool = False
    registry: str = ""


def pull_name(name: str, registry: str) -> str:
    """A prefix takes the place of the image's own registry. Podman and Apptainer assume none."""
    host, slash, rest = name.partition("/")
    has_host = bool(slash) and ("." in host or ":" in host or host == "localhost")
    if registry:
        return f"{registry.rstrip('/')}/{rest if has_host else name}"
    return name if has_host else f"docker.io/{name}"


def pulling(name: str, pull: Callable[[], object]) -> None:
    for wait in (*PULL_WAITS, None):
        try:
            pull()
        except MachineFailure as error:
            if NO_SUCH_IMAGE.search(str(error)):
                raise BrokenEnvironment(f"There is no image {name}, or it needs a login. {error}") from None
            if wait is None:
                raise
            time.sleep(wait * random.uniform(0.5, 1.5))  # nodes that a rate limit hit together part ways
        else:
            return


class ContainerSandbox(CommandSandbox):
    """Killing an engine's client leaves its command running, so the limit is also kept inside."""

    def run(
        self,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        seconds: float | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Completed:
        limit = seconds or self.limits.seconds
        timed = ["timeout", "--signal=KILL", f"{limit:f}", *command]
        done = super().run(timed, stdin=stdin, seconds=limit + SECONDS_OF_GRACE, cwd=cwd, env=env)
        return replace(done, exceeded="time") if done.status and done.seconds >= limit else done
