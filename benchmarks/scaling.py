"""Whole commands: two workers against one, memory against the number of runs, and start-up.

python -m benchmarks.scaling [workers] [memory] [commands]
"""

import subprocess
import sys
import tempfile
import time

import psutil

import jumar
from jumar.cluster.session import ray_session


def command(*arguments: str) -> tuple[float, float]:
    """Its seconds, and the most megabytes that any one of its processes held."""
    with tempfile.TemporaryDirectory() as folder:
        began, peak = time.perf_counter(), 0
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = psutil.Popen([sys.executable, "-m", "jumar", *arguments], cwd=folder, **quiet)
        while True:
            try:
                assert process.wait(0.25) == 0
                return time.perf_counter() - began, peak / 1e6
            except psutil.TimeoutExpired:
                for each in (process, *process.children(recursive=True)):
                    try:
                        peak = max(peak, each.memory_info().rss)
                    except psutil.NoSuchProcess:
                        continue


def workers() -> None:
    def seconds(count: int, address: str | None, runs: int) -> float:
        began = time.perf_counter()
        jumar.simulate("gated", runs=runs, method="step", workers=count, address=address)
        return time.perf_counter() - began

    seconds(1, None, 10**5)
    one, two = (seconds(count, None, 3 * 10**7) for count in (1, 2))
    print(f"In process, 3e7 runs: {one:.1f} s on one worker, {two:.1f} s on two, {one / two:.2f}x")
    with ray_session("local"):
        one, two = (seconds(count, "local", 2 * 10**8) for count in (1, 2))
    print(f"Ray actors, their start included, 2e8 runs: {one:.1f} s on one, {two:.1f} s on two, {one / two:.2f}x")


def memory() -> None:
    for runs in ("1e6", "1e9"):
        seconds, peak = command("simulate", "gated", "--runs", runs, "--horizon", "32", "--address", "local")
        print(f"{runs} runs on Ray: {seconds:.1f} s, at most {peak:.0f} MB a process")


def commands() -> None:
    for arguments in (["--help"], ["simulate", "gated", "--runs", "1e6"], ["check"]):
        command(*arguments)  # fills the compile cache
        print(f"jumar {' '.join(arguments)}: {command(*arguments)[0]:.2f} s", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["workers", "memory", "commands"]:
        {"workers": workers, "memory": memory, "commands": commands}[name]()
