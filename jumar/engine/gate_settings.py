"""The settings of one decision, and of a whole ascent."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from jumar.engine.rules import RULES, Rule, RuleName, spent_delta
from jumar.engine.settings import Count, Settings, Whole

DEFAULT_CAPS = {"climb": 64, "fixed": 32, "strict": 1, "always": 0}
DEFAULT_CAP = 1000
DEFAULT_GIVE_UPS = {"climb": 0.6}
DEFAULT_GIVE_UP = 0.1


class RuleSettings(Settings):
    """What a live decision and a simulated one share."""

    rule: RuleName = "betting"
    """How a candidate is judged."""
    delta: float = Field(default=0.05, ge=1e-12, le=0.5)
    """The greatest chance of accepting a candidate that is no better."""
    run_wide: bool = False
    """Spend delta across all the decisions, in place of allowing it to each."""
    max_probes: Count | None = Field(default=None, le=10**9)
    """The most items in one decision; each costs two calls. 1,000 unless the rule has its own default."""
    batch: Count = 8
    """Items probed at once, between looks at the evidence."""
    give_up: float | None = Field(default=None, ge=0, lt=1)
    """How readily a poor candidate is dropped: the greatest chance of so losing a clear gain. 0 never gives up."""
    min_gain: float = Field(default=0.0, ge=0, lt=1)
    """The fall in mean risk that a candidate must exceed."""

    @property
    def items_between_looks(self) -> int:
        return self.batch

    @property
    def give_up_level(self) -> float:
        return DEFAULT_GIVE_UPS.get(self.rule, DEFAULT_GIVE_UP) if self.give_up is None else self.give_up

    def cap(self, available: int | None = None) -> int:
        """The most items that one decision uses, of those available."""
        if self.rule == "always":
            return 0
        if self.rule == "strict" and available:  # an exact mean needs every item
            return available
        wanted = self.max_probes or DEFAULT_CAPS.get(self.rule, DEFAULT_CAP)
        return wanted if available is None else min(wanted, available)

    def build(self, cap: int, decision: int = 0) -> Rule:
        """The rule for decision 0, 1, 2... of a run."""
        return build_rule(self.rule, cap, self.delta, self.give_up_level, decision if self.run_wide else None)


class GateSettings(RuleSettings):
    cost_penalty: float = Field(default=0.0, ge=0)
    """Risk added to an answer that costs `max_cost` or more, and in proportion to a cheaper one."""
    max_cost: float = Field(default=1.0, gt=0)
    """The cost, in the verifier's own unit, that draws the whole penalty."""
    retries: Whole = 3
    """Further tries of a probe after an outage."""
    retry_wait: float = Field(default=0.5, ge=0)
    """Seconds before the first retry. Each later wait is twice as long."""


class ClimbSettings(RuleSettings):
    """What a live ascent and a simulated one share."""

    rule: Literal["climb", RuleName] = "climb"  # type: ignore[assignment]
    """How each proposal is judged. `climb` screens cheaply, and leaves the proof to the certificate at the end."""
    screen: Count = 8
    """Items in each look of the climb's screen. A close call gets more looks, up to `max_probes` items."""
    budget: Count | None = None
    """The most verifier calls in the whole ascent."""
    certify_share: float = Field(default=0.1, gt=0, lt=1)
    """The share of the budget that is kept for the certificate."""

    @property
    def items_between_looks(self) -> int:
        return self.screen if self.rule == "climb" else self.batch


class AscentSettings(ClimbSettings, GateSettings):
    stationary: bool = False
    """A candidate's risk on an item does not drift, so its scores may be reused in place of re-anchoring."""


def build_rule(name: str, cap: Any, delta: Any, give_up: Any, decision: Any = None, xp: Any = np) -> Rule:
    """`decision` is given where delta is run-wide. The numbers may be traced by JAX."""
    if name == "climb":  # the screen risks a wrong step up as readily as a missed one
        return RULES[name](cap, give_up + 1e-12, give_up, xp)
    return RULES[name](cap, delta if decision is None else spent_delta(delta, decision), give_up, xp)
