"""One decision in progress: a rule, fed with paired outcomes in the order in which they were asked for."""

import math
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from jumar.engine.gate_settings import GateSettings
from jumar.engine.interval import Interval
from jumar.engine.probes import Outcome
from jumar.engine.reach import Reach, reach
from jumar.engine.rules import Betting, Rule, edge
from jumar.engine.scores import betting_interval, weighed

Pair = tuple[Outcome, Outcome]
"""The incumbent's outcome on an item, then the candidate's."""

Reason = Literal[
    "proved",
    "lower risk",
    "ungated",
    "hopeless",
    "not lower",
    "unchanged",
    "vetoed",
    "out of probes",
    "outage",
    "budget",
]
VERDICTS: dict[Reason, Literal["accepted", "rejected"]] = {
    **dict.fromkeys(("proved", "lower risk", "ungated"), "accepted"),
    **dict.fromkeys(("hopeless", "not lower", "unchanged", "vetoed"), "rejected"),
}


class Decision(BaseModel):
    verdict: Literal["accepted", "rejected", "undecided"]
    reason: Reason
    """Why it stopped."""
    rule: str
    delta: float | None = None
    """The error rate that the rule guaranteed, if it guarantees one."""
    probes: int = 0
    """Items used. Each has a risk for both sides."""
    gain: Interval | None = None
    """The fall in mean risk, cost penalty included. Each end errs with probability at most delta."""
    incumbent_risk: float | None = None
    candidate_risk: float | None = None
    disagreement: float | None = None
    """The mean absolute difference between the two risks on an item."""
    detail: str = ""
    """The outage's message, or the grounds of a veto."""

    @property
    def accepted(self) -> bool:
        return self.verdict == "accepted"

    def __bool__(self) -> bool:
        return self.accepted

    def __str__(self) -> str:
        gain = f": gain {self.gain} on {self.probes:,} items" if self.gain else ""
        return f"{self.verdict} ({self.reason}){gain}" + (f". {self.detail}" if self.detail else "")


class Trial:
    """Its unit is what counts once: an item, or a group of items that are not independent."""

    def __init__(self, settings: GateSettings, rule: Rule, batch: int | None = None) -> None:
        self.settings, self.rule, self.name = settings, rule, settings.rule
        self._batch = batch or (settings.items_between_looks if rule.sequential else rule.cap)
        self._span = 1 + settings.cost_penalty
        self._evidence = rule.init()
        self._gains: list[float] = []
        self._risks: list[tuple[float, float]] = []
        self._detail = ""
        self.reason: Reason | None = None
        self._look()

    @property
    def wanted(self) -> range:
        """The positions of the next batch of units. Empty once the trial is over."""
        used = len(self._gains)
        return range(used, used if self.reason else min(used + self._batch, self.rule.cap))

    def reach(self) -> Reach:
        return reach(self.rule, self.settings.min_gain, self._span)

    def add(self, units: Sequence[Sequence[Pair]]) -> None:
        """Take the whole batch that `wanted` named."""
        for pairs in units:
            gain = sum([self._difference(old, new) for old, new in pairs]) / len(pairs)
            self._evidence = self.rule.update(self._evidence, edge(gain, self.settings.min_gain, self._span))
            self._gains.append(gain)
            self._risks += [(old.risk, new.risk) for old, new in pairs]
        self._look()

    def halt(self, reason: Reason, detail: str = "") -> None:
        self.reason, self._detail = reason, detail

    def decision(self) -> Decision:
        assert self.reason, "the trial is not over"
        decision = Decision(
            verdict=VERDICTS.get(self.reason, "undecided"),
            reason=self.reason,
            rule=self.name,
            delta=self.rule.delta if self.rule.guarantees else None,
            probes=len(self._risks),
            detail=self._detail,
        )
        if count := len(self._risks):
            decision.gain = self._gain()
            decision.incumbent_risk = sum(old for old, _ in self._risks) / count
            decision.candidate_risk = sum(new for _, new in self._risks) / count
            decision.disagreement = sum(abs(old - new) for old, new in self._risks) / count
        return decision

    def _difference(self, old: Outcome, new: Outcome) -> float:
        """A verifier that gives 0.3 one time and 0.1 + 0.2 the next has reported a tie."""
        before, after = self._charged(old), self._charged(new)
        return 0.0 if math.isclose(before, after, rel_tol=1e-12) else before - after

    def _charged(self, outcome: Outcome) -> float:
        return outcome.risk + self.settings.cost_penalty * min(outcome.cost / self.settings.max_cost, 1.0)

    def _look(self) -> None:
        accept, reject = self.rule.verdict(self._evidence)
        if accept:
            self.reason = "proved" if self.rule.guarantees else "lower risk" if self._gains else "ungated"
        elif reject:
            self.reason = "hopeless" if self.rule.guarantees else "not lower"
        elif len(self._gains) >= self.rule.cap:
            self.reason = "out of probes"

    def _gain(self) -> Interval:
        if self.name == "strict":
            mean = sum(self._gains) / len(self._gains)
            return Interval(estimate=mean, low=mean, high=mean)
        bettor = Betting(self.rule.cap, self.rule.delta if self.rule.guarantees else self.settings.delta)
        return betting_interval(self._gains, [1.0] * len(self._gains), bettor, self._span)


class Certificate(Trial):
    """The betting rule in one look at groups of these sizes, each weighing as its items do."""

    def __init__(self, settings: GateSettings, sizes: Sequence[int]) -> None:
        self._units = len(sizes)
        self._weights, self._bettor = weighed(sizes or [1], settings.delta)
        super().__init__(settings, self._bettor)
        self.name = "betting"

    @property
    def wanted(self) -> range:
        return range(0 if self.reason else self._units)

    def reach(self) -> Reach:
        return reach(self.rule, self.settings.min_gain, self._span, self._weights[: self._units])

    def _look(self) -> None:
        if not self._units:
            self.reason = "budget"
        elif self._gains:
            self.reason = "proved" if self._gain().low > self.settings.min_gain else "out of probes"

    def _gain(self) -> Interval:
        return betting_interval(self._gains, self._weights, self._bettor, self._span)
