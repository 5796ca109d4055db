"""Jumar's kernels beside plain NumPy, a batched JAX scan and a C loop: one core, 16 recorded rounds. Needs no Ray.

python -m benchmarks.simulation [NAME...]
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import jumar
from benchmarks.peers import processes as peers
from jumar.experiments.processes import find_process
from jumar.kernels.ensemble import recorded_rounds
from jumar.kernels.random import key_of

HERE = Path(__file__).parent
OWN = f"{HERE.parent}/examples/process.py:step"
PEER_BATCHES = (4096, 16384)  # each peer gets whichever suits it
CASES: list[tuple[str, dict[str, Any], Any, int]] = [
    ("gated", {"decrease": "random"}, peers.gated, 1024),
    ("freeform", {}, peers.freeform, 1024),
    ("ambiguous", {}, peers.ambiguous, 1024),
    ("ambiguous", {"gate": "history"}, peers.ambiguous, 1024),
    ("drift", {}, peers.drift, 256),
    ("drift", {"gate": "stale"}, peers.drift, 256),
    ("drift", {"gate": "text-only"}, peers.drift, 256),
    ("games", {}, peers.games, 16),
    ("games", {"workers": 12, "actions": 8}, peers.games, 96),
    ("leader", {}, peers.leader, 256),
    (OWN, {}, peers.slipping, 1024),
]


def rate(work: Callable[[], Any], steps: float) -> float:
    """Millions of steps a second of processor time: the best of three, after one call to compile."""
    work()
    seconds = []
    for _ in range(3):
        began = time.process_time()
        work()
        seconds.append(time.process_time() - began)
    return steps / min(seconds) / 1e6


def jumar_rate(name: str, params: dict[str, Any], runs: int, horizon: int, method: Any) -> float:
    return rate(lambda: jumar.simulate(name, params=params, runs=runs, horizon=horizon, method=method), runs * horizon)


def peer_rates(peer: Any, process: Any, horizon: int) -> tuple[float, float]:
    rounds = recorded_rounds(horizon, 16, process.spacing)
    plain = max(rate(lambda n=n: peers.with_numpy(peer, process, n, rounds), n * horizon) for n in PEER_BATCHES)
    return plain, max(rate(peers.with_jax(peer, process, n, rounds), n * horizon) for n in PEER_BATCHES)


def c_rate(process: Any, runs: int, horizon: int) -> float:
    rounds, sums = np.array(recorded_rounds(horizon, 16, "log"), np.uint32), np.zeros((2, 16))
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-mprefer-vector-width=512", "-fassociative-math", "-fno-signed-zeros"]
        flags += ["-fno-trapping-math", "-funroll-loops", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, HERE / "peers/gated.c", "-o", f"{folder}/gated.so", "-lm"], check=True)
        library = ctypes.CDLL(f"{folder}/gated.so")
    constants = map(ctypes.c_double, (process.c1, process.c2, process.beta, process.r0))
    key = map(ctypes.c_uint32, key_of(0).tolist())
    arguments = (*key, runs, rounds.ctypes, 16, *constants, sums[0].ctypes, sums[1].ctypes)
    library.gated(*arguments)
    # The same generator takes the same decisions, so the means agree far inside their standard error.
    np.testing.assert_allclose(sums[0] / runs, jumar.simulate("gated", runs=runs, method="step").mean, rtol=2e-5)
    return rate(lambda: library.gated(*arguments), runs * horizon)


def gated() -> None:
    process = find_process("gated")[0]()
    plain, scan = peer_rates(peers.gated, process, 1024)
    compiled, own = c_rate(process, 1 << 20, 1024), jumar_rate("gated", {}, 10**6, 1024, "step")
    print(f"gated: NumPy {plain:,.0f}, JAX scan {scan:,.0f}, C {compiled:,.0f}, Jumar stepping {own:,.0f}")
    print(f"  {own / plain:.1f}x NumPy, {own / compiled:.2f}x C")
    jumping = jumar_rate("gated", {}, 10**6, 10**6, "auto")
    print(f"gated at horizon 10^6: Jumar {jumping:,.0f}, {jumping / plain:,.0f}x NumPy stepping")


def main(names: list[str]) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before JAX starts its threads
    print("Millions of steps a second on one core.")
    if not names or "gated" in names:
        gated()
    for name, params, peer, horizon in CASES:
        label = "own" if name == OWN else name
        if not names or label in names:
            plain, scan = peer_rates(peer, find_process(name)[0](**params), horizon)
            stepping, auto = (jumar_rate(name, params, 1 << 17, horizon, method) for method in ("step", "auto"))
            print(
                f"{label} {params or ''}: NumPy {plain:,.1f}, JAX scan {scan:,.1f}, Jumar stepping {stepping:,.1f} "
                f"({stepping / max(plain, scan):.1f}x), auto {auto:,.1f} ({auto / max(plain, scan):.1f}x)",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
