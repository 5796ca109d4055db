"""The gate's rules, each written once: `init`, `update` and `verdict` are pure, and take floats, NumPy or JAX arrays.

A rule sees one number an item, the edge: the incumbent's risk less the candidate's, shifted by the gain that is asked
for and scaled so that it is never below -1. The candidate deserves to be accepted when the mean edge is above zero.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

Array = Any
RuleName = Literal["betting", "hoeffding", "hoeffding-adaptive", "fixed", "strict", "always"]

BETS = 8
BOLDEST_BET = 0.9
DOUBT_SPLIT = (0.1, 0.8, 0.1)
"""How the stake against a candidate is split between its being faint, clearly worse, and a copy of the incumbent."""
ROUNDING = 1e-6
"""A sum of edges this small beside their sizes is a tie."""


class Evidence(NamedTuple):
    count: Array
    total: Array
    size: Array
    """The sum of the edges' absolute values."""
    wealth: tuple[Array, ...] = ()
    """What each bet on the candidate has made of 1."""
    doubt: tuple[Array, ...] = ()
    """The same for the bets that it is not worth more probes."""


class Verdict(NamedTuple):
    """With neither, the rule wants more items, or is undecided if it has had its cap."""

    accept: Array
    reject: Array


def edge(gain: Array, margin: Array = 0.0, span: Array = 1.0) -> Array:
    """`gain` lies within `span` of zero, and must exceed `margin` on average."""
    return (gain - margin) / (span + margin)


def spent_delta(delta: Array, decision: Array) -> Array:
    """The share of a run-wide `delta` for decision 0, 1, 2... The shares sum to `delta`."""
    return delta * 6 / (np.pi * (decision + 1)) ** 2


def hoeffding_radius(delta: Array, count: Array, xp: Any = np) -> Array:
    """Proposition 4's radius around each of the two mean risks."""
    return xp.sqrt(xp.log(4 / delta) / (2 * count))


@dataclass(frozen=True)
class Rule:
    cap: Array
    """The most items that a decision may use."""
    delta: Array = 0.05
    give_up: Array = 0.0
    xp: Any = np

    sequential: ClassVar[bool] = False
    """Whether it can stop before its cap."""
    guarantees: ClassVar[bool] = False
    """Whether it accepts a candidate that is no better with probability at most `delta`."""

    def init(self, zero: Array = 0.0) -> Evidence:
        """`zero` has one element for each decision that runs at once."""
        return Evidence(zero, zero, zero)

    def update(self, seen: Evidence, edge: Array) -> Evidence:
        return Evidence(seen.count + 1, seen.total + edge, seen.size + abs(edge))

    def verdict(self, seen: Evidence) -> Verdict:
        raise NotImplementedError


class Always(Rule):
    """Free-form: every proposal is kept."""

    def verdict(self, seen: Evidence) -> Verdict:
        return Verdict(seen.count >= 0, seen.count < 0)


class LowerMean(Rule):
    """The lower mean risk wins, and a tie is rejected. With an exact verifier this is Algorithm 1."""

    def verdict(self, seen: Evidence) -> Verdict:
        full, tie = seen.count >= self.cap, ROUNDING * seen.size
        return Verdict(full & (seen.total > tie), full & (seen.total <= tie))


class Hoeffding(Rule):
    """Proposition 4: the two intervals must not overlap."""

    guarantees = True

    def threshold(self, count: Array) -> Array:
        """The sum of edges that must be exceeded."""
        return 2 * count * hoeffding_radius(self.delta, count, self.xp)

    def verdict(self, seen: Evidence) -> Verdict:
        may_look = (seen.count >= self.cap) | self.sequential
        threshold = self.threshold(self.xp.maximum(seen.count, 1))
        return Verdict(may_look & (seen.total > threshold), may_look & (seen.total < -threshold))


class AdaptiveHoeffding(Hoeffding):
    """Proposition 4's radius, widened where repeated looks need it to the one-sided normal-mixture boundary."""

    sequential = True

    def threshold(self, count: Array) -> Array:
        xp, prior = self.xp, self.cap / 30  # keeps the boundary inside the paper's from a tenth of the cap on
        boundary = xp.sqrt(2 * (count + prior) * xp.log(xp.sqrt(1 + count / prior) / (2 * self.delta) + 1))
        return xp.maximum(super().threshold(count), boundary)


