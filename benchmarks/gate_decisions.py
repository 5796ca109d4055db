"""Single decisions of the default gate: false accepts, calls against Hoeffding, and a stream of recorded models.

Usage: python benchmarks/gate_decisions.py [FOLDER], where FOLDER holds MMLU-Pro's questions and recorded answers.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import gmean

from jumar.engine.ascent import Ascent
from jumar.engine.gate_settings import AscentSettings, GateSettings
from jumar.engine.rules import hoeffding_radius
from jumar.store.tables import read_table

Gains = Callable[[np.random.Generator, tuple[int, int]], Any]
"""Draws the incumbent's risk less the candidate's, for so many items of so many decisions."""


def binary(incumbent: float, candidate: float, correlation: float = 0.0) -> Gains:
    """0/1 risks, which share a latent difficulty with this correlation."""

    def draw(random: np.random.Generator, shape: tuple[int, int]) -> Any:
        shared, *own = random.standard_normal((3, *shape), np.float32)
        old, new = (correlation**0.5 * shared + (1 - correlation) ** 0.5 * luck for luck in own)
        return (old < ndtri(incumbent)).astype(float) - (new < ndtri(candidate))

    return draw


NO_BETTER: dict[str, Gains] = {
    "0/1": binary(0.5, 0.5),
    "continuous": lambda random, shape: random.random(shape) - random.random(shape),
    "skewed": lambda random, shape: 0.25 - random.random(shape) ** 3,
    # The candidate gains 0.02 on nearly every item and loses it all on one in fifty.
    "rare large losses": lambda random, shape: 0.02 - (random.random(shape) < 0.02),
    "correlated pairs": binary(0.3, 0.3, 0.7),
    "0/1, worse by 0.01": binary(0.5, 0.51),
}
CASES = [(*risks, rho) for rho in (0, 0.7) for risks in ((0.5, 0.2), (0.5, 0.3), (0.5, 0.4), (0.2, 0.1), (0.1, 0.02))]


def decide_many(settings: GateSettings, gains: Gains, decisions: int, seed: int = 0) -> tuple[Any, Any]:
    """Whether each decision accepted, and the items that it used, whole batches counted."""
    random, cap = np.random.default_rng(seed), settings.cap()
    rule, accepted, used = settings.build(cap), np.zeros(decisions, bool), np.zeros(decisions)
    going, seen = np.arange(decisions), rule.init(np.zeros(decisions))
    for done in range(0, cap, settings.batch):
        for gain in gains(random, (min(settings.batch, cap - done), len(going))):
            seen = rule.update(seen, gain)
        accept, reject = rule.verdict(seen)
        accepted[going], used[going], stays = accept, seen.count, ~(accept | reject)
        parts = (tuple(own[stays] for own in part) if isinstance(part, tuple) else part[stays] for part in seen)
        going, seen = going[stays], type(seen)(*parts)
        if not len(going):
            break
    return accepted, used


def hoeffding_items(gains: Gains, decisions: int, seed: int = 1) -> float:
    """At the paper's radius, with no cap and a free look after every item, which flatters it."""
    counts = np.arange(1, 6001)[:, None]
    totals = gains(np.random.default_rng(seed), (len(counts), decisions)).cumsum(0)
    passed = totals > 2 * counts * hoeffding_radius(0.05, counts)
    assert passed.any(0).all()
    return float(passed.argmax(0).mean() + 1)


def false_accepts() -> None:
    print("False accepts in 100,000 decisions at delta 0.05    default  never giving up")
    for name, gains in NO_BETTER.items():
        rates = [decide_many(GateSettings(give_up=level), gains, 100_000)[0].mean() for level in (None, 0)]
        print(f"{name:50} {rates[0]:8.4f} {rates[1]:16.4f}")


def calls() -> None:
    print("\nrisks, correlation    Hoeffding calls  betting calls  ratio  accepted")
    ratios = []
    for case in [*CASES, (0.05, 0.02, 0.7)]:
        accepted, used = decide_many(GateSettings(), binary(*case), 20_000)
        line = f"{case!s:20} {'':16} {2 * used.mean():14.0f} {'':6}"
        if case in CASES:
            theirs = hoeffding_items(binary(*case), 1000)
            ratios.append(theirs / used.mean())
            line = f"{case!s:20} {2 * theirs:16.0f} {2 * used.mean():14.0f} {ratios[-1]:6.1f}"
        print(f"{line} {accepted.mean():9.1%}")
    print(f"Geometric mean: {gmean(ratios):.2f}\n\nItems to drop a candidate that is worse by 0.1")
    for case in [(risk, risk + 0.1, rho) for rho in (0, 0.7) for risk in (0.1, 0.45)]:
        print(f"{case!s:20} {decide_many(GateSettings(), binary(*case), 20_000)[1].mean():.0f}")


def stream(risks: Any, settings: AscentSettings, seed: int) -> tuple[float, int, int]:
    """The models in a random order, on 800 random questions. Truth is the accuracy on all the questions."""
    random, truth = np.random.default_rng(seed), 1 - risks.mean(1)
    first, *others = random.permutation(len(risks)).tolist()
    sample = risks[:, random.choice(risks.shape[1], 800, replace=False)].tolist()
    ascent = Ascent(first, settings, items=800, key=str, seed=seed)
    for model in others:
        ascent.propose(model)
    while probes := ascent.ask():
        for probe in probes:
            ascent.tell(probe, sample[probe.candidate][probe.item])
    wrong = sum(step.accepted and truth[int(step.candidate)] <= truth[int(step.incumbent)] for step in ascent.steps)
    return truth[ascent.incumbent], ascent.calls, wrong


def recorded_risks(folder: Path) -> Any:
    answers, recorded = read_table(folder / "questions.jsonl.gz")["answer"], read_table(folder / "recorded.jsonl.gz")
    models = [name for name in recorded.names if name != "question_id"]
    return np.array([[float(given != key) for given, key in zip(recorded[m], answers, strict=True)] for m in models])


def streams(folder: Path) -> None:
    risks = recorded_risks(folder)
    print(f"\n{len(risks)} recorded models         runs  final accuracy %  answers  wrong promotions")
    for name, runs, settings in (
        ("betting", 1000, {"rule": "betting"}),
        ("hoeffding-adaptive", 100, {"rule": "hoeffding-adaptive"}),
        ("higher mean on 128", 100, {"rule": "fixed", "max_probes": 128}),
        ("higher sum on 3", 300, {"rule": "fixed", "max_probes": 3}),
    ):
        results = np.array([stream(risks, AscentSettings(stationary=True, **settings), seed) for seed in range(runs)])
        (accuracy, answers, wrong), errors = results.mean(0), results.std(0) / runs**0.5
        print(
            f"{name:25} {runs:5} {100 * accuracy:10.2f} ± {100 * errors[0]:.2f} {answers:6.0f} ± {errors[1]:.0f}"
            f" {wrong:8.3f} ± {errors[2]:.3f}"
        )


if __name__ == "__main__":
    false_accepts()
    calls()
    if len(sys.argv) > 1:
        streams(Path(sys.argv[1]))
