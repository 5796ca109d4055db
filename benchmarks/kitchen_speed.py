"""The kitchen's steps a second on one core beside jaxmarl's, and the time and memory that its tables take to build.

python -m benchmarks.kitchen_speed [steps] [tables]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.peers.environments import peer_python
from jumar.engine.overcooked.layout import GRIDS, POINTS, Layout
from jumar.kernels.compiling import CPU_OPTIONS, run_compiled
from jumar.kernels.overcooked.rules import ACTIONS, start, step
from jumar.kernels.overcooked.solved import Solved
from jumar.store.files import cache_folder

TICKS, BATCHES = 200, (512, 2048)  # each side gets whichever batch suits it, and the same compiler options


def play(kitchens: Any, actions: Any, *, layout: Layout) -> Any:
    return jax.lax.scan(partial(step, layout=layout), kitchens, actions)


def rate(layout: Layout, batch: int) -> float:
    """Random actions are drawn beforehand. The last states and every reward are kept."""
    actions = tuple(np.random.default_rng(0).integers(ACTIONS, size=(2, TICKS, batch), dtype=np.uint8))
    arguments, seconds = jax.device_put((start(layout, batch), actions)), []
    for _ in range(6):
        begun = time.process_time()
        jax.block_until_ready(run_compiled(play, str(cache_folder("jax")), *arguments, layout=layout))
        seconds.append(time.process_time() - begun)
    return TICKS * batch / min(seconds)


def steps() -> None:
    python, script = peer_python("jaxmarl==0.2.0", f"jax=={jax.__version__}"), "peers/jaxmarl_steps.py"
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    command = [python, Path(__file__).parent / script, json.dumps(CPU_OPTIONS), *map(str, (TICKS, *BATCHES))]
    peers = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    for name, peer in peers.items():
        print(f"jaxmarl {name}, cramped_room: {peer / 1e6:.1f} million steps/s")
    for name, rows in GRIDS.items():
        ours = max(rate(Layout(rows), batch) for batch in BATCHES)
        ratio = f", {ours / max(peers.values()):.0f}x the faster" * (name == "cramped_room")
        print(f"Jumar, {name}: {ours / 1e6:.0f} million steps/s{ratio}")


def tables() -> None:
    """From nothing: compiling, the search, the optimal plan, the macros' ceiling and the playbook."""
    with tempfile.TemporaryDirectory() as cache:
        for name, rows in GRIDS.items():
            begun, processor = time.perf_counter(), time.process_time()
            kitchen = Solved.solve(Layout(rows), TICKS, cache)
            took = f"{time.perf_counter() - begun:.1f} s ({time.process_time() - processor:.1f} s of processor time)"
            optimum = POINTS * int(kitchen.replay(kitchen.arrays["plan"])[1].sum())
            print(
                f"{name}: {kitchen.verifier.to_delivery.size:,} states in {took}; "
                f"first delivery {kitchen.verifier.pace[0]}, optimum {optimum}"
            )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("tables", "steps"):
        {"steps": steps, "tables": tables}[part]()
