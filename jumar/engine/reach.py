"""The smallest gain that a rule can certify on so many items, known before any is probed."""

from bisect import bisect_left

import numpy as np
from pydantic import BaseModel

from jumar.engine.rules import Betting, Evidence, Rule, edge

USUAL_LOSSES = 0.1
"""Two versions of a prompt seldom differ in one direction only. The better one loses this share of the items."""


class Reach(BaseModel):
    """Observed gains in a 0/1 risk. None where even the largest would not do."""

    items: int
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
            f"no item, and {usually} if it loses on a tenth of them."
        )


def reach(rule: Rule, min_gain: float = 0.0, span: float = 1.0) -> Reach:
    items = int(rule.cap)
    edges = edge(np.array([1.0, 0.0, -1.0]), min_gain, span)

    def accepts(wins: int, losses: int) -> bool:
        counts = np.array([wins, items - wins - losses, losses])
        bets = np.array(rule.bets if isinstance(rule, Betting) else ())
        wealth = np.exp(np.minimum(np.log1p(np.outer(bets, edges)) @ counts, 100))
        seen = Evidence(items, counts @ edges, counts @ abs(edges), tuple(wealth), rule.init().doubt)
        return bool(rule.verdict(seen).accept)

    def smallest(losses: int) -> float | None:
        wins = bisect_left(range(items - losses + 1), True, key=lambda wins: accepts(wins, losses))
        return (wins - losses) / items if items and wins + losses <= items else None

    return Reach(items=items, at_best=smallest(0), usually=smallest(round(USUAL_LOSSES * items)))
