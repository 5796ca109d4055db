"""The betting gate on two finished sets of scores. All rows are seen at once, so their order cannot matter."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from jumar.engine.interval import Interval
from jumar.engine.reach import reach
from jumar.engine.scores import Floats, Groups, betting_interval, score_interval, totals_by_group, weighed


class Comparison(BaseModel):
    verdict: Literal["better", "worse", "undecided"]
    gain: Interval
    """By how much the new scores are better on average. Each end errs with probability at most delta."""
    old: Interval
    """The mean score, with a 95% interval."""
    new: Interval
    items: int
    groups: int
    """How many independent units the items make."""
    wins: int
    losses: int
    smallest_gain: float | None
    """The least that these items could have proved, had some gone from worst to best and the rest not changed."""


def compare_scores(
    old: Floats,
    new: Floats,
    groups: Groups,
    *,
    bounds: tuple[float, float],
    lower_is_better: bool,
    delta: float,
    min_gain: float,
) -> Comparison:
    low, span = bounds[0], bounds[1] - bounds[0]
    gains = old - new if lower_is_better else new - old
    totals, sizes = totals_by_group(gains, groups)
    weights, rule = weighed(sizes, delta)
    gain = betting_interval(np.clip(totals / sizes, -span, span), weights, rule, span)

    def mean(scores: Floats) -> Interval:
        scaled = score_interval((scores - low) / span, groups)
        return Interval(**{name: low + span * value for name, value in scaled})

    smallest = reach(rule, min_gain / span, weights=weights).at_best
    return Comparison(
        verdict="better" if gain.low > min_gain else "worse" if gain.high < 0 else "undecided",
        gain=gain,
        old=mean(old),
        new=mean(new),
        items=len(gains),
        groups=len(sizes),
        wins=int((gains > 0).sum()),
        losses=int((gains < 0).sum()),
        smallest_gain=None if smallest is None else span * smallest,
    )
