"""The smallest gain that a rule can certify on so many items, known before any is probed."""

from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from jumar.engine.rules import Betting, Evidence, Rule, edge

USUAL_LOSSES = 0.1
"""Two versions of a prompt seldom differ in one direction only. The better one loses this share of the items."""


class Reach(BaseModel):
    """Observed gains in a 0/1 risk. None where even the largest would not do."""

    items: int
    """A group counts as one."""
    at_best: float | None
    """If the candidate loses on no item."""
    usually: float | None
    """If it loses on a tenth of them."""

    def __str__(self) -> str:
        if self.at_best is None:
            return f"{self.items:,} items are too few to certify any gain."
        usually = "none" if self.usually is None else f"{self.usually:.3g}"
        return (
            f"The smallest gain that {self.items:,} items can certify is {self.at_best:.3g} if the candidate loses on "
            f"no item, and {usually} if it loses on a tenth of them (for right-or-wrong scores)."
        )


def reach(rule: Rule, min_gain: float = 0.0, span: float = 1.0, weights: ArrayLike | None = None) -> Reach:
    """With `weights`, wins and losses are taken to fall alike on units of every weight."""
    kinds, repeats = ([1.0], np.array([rule.cap])) if weights is None else np.unique(weights, return_counts=True)
    items, edges = int(repeats.sum()), edge(np.array([1.0, 0.0, -1.0]), min_gain, span)
    growth = np.zeros((0, len(edges)))
    if items and isinstance(rule, Betting):
        stakes, excess = rule.stakes(kinds)
        growth = (np.log1p(excess + np.multiply.outer(edges, stakes)) - excess).dot(repeats / items).T

    def accepts(wins: int, losses: int) -> bool:
        counts = np.array([wins, items - wins - losses, losses])
        wealth = np.exp(np.minimum(growth @ counts, 100))
        seen = Evidence(items, counts @ edges, counts @ abs(edges), tuple(wealth), rule.init().doubt)
        return bool(rule.verdict(seen).accept)

    def smallest(losses: int) -> float | None:
        wins = bisect_left(range(items - losses + 1), True, key=lambda wins: accepts(wins, losses))
        return (wins - losses) / items if items and wins + losses <= items else None

    return Reach(items=items, at_best=smallest(0), usually=smallest(round(USUAL_LOSSES * items)))
