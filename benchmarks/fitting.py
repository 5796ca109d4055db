"""How often `jumar fit` names the regime and covers the truth, on 200 simulated logs of each kind.

python -m benchmarks.fitting
"""

from collections import Counter
from typing import Any

import numpy as np

import jumar
from benchmarks.peers import processes as peers
from jumar.kernels.freeform import Freeform
from jumar.kernels.gated import Gated

PAPER = Gated(c1=1.25, c2=0.38, beta=0.52)
KINDS = [
    (PAPER, ("beta", "c1", "c2")),
    (Gated(c1=0.5, c2=0.2, beta=0.8, decrease="random"), ("beta", "c1", "c2")),
    (Gated(c1=0.3, c2=0.3, beta=0.0), ("beta", "c1", "c2")),
    (Freeform(gamma=0.2, nu=0.05), ("gamma", "nu")),
]


def simulated_log(process: Any, seed: int, runs: int = 5, rounds: int = 82) -> dict[str, Any]:
    """From the plain NumPy version of the process. The default size is the paper's."""
    generator = np.random.default_rng(seed)
    start, step, _ = (peers.gated if isinstance(process, Gated) else peers.freeform)(np, process, runs)
    risks = [start(None)]
    for t in range(rounds):
        risks.append(step(risks[-1], t, lambda: generator.random(runs)))
    run, age = np.meshgrid(range(runs), range(rounds + 1))
    return {"run": run.ravel(), "round": age.ravel(), "risk": np.ravel(risks)}


def covers(fit: Any, name: str, truth: float) -> bool:
    interval = getattr(fit, name)
    return interval is not None and interval.low <= truth <= interval.high


def main() -> None:
    for process, names in KINDS:
        fits = [jumar.fit(simulated_log(process, seed)) for seed in range(1000, 1200)]
        print(process, dict(Counter(fit.regime for fit in fits)))
        for name in names:
            coverage = np.mean([covers(fit, name, getattr(process, name)) for fit in fits])
            widths = [(own.high - own.low) / 2 for fit in fits if (own := getattr(fit, name))]
            print(f"  {name}: covered {coverage:.1%}, mean half-width {np.mean(widths):.3f}")


if __name__ == "__main__":
    main()
