"""A candidate here is its own true risk."""

import asyncio
import random
from collections import Counter

import numpy as np
import pytest

from benchmarks.gate_decisions import recorded_risks, stream
from jumar import Ascent, AscentSettings, Crash, InputError, Outage
from jumar.engine.climb import certify, settle
from jumar.engine.probes import BudgetSpent
from jumar.store.runs import open_run

FACTORS = [0.6, 1.3, 0.5, 0.99, 1.5, 0.4]


def noisy(probe):
    return float(random.Random(f"{probe.key} {probe.split} {probe.item} {probe.draw}").random() < probe.candidate)


def drain(ascent, risk=noisy):
    asked = []
    while probes := ascent.ask():
        asked += probes
        for probe in probes:
            ascent.tell(probe, risk(probe))
    return asked


def make(*, items=300, held_out=100, lookahead=1, journal=None, **settings):
    return Ascent(
        0.6,
        AscentSettings(retry_wait=0, **settings),
        items=items,
        held_out=held_out,
        join=lambda risk, factor: min(risk * factor, 1),
        lookahead=lookahead,
        journal=journal,
    )


def climb(ascent, risk=noisy, factors=FACTORS):
    async def score(probe):
        await asyncio.sleep(0)
        return risk(probe)

    async def run():
        for factor in factors:
            if ascent.climbing:
                ascent.propose(factor)
                await settle(ascent, score)
        return await certify(ascent, score)

    return asyncio.run(run())


def test_a_climb_is_certified_on_items_that_chose_nothing():
    asked = []
    ascent = make()
    release = climb(ascent, lambda probe: asked.append(probe) or noisy(probe))
    assert release.certified
    assert release.released == ascent.incumbent < 0.4
    assert release.before.low < 0.4 < release.before.high < release.after.low
    assert "100 held-out items" in release.guarantee
    assert [probe.split for probe in asked] == ["gate"] * (len(asked) - 200) + ["test"] * 200
    assert len(set(asked)) == len(asked) == release.calls
    with pytest.raises(InputError, match="finished"):
        ascent.finish()


def test_a_gain_on_the_gate_items_alone_is_not_released():
    release = climb(make(), lambda probe: probe.candidate if probe.split == "gate" else 0.5)
    assert (release.certified, release.released) == (False, 0.6)
    assert release.working < 0.1
    assert "Not certified" in release.guarantee


def test_equal_candidates_are_seldom_certified():
    coin = random.Random(0)
    releases = [climb(make(held_out=40), lambda probe: coin.random() < 0.5, [0.5, 0.7]) for _ in range(100)]
    assert sum(release.working != 0.6 for release in releases) > 40
    assert sum(release.certified for release in releases) <= 5


