"""Whole ascents with a noisy verifier, under the engine's own rules.

A round of this process is a few probes, not a proposal. Each run is at its own point of its own decision, so no lane
waits for the longest decision in its block.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from pydantic import Field

from jumar.engine.gate_settings import ClimbSettings, build_rule
from jumar.engine.rules import RULES, Betting, Evidence, edge
from jumar.engine.settings import Count
from jumar.engine.world import World, proposed_risk, win_and_loss
from jumar.kernels.process import Kernel, Process, Spacing, kernel, static
from jumar.kernels.random import Purpose, Random

T = TypeVar("T")

MOST_ITEMS_A_ROUND = 8
MOST_CALLS = 10**7  # calls are counted in float32, which is exact up to 1.6e7


class Noisy(Process, World, ClimbSettings):
    spacing: ClassVar[Spacing] = "linear"

    budget: Count = Field(default=5000, le=MOST_CALLS)
    """The calls in a run, for proposals and probes together."""
    certify: bool | None = None
    """Whether a run ends with a certificate. By default only `climb` does."""

    @property
    def certifies(self) -> bool:
        return self.rule == "climb" if self.certify is None else self.certify

    def kernel(self) -> "Ascents":
        cap, certifies = self.cap(), self.certifies
        look = min(self.items_between_looks, cap) if RULES[self.rule].sequential else cap
        reserve = min(self.budget * self.certify_share, 2 * (self.held_out or math.inf)) if certifies else 0
        width = 0 if self.rule == "always" else 1 if self.rule == "strict" else _widest(math.gcd(look, cap))
        climb_rounds = int((self.budget - reserve) // (2 * width or self.proposal_calls))
        numbers = (
            *(self.r0, self.helpful, self.gain, self.harm, self.shared, self.proposal_calls),
            *(self.delta, self.give_up_level, self.min_gain, cap, look, self.budget - reserve, reserve // 2),
        )
        return Ascents(Numbers(*map(np.float32, numbers)), climb_rounds, self.rule, width, self.run_wide, certifies)

    def horizon(self) -> int:
        """The round by which every run is over."""
        return self.kernel().climb_rounds + 2


def _widest(items: int) -> int:
    return next(width for width in range(MOST_ITEMS_A_ROUND, 0, -1) if items % width == 0)


class Numbers(NamedTuple):
    r0: Any
    helpful: Any
    gain: Any
    harm: Any
    shared: Any
    proposal_calls: Any
    delta: Any
    give_up: Any
    min_gain: Any
    cap: Any
    look: Any
    climb_calls: Any
    certify_items: Any


class Climb(NamedTuple):
    risk: Any
    candidate: Any
    seen: Evidence
    calls: Any
    """Paid for when a look begins, as a live batch is."""
    unseen: Any
    """The items left in the present look. 0 once the budget has ended the climb."""
    decided: Any
    worse: Any
    """Decisions on a candidate that was no better."""
    accepted: Any
    false_accepts: Any


@kernel
class Ascents(Kernel):
    steps_per_body: ClassVar[int] = 2
    most_lanes: ClassVar[int] = 2048

    numbers: Numbers
    climb_rounds: int
    rule: str = static()
    width: int = static()
    """Items a round."""
    run_wide: bool = static()
    certifies: bool = static()

    def cost(self) -> float:
        return 4.0 + 1.5 * self.width

    def interruptions(self, horizon: int) -> list[int]:
        return [self.climb_rounds + 1] if self.certifies and self.climb_rounds + 1 < horizon else []

    def start(self, random: Random) -> Climb:
        return self.first(random.full(0, jnp.float32), random, jnp)

    def step(self, state: Climb, t: Array, random: Random) -> Climb:
        stream = random.stream  # drawing from it afresh uses both words of each call of the generator
        signs = self._staged(lambda: self._draw_signs(state, stream.at(Purpose.EVENT, t)))
        gains = [((signs >> 2 * item) & 3).astype(jnp.float32) - 1 for item in range(self.width)]
        seen = self._staged(lambda: self.weigh(state, gains, jnp))
        accepts, ends = self._staged(lambda: self.judge(state, seen, jnp))
        return self._staged(lambda: self.move(state, seen, accepts, ends, stream.at(Purpose.START, t), jnp))

    def first(self, zero: Any, random: Any, xp: Any) -> Climb:
        numbers = self.numbers
        risk, price = zero + numbers.r0, numbers.proposal_calls + 2 * numbers.look
        affordable = (zero + price <= numbers.climb_calls).astype(zero.dtype)
        seen, unseen = self._rule(zero, xp).init(zero), affordable * xp.maximum(numbers.look, 1)
        return Climb(risk, self._propose(risk, random, xp), seen, affordable * price, unseen, zero, zero, zero, zero)

    def weigh(self, state: Climb, gains: list[Any], xp: Any) -> Evidence:
        rule, seen = self._rule(state.decided, xp), state.seen
        for gain in [state.risk - state.candidate] if self.rule == "strict" else gains:
            seen = rule.update(seen, edge(gain, self.numbers.min_gain))
        return seen

    def judge(self, state: Climb, seen: Evidence, xp: Any) -> tuple[Any, Any]:
        """Which runs accept their candidate now, and which end their decision either way."""
        looks, verdict = state.unseen == max(self.width, 1), self._rule(state.decided, xp).verdict(seen)
        return looks & verdict.accept, looks & (verdict.accept | verdict.reject | (seen.count >= self.numbers.cap))

    def move(self, state: Climb, seen: Evidence, accepts: Any, ends: Any, random: Any, xp: Any) -> Climb:
        """After a decision, propose again. After any look, pay for the next one if the budget allows."""
        numbers, rule, unseen = self.numbers, self._rule(state.decided, xp), state.unseen - max(self.width, 1)
        no_better = state.candidate >= state.risk - numbers.min_gain

        risk = xp.where(accepts, state.candidate, state.risk)
        seen = jax.tree.map(lambda fresh, kept: xp.where(ends, fresh, kept), rule.init(np.float32(0)), seen)
        items = xp.minimum(numbers.look, numbers.cap - seen.count)
        calls = state.calls + 2 * items + ends * numbers.proposal_calls
        goes_on = (unseen == 0) & (calls <= numbers.climb_calls)
        return Climb(
            risk,
            xp.where(ends, self._propose(risk, random, xp), state.candidate),
            seen,
            xp.where(goes_on, calls, state.calls),
            xp.where(goes_on, xp.maximum(items, 1), xp.maximum(unseen, 0)),
            state.decided + ends,
            state.worse + (ends & no_better),
            state.accepted + accepts,
            state.false_accepts + (accepts & no_better),
        )

    def interrupt(self, state: Climb, t: Array, random: Random) -> Climb:
        """The certificate: one look at all the held-out items. A run that fails it is back at its start."""
        numbers = self.numbers
        rule = Betting(jnp.maximum(numbers.certify_items, 1), numbers.delta, xp=jnp)
        chances = win_and_loss(numbers.r0, state.risk, numbers.shared, jnp)

        def score(item: Array, seen: Evidence) -> Evidence:
            return rule.update(seen, edge(item_gain(chances, random.stream.at(Purpose.TABLE, item)), numbers.min_gain))

        seen = lax.fori_loop(0, numbers.certify_items.astype(jnp.int32), score, rule.init(0 * state.risk))
        risk = jnp.where(rule.verdict(seen).accept, state.risk, numbers.r0)
        return state._replace(risk=risk, calls=state.calls + 2 * numbers.certify_items)

    def observe(self, state: Climb, t: Array) -> dict[str, Array]:
        changed = (state.accepted > 0) & ((state.risk != self.numbers.r0) | (not self.certifies))
        return {
            "risk": state.risk,
            "calls": state.calls,
            "proposals": state.decided,
            "worse_proposals": state.worse,
            "accepted": state.accepted,
            "false_accepts": state.false_accepts,
            "any_false_accept": state.false_accepts > 0,
            "released_no_better": changed & (state.risk >= self.numbers.r0 - self.numbers.min_gain),
        }

    def _draw_signs(self, state: Climb, random: Random) -> Array:
        """Two bits an item in one word, since XLA runs the generator again for each array that it fills."""
        chances = win_and_loss(state.risk, state.candidate, self.numbers.shared, jnp)
        signs = [(item_gain(chances, random) + 1).astype(jnp.int32) << 2 * item for item in range(self.width)]
        return sum(signs, random.full(0, jnp.int32))

    def _staged(self, compute: Callable[[], T]) -> T:
        """Worked out once. XLA would otherwise copy the computation into every array that depends on it."""
        always = self.numbers.cap >= 0  # which XLA cannot know
        return lax.cond(always, compute, lambda: jax.tree.map(jnp.zeros_like, jax.eval_shape(compute)))

    def _rule(self, decided: Any, xp: Any) -> Any:
        numbers = self.numbers
        return build_rule(
            self.rule, numbers.cap, numbers.delta, numbers.give_up, decided if self.run_wide else None, xp
        )

    def _propose(self, risk: Any, random: Any, xp: Any) -> Any:
        helps = random.uniform32() < self.numbers.helpful
        return proposed_risk(risk, helps, random.uniform32(), self.numbers.gain, self.numbers.harm, xp)


def item_gain(chances: tuple[Any, Any], random: Any) -> Any:
    win, loss = chances
    uniform = random.uniform32()
    return (uniform < win).astype(np.float32) - (uniform > 1 - loss).astype(np.float32)
