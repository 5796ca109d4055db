from bisect import bisect_left
from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats

from jumar import InputError
from jumar.engine.rules import Betting
from jumar.engine.scores import betting_interval, gain_interval, mean_interval, score_interval, weighed


def ends(interval):
    return interval.low, interval.high


def test_the_mean_interval_is_students():
    values = np.random.default_rng(0).normal(100, 20, 12)
    assert ends(mean_interval(values)) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    assert ends(mean_interval([3.0])) == (-np.inf, np.inf)


@pytest.mark.parametrize("right", [0, 7, 500, 1000])
def test_the_score_interval_is_wilsons(right):
    wilson = stats.binomtest(right, 1000).proportion_ci(method="wilson")
    assert ends(score_interval([1] * right + [0] * (1000 - right))) == pytest.approx(tuple(wilson), abs=1e-4)


def test_copies_within_a_group_add_no_certainty():
    old, new = np.random.default_rng(1).integers(0, 2, (2, 40))
    groups = np.repeat(np.arange(40), 11).tolist()
    assert ends(score_interval(old.repeat(11), groups)) == pytest.approx(ends(score_interval(old)))
    assert ends(gain_interval(old.repeat(11), new.repeat(11), groups)) == pytest.approx(ends(gain_interval(old, new)))


@pytest.mark.parametrize("items", [10, 40, 300])
def test_the_paired_interval_covers_a_gain_made_of_few_disagreements(items):
    luck = np.random.default_rng(2).random((1000, items))
    intervals = [gain_interval(row < 0.5, row < 0.55) for row in luck]
    assert np.mean([interval.low <= 0.05 <= interval.high for interval in intervals]) > 0.93


@pytest.mark.parametrize("large", [100, 2000])
def test_the_score_interval_covers_when_one_group_holds_much_of_the_data(large):
    random, groups = np.random.default_rng(3), [*range(200), *["large"] * large]
    samples = (np.repeat(random.random(201) < 0.5, [1] * 200 + [large]) for _ in range(200))
    intervals = [score_interval(scores, groups) for scores in samples]
    assert np.mean([interval.low <= 0.5 <= interval.high for interval in intervals]) > 0.93


@pytest.mark.parametrize("sizes", [[1] * 60 + [20], [1] * 60 + [55], [1] * 60 + [3] * 8, [1] * 60 + [500]])
@pytest.mark.parametrize("large_wins", [0.02, 0.3, 0.5, 0.9])
def test_unequal_groups_keep_the_error_rate_exactly(sizes, large_wins):
    """The large groups win or lose whole, and the small ones make up for them, so that the mean gain is at most 0."""
    sizes, delta = np.array(sizes), 0.3
    large, small = sizes[sizes > 1], 60
    if (small_wins := min(0.5 + large.sum() * (0.5 - large_wins) / small, 1)) < 0:
        large_wins, small_wins = 0.5 + 0.5 * small / large.sum(), 0
    weights, rule = weighed(sizes, delta)

    def passes(few, many):
        gains = np.r_[np.arange(small) < few, np.arange(len(large)) < many] * 2 - 1
        return betting_interval(gains, weights, rule).low > 0

    chance = 0
    for many in range(len(large) + 1):
        fewest = bisect_left(range(small + 1), True, key=partial(passes, many=many))
        chance += stats.binom.pmf(many, len(large), large_wins) * stats.binom.sf(fewest - 1, small, small_wins)
    assert chance <= delta


@pytest.mark.parametrize("seed", range(20))
def test_the_betting_interval_ends_where_the_fortune_is_just_enough(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 200))
    gains, weights = random.beta(*random.uniform(0.2, 3, 2), count) * 2 - 1, random.choice([0.25, 1], count)
    rule = Betting(int(random.choice([count, 10**4])), 0.05)

    def surplus(margin, side):
        factors = 1 + np.outer(rule.bets, weights * (side * gains - margin) / (1 + margin))
        return np.logaddexp.reduce(np.log(factors).sum(1)) - np.log(len(rule.bets) / 0.05)

    low, high = (side * optimize.brentq(surplus, -1 + 1e-13, 1, args=(side,)) for side in (1, -1))
    assert ends(betting_interval(gains, weights, rule)) == pytest.approx((low, high), abs=1e-6)


@pytest.mark.parametrize("gain", [-1, 1])
def test_the_betting_interval_stays_in_range_at_the_extremes(gain):
    interval = betting_interval([gain] * 20, [1] * 20, Betting(20))
    assert -1 <= interval.low <= gain <= interval.high <= 1
    assert interval.low * interval.high > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score_interval([]), "at least one"),
        (lambda: score_interval([0, np.nan]), "Item 1"),
        (lambda: score_interval([0, 1, 70]), "Item 2"),
        (lambda: score_interval([0, 1], ["a"]), "group labels"),
        (lambda: gain_interval([0, 1], [1]), "equally many"),
    ],
)
def test_bad_scores_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
