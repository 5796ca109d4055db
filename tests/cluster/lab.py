"""Several hosts on one machine, each with its own address, processes, home and /tmp. No route leads out of them.

They share only the installed code, as nodes built from one image would.
"""

import itertools
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
HOME = "/tmp/home"
NETWORK = "10.77.0"
CAN_BUILD = os.geteuid() == 0 and all(map(shutil.which, ("ip", "unshare", "nsenter")))

# The checkout and its environment may themselves be under /tmp, so they are bound back in.
BOOT = f"""set -e
exec 3<{shlex.quote(str(ROOT))} 4<{shlex.quote(sys.prefix)}
mount -t tmpfs tmpfs /tmp; mount -t tmpfs tmpfs /dev/shm
mkdir -p {HOME} {shlex.quote(str(ROOT))} {shlex.quote(sys.prefix)}
mount --no-canonicalize --bind /proc/self/fd/3 {shlex.quote(str(ROOT))}
mount --no-canonicalize --bind /proc/self/fd/4 {shlex.quote(sys.prefix)}
printf '127.0.0.1 localhost\\n%s %s\\n' "$1" "$2" >/tmp/hosts; mount --bind /tmp/hosts /etc/hosts; hostname "$2"
ip link set lo up; echo ready; read -r _"""


def wait_until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what() if callable(what) else what}."
        time.sleep(0.02)
    return found


class Host:
    def __init__(self, name, address, variables):
        self.name, self.address, self.variables = name, address, variables
        isolate = ["unshare", "--net", "--pid", "--mount", "--uts", "--fork", "--mount-proc", "--kill-child"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._boot = subprocess.Popen([*isolate, "bash", "-c", BOOT, "-", address, name], **pipes)
        assert self._boot.stdout.readline() == b"ready\n", self._boot.stderr.read()
        (self.init,) = psutil.Process(self._boot.pid).children()
        self.home = self.path(HOME)

    def path(self, inside):
        """A file of this host, as seen from outside."""
        return Path(f"/proc/{self.init.pid}/root{inside}")

    def start(self, *words, variables=None, **options):
        enter = ["nsenter", "--target", str(self.init.pid), "--net", "--pid", "--mount", "--uts", "env", "-C", HOME]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*enter, *map(str, words)], env=self.variables | (variables or {}), **pipes | options)

    def run(self, *words, status=0, **options):
        with self.start(*words, **options) as process:
            try:
                stdout, stderr = process.communicate()
            finally:
                process.kill()  # or a test that times out would go on waiting for it
        assert process.returncode == status, f"{words} on {self.name} gave {process.returncode}:\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def processes(self):
        """Every living process, with its command line."""
        own, found = Path(f"/proc/{self.init.pid}/ns/pid").readlink(), {}
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if Path(f"/proc/{process.pid}/ns/pid").readlink() == own and process.status() != psutil.STATUS_ZOMBIE:
                    found[process] = " ".join(process.cmdline()).strip()
        return found

    def attempts_to_leave(self):
        """How often a process here has aimed at an address outside the lab."""
        lines = Path(f"/proc/{self.init.pid}/net/snmp").read_text().splitlines()
        return int(dict(zip(lines[0].split(), lines[1].split(), strict=True))["OutNoRoutes"])

    def power_off(self):
        with suppress(psutil.NoSuchProcess):
            self.init.kill()
        self._boot.communicate()


class Lab(ExitStack):
    """A laptop, and whatever hosts are added to its network."""

    def __init__(self):
        super().__init__()
        self.variables = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": HOME,
            "LANG": "C.UTF-8",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "HF_HUB_OFFLINE": "1",
            "JUMAR_CACHE": f"{HOME}/cache",
            "RAY_worker_niceness": "0",  # the hosts share two cores, and a driver must not starve its actors
        }
        self.hosts, self._numbers = [], itertools.count(1)
        self.laptop = self._boot("laptop")
        self._ip(
            self.laptop, "link add eth0 type bridge", f"addr add {self.laptop.address}/24 dev eth0", "link set eth0 up"
        )

    def add_host(self, name):
        host = self._boot(name)
        cable = f"link add {name} type veth peer name eth0 netns {host.init.pid}"
        self._ip(self.laptop, cable, f"link set {name} master eth0 up")
        self._ip(host, f"addr add {host.address}/24 dev eth0", "link set eth0 up")
        return host

    def _boot(self, name):
        self.hosts.append(host := Host(name, f"{NETWORK}.{next(self._numbers)}", self.variables))
        self.callback(host.power_off)
        return host

    def _ip(self, host, *commands):
        enter = ["nsenter", "--target", str(host.init.pid), "--net", "ip", "-batch", "-"]
        subprocess.run(enter, input="\n".join(commands), text=True, check=True)


class RayLab(Lab):
    """A head and two workers, a core each, started as the templates of `jumar cluster init` start them."""

    def __enter__(self):
        super().__enter__()
        try:
            self.head, self.workers = self.add_host("head"), []
            self.address, self.dashboard = f"{self.head.address}:6379", f"http://{self.head.address}:8265"
            (self.head.home / "ray_bootstrap_config.yaml").write_text("{}")
            quick_to_notice = '{"health_check_period_ms": 1000, "health_check_initial_delay_ms": 0}'
            options = [f"--dashboard-host={self.head.address}", "--system-config", quick_to_notice]
            self._start_ray(self.head, "--head", "--port=6379", *options)
            self.add_worker()
            self.add_worker()
        except BaseException:
            self.close()
            raise
        return self

    def add_worker(self):
        self.workers.append(host := self.add_host(f"node-{secrets.token_hex(2)}"))
        self._start_ray(host, f"--address={self.address}")
        return host

    def kill_worker_node(self, host):
        self.workers.remove(host)
        self.hosts.remove(host)
        host.power_off()

    @property
    def nodes(self):
        return [self.head, *self.workers]

    def _start_ray(self, host, *options):
        small = ["--num-cpus=1", f"--object-store-memory={200 << 20}", f"--node-ip-address={host.address}"]
        with (host.home / "ray-start.log").open("w") as log:  # the daemons would hold a pipe open
            started = host.start("ray", "start", "--disable-usage-stats", *small, *options, stdout=log, stderr=log)
        assert started.wait() == 0, (host.home / "ray-start.log").read_text()
