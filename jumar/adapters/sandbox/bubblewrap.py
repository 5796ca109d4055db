"""Confinement by bubblewrap: no network, no variables, and no files but the system's programs and the mounts."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jumar.adapters.sandbox.commands import CommandSandbox
from jumar.engine.sandbox import Limits, NoConfinement

PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
SYSTEM = (
    *(f"/usr/{name}" for name in (*PROGRAMS, "libexec", "share", "include")),
    *(f"/{name}" for name in PROGRAMS),
    "/etc/alternatives",
    "/etc/ld.so.cache",
)
"""Not /usr/src or /usr/local, where people keep projects and data."""
ENVIRONMENT = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "HOME": "/tmp", "LANG": "C.UTF-8"}
NOBODY = "65534"
INSTALL = (
    "Install bubblewrap (`apt install bubblewrap`, `dnf install bubblewrap`). It needs Linux: on macOS or Windows, "
    "run Jumar in a Linux virtual machine or WSL 2."
)
ALLOW = (
    "It needs version 0.8 or later, util-linux, and leave to make namespaces. On Ubuntu 24.04, enable AppArmor's "
    "bwrap-userns-restrict profile. In Docker, run as an ordinary user with `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
)


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str | None = None
    """Where it appears inside. By default, at its own path."""
    writable: bool = False


class Bubblewrap(CommandSandbox):
    """Each command gets fresh namespaces and an empty /tmp. What it writes under a writable mount stays."""

    host_environment: Mapping[str, str] | None = {}  # inside, bubblewrap's own variables could be read from /proc

    def __init__(
        self,
        mounts: Sequence[Mount] = (),
        limits: Limits = Limits(),  # noqa: B008
        *,
        cwd: str = "/tmp",
        env: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(limits)
        self._mounts, self._cwd, self._env = mounts, cwd, ENVIRONMENT | dict(env or {})
        require_bubblewrap()

    def wrap(self, command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> list[str]:
        return [*_confinement(self._mounts, self.limits, cwd or self._cwd, {**self._env, **env}), *command]


@cache
def require_bubblewrap() -> None:
    """Raises `NoConfinement` unless a command really runs confined."""
    if not shutil.which("bwrap"):
        raise NoConfinement(f"This code must run in a sandbox, and there is none. {INSTALL}")
    trial = subprocess.run([*_confinement((), Limits(), "/", ENVIRONMENT), "true"], capture_output=True, text=True)
    if trial.returncode:
        raise NoConfinement(f"bubblewrap cannot confine a process here ({trial.stderr.strip()[-300:]}). {ALLOW}")


def _has_nobody() -> bool:
    """A rootless container may know no user but its root, who is an ordinary user outside."""
    ranges = [[*map(int, line.split())] for line in Path("/proc/self/uid_map").read_text().splitlines()]
    return any(first <= int(NOBODY) < first + count for first, _, count in ranges)


def _confinement(mounts: Sequence[Mount], limits: Limits, cwd: str, env: Mapping[str, str]) -> list[str]:
    argv = [shutil.which("bwrap") or "bwrap", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--clearenv"]
    argv += [f"--unshare-{space}" for space in ("net", "pid", "ipc", "uts", "cgroup-try")]
    argv += ["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    for scratch in ("/tmp", "/dev/shm"):
        argv += ["--perms", "1777", "--size", str(limits.scratch), "--tmpfs", scratch]
    for mount in (*(Mount(Path(path)) for path in SYSTEM if Path(path).exists()), *mounts):
        target = Path(mount.target or mount.source)
        for folder in reversed(target.parents[:-1]):  # or they are made for their owner alone
            argv += ["--dir", str(folder)]
        argv += ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(target)]
    argv += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", cwd]
    for name, value in env.items():
        argv += ["--setenv", name, value]
    if os.getuid() == 0 and _has_nobody() and not any(mount.writable for mount in mounts):
        # The kernel holds root to no process limit. So become nobody, in a namespace that counts only this command.
        argv += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--"]
        argv += ["/usr/bin/setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", "--inh-caps=-all"]
        argv += ["/usr/bin/unshare", "--user"]
    else:
        argv += ["--unshare-user", "--disable-userns", "--"]
    return [*argv, "/usr/bin/prlimit", f"--nproc={limits.processes}", "--core=0", "--"]
