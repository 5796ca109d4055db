"""A project in a sandbox, and running one patch against the hidden tests there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from jumar.engine.sandbox import Completed, Sandbox
from jumar.engine.swe.environments import TESTBED, BrokenEnvironment, MachineFailure
from jumar.engine.swe.scripts import ACTIVATE, APPLY, EXIT_CODE, FORGET_HISTORY

T = TypeVar("T")
FINISHED = "@@jumar-finished@@"
DISK_FULL = ("No space left on device", "Disk quota exceeded")
SECONDS_FOR_GIT = 300
KILLED = 137
IN_PROJECT = f'{ACTIVATE}\nexport PYTHONPATH="${{PYTHONPATH:-{TESTBED}}}"'
"""Some images hold an installed copy of the project, which would hide the edits."""


class Workspace:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._is_stopped = sandbox, False

    def bash(self, script: str, stdin: str = "", seconds: float = SECONDS_FOR_GIT) -> Completed:
        """Jumar's own scripts. One that was cut off, other than by a limit, is the machine's failure."""
        done = self._run(f'bash -c "$1"; status=$?; printf {FINISHED}; exit $status', script, stdin, seconds)
        before, finished, after = done.output.rpartition(FINISHED.encode())
        if not (finished or done.exceeded):
            raise MachineFailure(f"The sandbox ended with status {done.status}: {done.text.strip()[-300:]}")
        return replace(done, output=before + after)

    def project(self, command: str, stdin: str = "", seconds: float = SECONDS_FOR_GIT) -> Completed:
        """With the project's own Python first on the path."""
        return self.bash(f"{IN_PROJECT}\n{command}", stdin, seconds)

    def improvise(self, command: str, seconds: float) -> Completed:
        """A model's command, which may be of any length and may do anything, to its own shell too."""
        return self._run(f'{IN_PROJECT}\ncommand=$(cat); eval "$command" </dev/null', "", command, seconds)

    def apply(self, patch: str) -> Completed:
        done = self.bash(APPLY, patch)
        if done.exceeded or (done.status and is_disk_full(done.text)):
            raise MachineFailure(f"Applying the patch failed: {done.exceeded or 'the disk is full'}.")
        return done

    def stop(self) -> None:
        """From another thread: end the running command, and refuse any more."""
        self._is_stopped = True
        self._sandbox.close()

    def _run(self, wrapper: str, argument: str, stdin: str, seconds: float) -> Completed:
        if not self._is_stopped:
            command = ["bash", "-c", wrapper, "bash", argument]
            done = self._sandbox.run(command, stdin=stdin.encode(errors="replace"), seconds=seconds)
        if self._is_stopped:
            raise MachineFailure("The work was stopped.")
        return done


@dataclass(frozen=True)
class Execution:
    """What happened, before any grading. This is what is stored, so that another grader can read it again."""

    applied: bool
    apply_log: str = ""
    log: str = ""
    seconds: float = 0.0
    """The test script's own."""
    exceeded: str | None = None
    identity: str = ""
    """The environment's."""


def execute(workspace: Workspace, patch: str, script: str, seconds: float) -> Execution:
    """The hidden tests enter the sandbox only once the patch is in place."""
    applied = workspace.apply(patch) if patch else Completed(0, b"", 0)
    if applied.status:
        return Execution(False, applied.text)
    done = workspace.bash("cat > /tmp/eval.sh && bash /tmp/eval.sh </dev/null", script, seconds)
    log = done.text
    if is_disk_full(log) and f"{EXIT_CODE}: 0" not in log:
        raise MachineFailure("The disk is full.")
    exceeded = done.exceeded or ("memory" if f"{EXIT_CODE}: {KILLED}" in log else "output" if done.truncated else None)
    return Execution(True, applied.text, log, done.seconds, exceeded)


def without_history(function: Callable[..., T], workspace: Workspace, *arguments: Any) -> T:
    """An image's later commits may hold the fix. A script that the gate runs could print them as well as an agent."""
    if (done := workspace.bash(FORGET_HISTORY)).status:
        kind = MachineFailure if done.exceeded or is_disk_full(done.text) else BrokenEnvironment
        raise kind(f"The history of {TESTBED} cannot be hidden: {done.text.strip()[-300:]}")
    return function(workspace, *arguments)


def is_disk_full(text: str) -> bool:
    return any(sign in text for sign in DISK_FULL)
