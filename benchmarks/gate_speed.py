"""How fast gates are simulated, in JAX and in NumPy, and what a live decision costs beyond its probes."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from jumar.engine.ascent import Ascent
from jumar.engine.gate import Gate
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.world import win_and_loss
from jumar.kernels.ensemble import Ensemble, Shard
from jumar.kernels.noisy import Noisy, item_gain
from jumar.store.files import cache_folder

RUNS = 32_768
NUMPY_BLOCKS = (8192, 16_384, 32_768)


class NumPyDraws:
    def __init__(self, runs: int, seed: int) -> None:
        self.uniform32 = partial(np.random.Generator(np.random.SFC64(seed)).random, runs, np.float32)


def numpy_risk(process: Noisy, runs: int, block: int) -> float:
    """The kernel's own functions on NumPy: float32, the fastest generator, blocks that stay in cache."""
    kernel, means = process.kernel(), []
    for seed in range(runs // block):
        random = NumPyDraws(block, seed)
        state = kernel.first(np.zeros(block, np.float32), random, np)
        for _ in range(process.horizon()):
            chances = win_and_loss(state.risk, state.candidate, kernel.numbers.shared)
            seen = kernel.weigh(state, [item_gain(chances, random) for _ in range(kernel.width)], np)
            state = kernel.move(state, seen, *kernel.judge(state, seen, np), random, np)
        assert state.seen.total.dtype == np.float32
        means.append(state.risk.mean())
    return float(np.mean(means))


def jax_risk(process: Noisy, runs: int) -> float:
    ensemble = Ensemble(process.kernel(), runs, (process.horizon(),), seed=0)
    return float(ensemble.simulate(Shard(0, runs), str(cache_folder("jax"))).moments["risk"].mean[0])


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least processor time, over all threads."""
    results = []
    for _ in range(repeats):
        start = time.process_time()
        value = call()
        results.append((time.process_time() - start, value))
    return min(results, key=lambda result: result[0])


def simulation() -> None:
    print("rule                million items/s: JAX  NumPy  ratio   mean risk: JAX   NumPy")
    for rule in ("climb", "betting", "hoeffding-adaptive", "fixed"):
        process = Noisy(rule=rule, certify=False)
        items = RUNS * process.horizon() * process.kernel().width / 1e6
        fast, ours = timed(partial(jax_risk, process, RUNS), repeats=3)
        slow, theirs = min(timed(partial(numpy_risk, process, RUNS, block)) for block in NUMPY_BLOCKS)
        print(f"{rule:36} {items / fast:4.0f} {items / slow:6.0f} {slow / fast:5.1f}x {ours:16.4f} {theirs:7.4f}")


def live() -> None:
    generator = np.random.default_rng(0)
    cases = {
        "0/1, clear gain": (generator.random((1000, 2)) < [0.9, 0.1]).tolist(),
        "0/1, small gain": (generator.random((1000, 2)) < [0.5, 0.4]).tolist(),
        "continuous": (generator.random((1000, 2)) * [1, 0.9]).tolist(),
    }
    print("\nrisks              items   microseconds an item: decide  decide_async  ascent")
    for name, risks in cases.items():
        items = Gate().decide(risks.__getitem__).probes
        costs = [timed(partial(run, risks), repeats=3)[0] / 50 / items * 1e6 for run in (decide, decide_async, ascend)]
        print(f"{name:18} {items:5} {costs[0]:30.1f} {costs[1]:13.1f} {costs[2]:7.1f}")


def decide(risks: list[Any]) -> None:
    gate = Gate()
    for _ in range(50):
        gate.decide(risks.__getitem__)


def decide_async(risks: list[Any]) -> None:
    async def probe(item: int) -> Any:
        return risks[item]

    async def run() -> None:
        gate = Gate()
        for _ in range(50):
            await gate.decide_async(probe)

    asyncio.run(run())


def ascend(risks: list[Any]) -> None:
    settings = AscentSettings(rule="betting")
    for _ in range(50):
        ascent = Ascent(0, settings, items=None)
        ascent.propose(1)
        while probes := ascent.ask():
            for probe in probes:
                ascent.tell(probe, risks[probe.item][probe.candidate])


if __name__ == "__main__":
    with np.errstate(over="ignore"):  # runs that are over keep betting, to no effect
        simulation()
    live()
