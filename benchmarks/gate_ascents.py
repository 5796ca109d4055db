"""Whole simulated runs of 5,000 calls under every rule, in three worlds, and the evidence for the climb's defaults.

`jumar tune` sets the climb. Each rival gets the best point of a grid and pays for no certificate. Every row is then
scored on seeds that chose nothing.
"""

import itertools
from typing import Any

import jumar
from jumar.cluster.session import ray_session
from jumar.kernels.ensemble import Ensemble, Shard
from jumar.kernels.noisy import Noisy
from jumar.store.files import cache_folder

WORLDS: dict[str, dict[str, float]] = {
    "half help": {},
    "few help": {"helpful": 0.1},
    "small steps": {"r0": 0.4, "gain": 0.1, "harm": 0.05, "shared": 0.7},
}
CAPS = (8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1000, 2000)
SCREENS = {"screen": (8, 16, 32), "max_probes": (32, 64, 128, 256, 512), "give_up": (0.4, 0.6, 0.8, 0.9, 0.95)}
RIVALS: dict[str, dict[str, tuple[Any, ...]]] = {
    "screen alone": {"rule": ("climb",), "certify": (False,), **SCREENS},
    "fixed": {"rule": ("fixed",), "max_probes": CAPS},
    "betting": {"rule": ("betting",), "max_probes": CAPS, "give_up": (0.1, 0.3, 0.5, 0.7, 0.9, 0.95)},
    "hoeffding-adaptive": {"rule": ("hoeffding-adaptive",), "max_probes": CAPS},
    "hoeffding": {"rule": ("hoeffding",), "max_probes": CAPS},
    "higher sum on 3 items": {"rule": ("fixed",), "max_probes": (3,)},
    "one sample": {"rule": ("fixed",), "max_probes": (1,)},
    "fixed K = 5": {"rule": ("fixed",), "max_probes": (5,)},
    "always": {"rule": ("always",)},
}
SEARCH_RUNS, FRESH_RUNS, FRESH_SEED = 4096, 100_000, 1000


def means(settings: dict[str, Any], runs: int, seed: int) -> dict[str, float]:
    process = Noisy(**settings)
    ensemble = Ensemble(process.kernel(), runs, (process.horizon(),), seed)
    moments = ensemble.simulate(Shard(0, runs), str(cache_folder("jax"))).moments
    return {name: float(own.mean[0]) for name, own in moments.items()} | {"stderr": float(moments["risk"].stderr[0])}


def points(grid: dict[str, tuple[Any, ...]]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def search_risk(settings: dict[str, Any]) -> float:
    return means(settings, SEARCH_RUNS, seed=0)["risk"]


def tuned_climb(world: dict[str, Any], budget: int) -> dict[str, Any]:
    return jumar.tune(params=world, budget=budget, rule=["climb"]).best


def compare_rules(world: dict[str, Any], tuned: dict[str, Any]) -> None:
    arms = {"climb, defaults": {}, "climb, tuned": tuned}
    arms |= {arm: min(points(grid), key=lambda at: search_risk(world | at)) for arm, grid in RIVALS.items()}
    print(f"{'':22}   risk  stderr  worse accepted  a run  calls a decision  released no better")
    for arm, settings in arms.items():
        seen = means(world | settings, FRESH_RUNS, FRESH_SEED)
        share, calls = seen["false_accepts"] / seen["worse_proposals"], seen["calls"] / seen["proposals"]
        print(
            f"{arm:22} {seen['risk']:.4f}  {seen['stderr']:.4f} {share:15.1%} {seen['false_accepts']:6.2f}"
            f" {calls:17.0f} {seen['released_no_better']:19.5f}  {settings}"
        )


def choose_defaults(tuned: dict[tuple[str, int], dict[str, Any]]) -> None:
    print("\nworld, budget: risk at the defaults, risk when tuned")
    for (name, budget), gate in tuned.items():
        risks = [means(WORLDS[name] | at, FRESH_RUNS, FRESH_SEED)["risk"] for at in ({"budget": budget}, gate)]
        print(f"{name}, {budget}: {risks[0]:.4f}, {risks[1]:.4f} with {gate}")
    print("\nOne setting for all six, by the worst ratio of its risk to the tuned one:")
    best = {(name, budget): search_risk(WORLDS[name] | gate) for (name, budget), gate in tuned.items()}
    ratios = [
        ([search_risk(WORLDS[name] | at | {"budget": budget}) / risk for (name, budget), risk in best.items()], at)
        for at in points(SCREENS | {"certify_share": (0.05, 0.1, 0.2)})
    ]
    for own, at in sorted(ratios, key=lambda row: max(row[0]))[:5]:
        print(" ".join(f"{ratio:.2f}" for ratio in own), at)


def main() -> None:
    with ray_session():
        tuned = {(name, budget): tuned_climb(WORLDS[name], budget) for name in WORLDS for budget in (1000, 5000)}
    choose_defaults(tuned)
    for name, world in WORLDS.items():
        print(f"\n{name}: {world}")
        compare_rules(world, tuned[name, 5000])


if __name__ == "__main__":
    main()