class Betting(Rule):
    """Stake fixed shares of a fortune on the candidate, item after item, and accept when it has grown to 1 / delta.

    If the candidate is no better the fortune is a non-negative supermartingale, so by Ville's inequality it ever gets
    there with probability at most delta. Splitting it over several shares adapts to the variance.
    """

    sequential = True
    guarantees = True

    @cached_property
    def bets(self) -> tuple[Array, ...]:
        """From the share that suits the faintest gain that `cap` noisy items could prove, up to nearly everything."""
        timid = self.xp.minimum(self.xp.sqrt(6 * self.xp.log(1 / self.delta) / self.cap), 0.7)
        return tuple(self._plain(timid * (BOLDEST_BET / timid) ** (k / (BETS - 1))) for k in range(BETS))

    @cached_property
    def worthwhile(self) -> tuple[Array, Array]:
        """The least edge that the cap can prove: as a share of a difference's size, and on an item that ties."""
        return 1.3 * self.bets[0], self.bets[0] ** 2 / 2

    @cached_property
    def doubts(self) -> tuple[Array, ...]:
        return self.worthwhile[0], self._plain(self.xp.maximum(self.bets[3], 0.3)), BOLDEST_BET

    def init(self, zero: Array = 0.0) -> Evidence:
        return Evidence(zero, zero, zero, (zero + 1,) * BETS, (zero + 1,) * len(DOUBT_SPLIT))

    def update(self, seen: Evidence, edge: Array) -> Evidence:
        size, (share, on_ties) = abs(edge), self.worthwhile
        # A fixed margin would drop real gains at low risk, where most items tie.
        shortfall = on_ties + (share - on_ties) * size - edge
        return Evidence(
            seen.count + 1,
            seen.total + edge,
            seen.size + size,
            tuple([wealth * (1 + bet * edge) for wealth, bet in zip(seen.wealth, self.bets, strict=True)]),
            tuple([doubt * (1 + bet * shortfall) for doubt, bet in zip(seen.doubt, self.doubts, strict=True)]),
        )

    def verdict(self, seen: Evidence) -> Verdict:
        fortune = sum(seen.wealth) * self.delta / BETS
        doubt = sum([part * doubt for part, doubt in zip(DOUBT_SPLIT, seen.doubt, strict=True)]) * self.give_up
        return Verdict(fortune >= 1, (fortune < 1) & (doubt >= 1))

    def stakes(self, weights: Array) -> tuple[Array, Array]:
        """For one look at units of unequal weight: each bet's stake on each unit, and how far that is past the boldest.

        A unit multiplies a fortune by exp(-excess) (1 + excess + stake edge). That line is positive, and tangent to
        exp(stake edge), so the product's mean is at most 1 if the weighted mean edge is at most 0. A huge unit thus
        costs what its worst outcome would, and does not shrink the stakes on the others.
        """
        stakes = np.outer(self.bets, weights)
        return stakes, np.maximum(stakes - BOLDEST_BET, 0)

    def _plain(self, number: Array) -> Array:
        """A live decision is several times faster on Python's floats than on NumPy's."""
        return float(number) if isinstance(number, np.floating) else number


class Screen(Betting):
    """The climb's cheap test: bets settle a clear case early, at a lax `delta`, and the mean settles a close one."""

    guarantees = False

    def verdict(self, seen: Evidence) -> Verdict:
        bet, tie = super().verdict(seen), ROUNDING * seen.size
        over = bet.accept | bet.reject | (seen.count >= self.cap)
        return Verdict(over & (seen.total > tie), over & (seen.total <= tie))


RULES: dict[str, type[Rule]] = {
    "betting": Betting,
    "hoeffding": Hoeffding,
    "hoeffding-adaptive": AdaptiveHoeffding,
    "fixed": LowerMean,
    "strict": LowerMean,
    "always": Always,
    "climb": Screen,
}
