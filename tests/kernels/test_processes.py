"""Each kernel against an answer that shares no code with it."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import jumar
from benchmarks.peers import processes as peers
from jumar.engine.chain import exact_mean
from jumar.experiments.processes import find_process
from jumar.kernels.ensemble import recorded_rounds
from jumar.kernels.games import Games

EXAMPLE = Path(__file__).parents[2] / "examples" / "process.py"
PAPER = {"c1": 0.5, "c2": 0.38, "beta": 0.52, "r0": 0.65}


def birth_chain(rounds, c1, c2, beta, r0, states=160):
    """The risks, and their probabilities at each round."""
    risks = r0 * (1 - c2) ** np.arange(states)
    chances = np.minimum(c1 * risks**beta, 1)
    matrix = np.diag(1 - chances) + np.diag(chances[:-1], 1)
    return risks, np.array([np.linalg.matrix_power(matrix, int(t))[0] for t in rounds])


@pytest.mark.parametrize(
    ("method", "horizon", "changed"),
    [
        ("step", 1023, {}),
        ("step", 100, {"c1": 1.25}),
        ("step", 15, {"beta": 0.0, "c1": 1e-3}),
        ("jump", 1023, {"c1": 1.25}),
        ("jump", 10**9, {}),
        ("jump", 10**9, {"c1": 1e-8, "beta": 1.0}),
        ("auto", 4 * 10**9, {"beta": 1.0}),
    ],
)
def test_gated_has_the_birth_chains_mean_and_spread(method, horizon, changed):
    params, runs = PAPER | changed, 200_001
    curve = jumar.simulate("gated", params=params, runs=runs, horizon=horizon, method=method)
    risks, law = birth_chain(curve.t, **params)
    stderr = np.sqrt(np.maximum(law @ risks**2 - (law @ risks) ** 2, 0) / runs)
    assert curve.t[-1] == horizon
    assert np.all(np.abs(curve.mean - law @ risks) <= 4.5 * stderr + 1e-12 * curve.mean)
    assert curve.stderr[-1] == pytest.approx(stderr[-1], rel=0.05)
    median = curve.results[0].quantiles["0.5"][-1]
    assert law[-1] @ (risks < median * 0.999) - 0.025 <= 0.5 <= law[-1] @ (risks < median * 1.001) + 0.025


@pytest.mark.parametrize("rounds", [[1, 2, 50], [1, 1000, 10**9]])
def test_the_exact_mean_is_the_birth_chains(rounds):
    risks, law = birth_chain(rounds, **PAPER)
    np.testing.assert_allclose(exact_mean(**PAPER, rounds=rounds), law @ risks, rtol=1e-6)


def test_a_mean_that_rests_on_rare_runs_is_marked_and_given_exactly():
    (curve,) = jumar.simulate("gated", params={"beta": 0, "c1": 0.5, "c2": 0.9}, runs=10_000, horizon=200).results
    assert curve.resolved[0]
    assert not curve.resolved[-1]
    assert curve.exact[-1] == pytest.approx(
        0.65 * stats.binom.pmf(range(201), 200, 0.5) @ 0.1 ** np.arange(201), rel=1e-9, abs=0
    )


@pytest.mark.parametrize(
    ("name", "params", "peer", "methods"),
    [
        ("gated", {"decrease": "random"}, peers.gated, "step jump"),
        ("freeform", {}, peers.freeform, "step"),
        ("leader", {"rounds": 3}, peers.leader, "step"),
        ("ambiguous", {"gate": "history", "kappa": 0.1}, peers.ambiguous, "step jump"),
        ("drift", {"period": 15, "shifts": 2}, peers.drift, "step jump"),
        ("drift", {"period": 7, "shifts": 3, "r1": 0.3, "gate": "stale"}, peers.drift, "step jump"),
        ("drift", {"period": 15, "gate": "text-only"}, peers.drift, "step"),
        ("games", {"kappa": 0.05}, peers.games, "step"),
        (f"{EXAMPLE}:step", {}, peers.slipping, "step"),
    ],
)
def test_a_kernel_follows_the_same_law_as_plain_numpy(name, params, peer, methods):
    for method in methods.split():
        (curve,) = jumar.simulate(name, params=params, runs=40_000, horizon=45, points=9, method=method).results
        expected = peers.with_numpy(peer, find_process(name)[0](**params), 40_000, curve.t)
        for observed in expected[0]:
            own = curve if observed == "risk" else curve.others[observed]
            mean, deviation = np.array([at_round[observed] for at_round in expected]).T
            assert np.all(np.abs(own.mean - mean) <= 4.5 * np.hypot(own.stderr, deviation / 200) + 1e-9), observed


@pytest.mark.parametrize("noise", ["uniform", "bernoulli", "relapse", "none"])
def test_every_noise_law_keeps_the_error_in_range_at_the_edges(noise):
    edges = {"gamma": [1e-9, 1], "nu": [0, 1], "e0": [0, 1], "noise": noise}
    for curve in jumar.simulate("freeform", params=edges, runs=5000, horizon=9).results:
        gamma, nu, e0 = (curve.params[name] for name in ("gamma", "nu", "e0"))
        assert curve.mean[-1] == pytest.approx(1 if nu else e0 * (1 - gamma) ** 9, abs=1e-7)


def test_recording_other_rounds_does_not_change_the_runs():
    for method in ("step", "jump"):
        few, many = (jumar.simulate("gated", runs=9000, horizon=333, points=n, method=method) for n in (1, 30))
        assert few.mean[-1] == pytest.approx(many.mean[-1], rel=1e-12)


def test_recorded_rounds_are_distinct_and_end_at_the_horizon():
    for horizon, points, spacing in itertools.product((1, 2, 17, 1024, 4 * 10**9), (1, 2, 16, 1024), ("log", "linear")):
        rounds = recorded_rounds(horizon, points, spacing)
        assert (len(rounds), rounds[-1]) == (min(points, horizon), horizon)
        assert np.all(np.diff([0, *rounds]) > 0)


def test_a_games_graph_is_symmetric_with_the_degree_asked_for():
    for workers in range(1, 10):
        for degree in range(workers):
            table = Games(workers=workers, degree=degree).neighbours()
            edges = [(one, other) for one, row in enumerate(table) for other in row if other != one]
            assert sorted(edges) == sorted({(other, one) for one, other in edges})
            assert max(sum(one == worker for one, _ in edges) for worker in range(workers)) == degree
