import asyncio
import logging
import math
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from jumar import Crash, Gate, InputError, Outage, Outcome


def risks(old, new, seed=0, items=1000):
    return (np.random.default_rng(seed).random((items, 2)) < [old, new]).tolist()


def test_the_example_runs_without_ray_or_jax():
    example = Path(__file__).parents[2] / "examples" / "gate.py"
    script = example.read_text() + "import sys; assert not {'ray', 'jax', 'torch'} & sys.modules.keys()"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("True accepted (proved)")


def test_a_decision_counts_every_probe_and_says_why_it_stopped():
    table, asked = risks(0.5, 0.2), []
    decision = Gate().decide(lambda item: asked.append(item) or table[item])
    used = np.array(table[: decision.probes], float)
    assert (decision.accepted, decision.reason, decision.delta) == (True, "proved", 0.05)
    assert asked == list(range(decision.probes))
    assert 0 < decision.gain.low < 0.3 < decision.gain.high
    assert decision.gain.estimate == pytest.approx(used[:, 0].mean() - used[:, 1].mean())
    assert Gate().decide(risks(0.2, 0.5).__getitem__).reason == "hopeless"
    capped = Gate(max_probes=21, give_up=0).decide(lambda item: (0, 0))
    assert (capped.verdict, capped.reason, capped.probes, bool(capped)) == ("undecided", "out of probes", 21, False)


def test_the_interval_agrees_with_the_verdict_and_covers_the_truth():
    decisions = [Gate(max_probes=200).decide(risks(0.5, 0.35, seed, 200).__getitem__) for seed in range(200)]
    assert all(decision.accepted == (decision.gain.low > 0) for decision in decisions)
    assert 20 < sum(map(bool, decisions)) < 180
    assert np.mean([decision.gain.low <= 0.15 <= decision.gain.high for decision in decisions]) >= 0.9


@pytest.mark.parametrize(
    ("rule", "pair", "verdict", "probes"),
    [
        ("always", (0, 1), "accepted", 0),
        ("strict", (0.5, 0.499), "accepted", 1),
        ("strict", (0.5, 0.5), "rejected", 1),
        ("strict", (0.1 + 0.2, 0.3), "rejected", 1),
        ("strict", (2e-30, 1e-30), "accepted", 1),
        ("fixed", (0.5, 0.499), "accepted", 32),
        ("hoeffding", (0.5, 0.4), "accepted", 1000),
        ("hoeffding", (0.5, 0.41), "undecided", 1000),
        ("hoeffding-adaptive", (1, 0), "accepted", 16),
        ("hoeffding-adaptive", (0, 1), "rejected", 16),
    ],
)
def test_the_papers_rules(rule, pair, verdict, probes):
    decision = Gate(rule).decide(lambda item: pair)
    assert (decision.verdict, decision.probes) == (verdict, probes)


def test_a_gain_must_exceed_the_minimum_and_pay_for_its_cost():
    assert Gate(min_gain=0.05).decide(lambda item: (0.5, 0.4))
    assert not Gate(min_gain=0.1).decide(lambda item: (0.5, 0.4))
    gate = Gate(cost_penalty=0.5, max_cost=1000)
    assert gate.decide(lambda item: (Outcome(0.5, 100), Outcome(0.4, 200))).gain.estimate == pytest.approx(0.05)
    assert not gate.decide(lambda item: (Outcome(0.5, 100), Outcome(0.4, 400)))
    assert gate.decide(lambda item: (Outcome(0.5, 400), Outcome(0.5, 100)))


def test_a_run_wide_delta_is_spent_across_decisions():
    gate = Gate(run_wide=True)
    decisions = [gate.decide(lambda item: (0.5, 0.4)) for _ in range(30)]
    assert sum(decision.delta for decision in decisions) < 0.05
    assert decisions[-1].probes > 2 * decisions[0].probes


def test_a_finite_set_is_shuffled_and_no_item_counts_twice():
    wins_first, asked = [(1, 0)] * 25 + [(0, 1)] * 25, []
    decision = Gate(give_up=0).decide(lambda item: asked.append(item) or wins_first[item], items=50)
    assert not decision
    assert sorted(asked) == list(range(50))


def test_results_are_used_in_the_order_asked_though_wins_finish_first():
    table, running, most = risks(0.5, 0.4), 0, 0

    async def probe(item):
        nonlocal running, most
        most = max(most, running := running + 1)
        for _ in range(1 + 5 * table[item][1]):
            await asyncio.sleep(0)
        running -= 1
        return table[item]

    assert asyncio.run(Gate().decide_async(probe)) == Gate().decide(table.__getitem__)
    assert most == 8


def test_an_executor_runs_a_batch_at_once():
    table, together = risks(0.5, 0.2), threading.Barrier(8, timeout=30)
    with ThreadPoolExecutor(8) as threads:
        decision = Gate().decide(lambda item: (together.wait(), table[item])[1], executor=threads)
    assert decision == Gate().decide(table.__getitem__)


@pytest.fixture(params=["sync", "async"])
def decide(request):
    def call(probe, **settings):
        async def awaited(item):
            return probe(item)

        gate = Gate(retry_wait=0, **settings)
        return gate.decide(probe) if request.param == "sync" else asyncio.run(gate.decide_async(awaited))

    return call


@pytest.mark.parametrize("bad", [math.nan, -0.1, 1.5, None, "0.5", math.inf, Outcome(0.5, -1)])
def test_a_bad_risk_names_its_item(decide, bad):
    with pytest.raises(InputError, match="the candidate on item 11 "):
        decide(lambda item: (0.5, bad if item == 11 else 0.5))


def test_a_crash_counts_against_the_candidate(decide):
    def probe(item):
        if item % 2:
            raise Crash
        return 0.5, 0.0

    decision = decide(probe)
    assert (decision.verdict, decision.candidate_risk) == ("rejected", 0.5)


@pytest.mark.parametrize("error", [Outage, ConnectionResetError, TimeoutError])
def test_an_outage_is_retried_and_a_lasting_one_leaves_it_undecided(decide, error):
    table, tries = risks(0.5, 0.4), Counter()

    def probe(item):
        tries[item] += 1
        if item == 11 and tries[item] <= 3:
            raise error("no answer")
        return table[item]

    assert decide(probe) == decide(table.__getitem__)
    tries.clear()
    lasting = decide(probe, retries=2)
    assert (lasting.verdict, lasting.reason, lasting.probes) == ("undecided", "outage", 8)
    assert "no answer" in lasting.detail


def test_a_bug_in_the_probe_is_not_swallowed(decide):
    with pytest.raises(ZeroDivisionError):
        decide(lambda item: (1 / 0, 0))
    with pytest.raises(InputError, match="not two risks"):
        decide(lambda item: 0.5)


def test_an_async_probe_in_a_sync_decision_is_explained():
    async def probe(item):
        return 1, 0

    with pytest.raises(InputError, match="decide_async"):
        Gate().decide(probe)


@pytest.mark.parametrize(
    "settings", [{"rule": "bet"}, {"delta": 0}, {"delta": math.nan}, {"max_probes": 0}, {"max_probe": 9}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Gate(**settings)


def test_the_reach_is_said_before_the_first_probe(caplog):
    def probe(item):
        assert "The smallest gain that 100 items can certify is 0.06" in caplog.text
        return 1, 0

    with caplog.at_level(logging.INFO, "jumar"):
        assert Gate().decide(probe, items=100)
