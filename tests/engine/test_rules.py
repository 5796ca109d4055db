import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gate_decisions import NO_BETTER, binary, decide_many
from jumar.engine.gate_settings import GateSettings
from jumar.engine.reach import reach
from jumar.engine.rules import AdaptiveHoeffding, Betting, Hoeffding, LowerMean, edge, spent_delta


def fed(rule, edges):
    seen = rule.init()
    for one in edges:
        seen = rule.update(seen, one)
    return seen


def exact_chance_of_accepting(rule):
    """Under fair wins and losses, with a look after every item: a sum over the lattice of paths."""
    paths, accepted = {0: 1.0}, 0.0
    for count in range(1, rule.cap + 1):
        paths = {wins: (paths.get(wins, 0) + paths.get(wins - 1, 0)) / 2 for wins in range(count + 1)}
        wins = np.arange(count + 1)
        verdict = rule.verdict(fed(rule, (np.where(item < wins, 1.0, -1.0) for item in range(count))))
        accepted += sum(paths.pop(int(passed)) for passed in wins[verdict.accept])
    return accepted


@pytest.mark.parametrize(("kind", "delta"), list(product([Betting, AdaptiveHoeffding], [0.01, 0.05, 0.5])))
def test_looking_after_every_item_keeps_the_error_rate(kind, delta):
    assert delta / 20 < exact_chance_of_accepting(kind(120, delta)) <= delta


@pytest.mark.parametrize("delta", [0.05, 0.5])
@pytest.mark.parametrize(("wins", "losses"), [(3, 3), (100, 100), (200, 1), (200, 5), (200, 40)])
def test_a_fixed_split_drawn_without_replacement_keeps_the_error_rate(wins, losses, delta):
    """Ville's inequality does not cover this case, so the chance is summed over every order of the items."""
    rule, chances, accepted = Betting(wins + losses, delta), np.eye(1, losses + 1)[0], 0.0
    lost, growth = np.arange(losses + 1), np.log1p(np.outer(rule.bets, [losses / wins, -1]))
    for count in range(1, wins + losses + 1):
        loses = chances * (losses - lost) / (wins + losses - count + 1)
        chances = chances - loses + np.roll(loses, 1)
        wealth = np.exp(growth @ [count - lost, lost])
        passed = rule.verdict(rule.init()._replace(wealth=tuple(wealth))).accept
        accepted, chances = accepted + chances[passed].sum(), np.where(passed, 0, chances)
    assert accepted + chances.sum() == pytest.approx(1)
    assert accepted <= delta


@pytest.mark.parametrize("law", NO_BETTER)
def test_a_candidate_that_is_no_better_is_seldom_accepted(law):
    accepted, _ = decide_many(GateSettings(give_up=0, max_probes=400), NO_BETTER[law], 4000)
    assert accepted.mean() <= 0.05


@pytest.mark.parametrize("case", [(0.5, 0.3, 0), (0.2, 0.1, 0), (0.05, 0.02, 0.7)])
def test_a_real_gain_is_accepted_even_at_low_risk(case):
    assert decide_many(GateSettings(), binary(*case), 1000)[0].mean() > 0.9


@pytest.mark.parametrize(("cap", "most"), [(1000, 100), (100_000, 350)])
def test_a_worse_candidate_is_dropped_early(cap, most):
    accepted, used = decide_many(GateSettings(max_probes=cap), binary(0.4, 0.5), 1000)
    assert used.mean() < most
    assert accepted.mean() < 0.01


@settings(derandomize=True, max_examples=50)
@given(st.floats(-1, 0), st.floats(0.001, 1), st.integers(1, 10**6))
def test_the_fortune_is_a_fair_game_when_the_mean_edge_is_zero(loss, win, cap):
    rule, chance = Betting(cap), -loss / (win - loss)
    after = chance * np.array(fed(rule, [win]).wealth) + (1 - chance) * np.array(fed(rule, [loss]).wealth)
    assert after == pytest.approx(1)
    assert min(*fed(rule, [-1.0, 1.0]).wealth, *fed(rule, [-1.0, 1.0]).doubt) > 0


def test_hoeffding_needs_twice_the_papers_radius():
    rule, gap = Hoeffding(200), 2 * math.sqrt(math.log(4 / 0.05) / (2 * 200))
    assert rule.verdict(fed(rule, [gap * 1.001] * 200)).accept
    assert not rule.verdict(fed(rule, [gap * 0.999] * 200)).accept
    assert not rule.verdict(fed(rule, [1.0] * 199)).accept


def test_a_tie_is_rejected_in_spite_of_rounding():
    rule = LowerMean(3)
    assert 0.1 + 0.2 - 0.3 > 0
    assert rule.verdict(fed(rule, [0.1, 0.2, -0.3])).reject
    assert rule.verdict(fed(rule, [0.0, 0.0, 1e-30])).accept


def test_a_run_wide_delta_is_spent_exactly():
    assert 0.04999 < spent_delta(0.05, np.arange(10**5)).sum() < 0.05


@pytest.mark.parametrize(("items", "min_gain"), [(30, 0), (200, 0), (200, 0.1)])
def test_the_stated_reach_is_the_first_gain_that_passes(items, min_gain):
    rule = Betting(items)
    wins = round(reach(rule, min_gain).at_best * items)
    for count, passes in ((wins, True), (wins - 1, False)):
        gains = [1.0] * count + [0.0] * (items - count)
        assert rule.verdict(fed(rule, [edge(gain, min_gain) for gain in gains])).accept == passes


def test_too_few_items_reach_nothing():
    assert "too few" in str(reach(Betting(4)))