def test_a_group_counts_once_in_the_certificate():
    def risk(probe):
        return float(probe.candidate == 0.6 and (probe.split == "gate" or probe.item < 33))

    assert climb(make(held_out=220), risk).certified
    grouped = climb(make(held_out=[item // 11 for item in range(220)]), risk)
    assert not grouped.certified
    assert "220 held-out items in 20 groups" in grouped.guarantee


@pytest.mark.parametrize("rule", ["climb", "betting"])
def test_one_large_group_does_not_hide_a_gain_on_the_rest(rule):
    groups = [*range(300), *["large"] * 25]
    ascent = make(rule=rule, items=groups, held_out=groups)
    assert ascent.reach().at_best < 0.15
    assert climb(ascent, factors=[0.4]).certified


@pytest.mark.parametrize("seed", range(3))
def test_a_group_that_the_budget_cannot_pay_for_is_passed_over(seed):
    groups = [item // 200 if item < 4000 else item for item in range(4100)]
    ascent = Ascent(0.6, AscentSettings(budget=300, certify_share=0.5), items=50, held_out=groups, seed=seed)
    release = climb(ascent, factors=[0.1])
    assert (release.certified, release.certificate.probes) == (True, 100)


@pytest.mark.parametrize(
    ("settings", "certified", "statement"),
    [
        ({"run_wide": True}, True, "chance that any proposal"),
        ({}, False, "chance that a given proposal"),
        ({"run_wide": True, "stationary": True}, False, "no error rate is guaranteed"),
    ],
)
def test_without_held_out_items_only_a_run_wide_delta_on_fresh_scores_is_a_proof(settings, certified, statement):
    release = climb(make(rule="betting", held_out=0, **settings), factors=[0.3])
    assert (release.released, release.certified) == (0.6 * 0.3, certified)
    assert statement in release.guarantee


@pytest.mark.parametrize("rule", ["climb", "betting"])
@pytest.mark.parametrize("stationary", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_concurrent_proposals_give_the_sequential_result_in_any_order_of_arrival(rule, stationary, seed):
    sequential = make(rule=rule, stationary=stationary)
    climb(sequential)
    racing, waiting, order = make(rule=rule, stationary=stationary, lookahead=4), [], random.Random(seed)
    for factor in FACTORS:
        racing.propose(factor)
    waiting += racing.ask()
    assert len({probe.key for probe in waiting}) == 5
    while waiting:
        probe = waiting.pop(order.randrange(len(waiting)))
        racing.tell(probe, noisy(probe))
        waiting += racing.ask()
    assert racing.steps == sequential.steps
    assert racing.incumbent == sequential.incumbent < 0.4


def test_a_driver_may_run_ahead_of_ask():
    ascent = make(rule="betting", stationary=True)
    number = ascent.propose(1.6)
    told = 0
    for probe in ascent.plan(number):
        if not ascent.is_open(number):
            break
        ascent.tell(probe, noisy(probe))
        told += 1
        drain(ascent)
    assert ascent.steps[number].reason == "hopeless"
    assert told < 100
    assert ascent.calls == 2 * ascent.steps[number].probes


def test_an_exact_verifier_is_algorithm_1():
    ascent = make(rule="strict", items=1, held_out=0)
    release = climb(ascent, lambda probe: probe.candidate, [0.5, 1.0, 1.2, 0.999])
    assert [step.reason for step in ascent.steps] == ["lower risk", "unchanged", "not lower", "lower risk"]
    assert (release.released, release.certified, release.calls) == (0.6 * 0.5 * 0.999, True, 6)


def test_free_form_and_self_gated_arms_probe_nothing():
    ascent = make(rule="always")
    ascent.propose(1.5)
    ascent.propose(0.5, veto="reads badly")
    assert drain(ascent) == []
    assert [(step.verdict, step.detail) for step in ascent.steps] == [("accepted", ""), ("rejected", "reads badly")]
    assert ascent.incumbent == 0.6 * 1.5


@pytest.mark.parametrize(("stationary", "recovers", "calls"), [(False, True, 4), (True, False, 3)])
def test_re_anchoring_follows_a_drift_that_a_stale_anchor_misses(stationary, recovers, calls):
    ascent = Ascent("a", AscentSettings(rule="strict", stationary=stationary), items=1)
    for change, risks in (("b", {"a": 0.5, "b": 0.1}), ("c", {"b": 0.9, "c": 0.3})):
        ascent.propose(change)
        drain(ascent, lambda probe, risks=risks: risks[probe.candidate])
    assert (ascent.incumbent == "c", ascent.calls) == (recovers, calls)


def test_an_endless_supply_never_repeats_an_item():
    ascent = make(rule="betting", items=None, max_probes=10**9)
    for factor in (0.3, 5):
        ascent.propose(factor)
    assert set(Counter(probe.item for probe in drain(ascent)).values()) == {2}


@pytest.mark.parametrize("budget", [1, 50, 333, 1000])
def test_the_budget_holds_and_keeps_its_share_for_the_certificate(budget):
    release = climb(make(budget=budget, certify_share=0.2), factors=FACTORS * 100)
    assert release.calls <= budget
    assert release.certificate.probes >= budget // 10


def test_an_outside_budget_ends_the_run_with_the_best_so_far():
    left = iter(range(150))

    def risk(probe):
        if next(left, None) is None:
            raise BudgetSpent("no calls left")
        return probe.candidate

    ascent = make()
    release = climb(ascent, risk, FACTORS * 10)
    assert (ascent.steps[-1].verdict, ascent.steps[-1].reason) == ("undecided", "budget")
    assert (release.certified, release.released, release.after) == (False, 0.6, None)
    assert release.working < 0.6
    assert release.calls == 150


def test_a_crash_is_the_worst_risk_and_an_outage_is_no_risk_at_all():
    def risk(probe):
        if probe.candidate != 0.6:
            raise Crash if probe.candidate == 0.3 else Outage("down")
        return 0.6

    ascent = make()
    release = climb(ascent, risk, [0.5, 0.25])
    crashed, out = ascent.steps
    assert (crashed.verdict, crashed.candidate_risk) == ("rejected", 1)
    assert (out.verdict, out.reason, out.candidate_risk) == ("undecided", "outage", None)
    assert release.certificate.reason == "unchanged"


def test_a_bad_risk_names_its_item():
    with pytest.raises(InputError, match="item 7 of the test split is nan"):
        climb(make(), lambda probe: np.nan if (probe.split, probe.item) == ("test", 7) else 0.5)


@pytest.mark.parametrize("settings", [{}, {"rule": "betting", "stationary": True}, {"budget": 400}])
@pytest.mark.parametrize("killed_after", [5, 70, 190, 330])
def test_a_killed_run_resumes_to_the_same_result_without_repeating_a_score(tmp_path, settings, killed_after):
    whole, paid = climb(unbroken := make(**settings)), []

    def mortal(probe):
        if len(paid) == killed_after:
            raise RuntimeError("killed")
        paid.append(probe)
        return noisy(probe)

    with pytest.raises(RuntimeError), open_run(tmp_path, "test", {}, {}) as run:
        climb(make(journal=run, **settings), mortal)
    with open_run(tmp_path, "test", {}, {}) as run:
        assert climb(make(journal=run, **settings), lambda probe: paid.append(probe) or noisy(probe)) == whole
        assert climb(make(journal=run, **settings), lambda probe: 1 / 0) == whole
        assert len(list(run.records("decision"))) == len(unbroken.steps) + 1
    assert len(paid) == whole.calls


def test_a_replay_keeps_a_steps_outage_but_retries_the_certificate(tmp_path):
    def flaky(probe):
        if probe.draw == 1 or probe.split == "test":
            raise Outage("down")
        return noisy(probe)

    with open_run(tmp_path, "test", {}, {}) as run:
        first = make(journal=run)
        assert climb(first, flaky).certificate.reason == "outage"
        assert climb(second := make(journal=run)).certified
    assert second.steps == first.steps
    assert second.steps[0].reason == "outage"


def test_a_climb_with_nothing_to_certify_on_is_refused():
    with pytest.raises(InputError, match="held-out"):
        make(held_out=0)


def test_a_stream_of_recorded_models_ends_near_the_best(shared_data):
    risks, settings = recorded_risks(shared_data / "mmlu_pro"), AscentSettings(rule="betting", stationary=True)
    accuracy, answers, wrong = np.mean([stream(risks, settings, seed) for seed in range(10)], axis=0)
    assert accuracy > 0.62
    assert answers < 3500
    assert wrong <= 0.1
