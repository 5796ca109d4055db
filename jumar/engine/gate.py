"""`jumar.Gate`: is this candidate better than the incumbent? Needs neither Ray nor JAX."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from jumar.engine.errors import InputError
from jumar.engine.gate_settings import GateSettings
from jumar.engine.probes import OUTAGES, BudgetSpent, Crash, Outcome, outcome_of, retrying, retrying_async
from jumar.engine.reach import Reach
from jumar.engine.settings import checked
from jumar.engine.trial import Decision, Pair, Trial

Risks = tuple[float | Outcome, float | Outcome]

log = logging.getLogger("jumar")


class Gate:
    """Takes the fields of `GateSettings` by name.

    `probe(i)` returns the incumbent's risk and the candidate's on item i, each from 0 (best) to 1. It raises `Crash` if
    the candidate failed, and `Outage`, `ConnectionError` or `TimeoutError` if the verifier did. Items must be
    independent: never answer two values of i from one example. Give their number as `items`, and they are drawn in a
    random order, once each; otherwise i counts up from 0.
    """

    def __init__(self, rule: str = "betting", *, seed: int = 0, **settings: Any) -> None:
        self.settings = checked(GateSettings, {"rule": rule, **settings})
        self.seed = seed
        self._numbers = count()

    def reach(self, items: int | None = None) -> Reach:
        """The smallest gain that a first decision could certify."""
        return Trial(self.settings, self.settings.build(self._cap(items))).reach()

    def decide(
        self, probe: Callable[[int], Risks], items: int | None = None, *, executor: Executor | None = None
    ) -> Decision:
        """With an `executor`, the probes of a batch run in parallel."""
        trial, order = self._begin(items)
        attempt = partial(_attempt, self.settings, probe)
        with _halting(trial):
            while batch := [order[position] for position in trial.wanted]:
                trial.add([[pair] for pair in (executor.map if executor else map)(attempt, batch)])
        return trial.decision()

    async def decide_async(self, probe: Callable[[int], Awaitable[Risks]], items: int | None = None) -> Decision:
        """The probes of a batch run concurrently."""
        trial, order = self._begin(items)
        with _halting(trial):
            while trial.wanted:
                tasks = [asyncio.create_task(_attempt_async(self.settings, probe, order[k])) for k in trial.wanted]
                try:
                    trial.add([[pair] for pair in await asyncio.gather(*tasks)])
                finally:
                    for task in tasks:
                        task.cancel()
        return trial.decision()

    def _cap(self, items: int | None) -> int:
        if items is not None and not (isinstance(items, int | np.integer) and items >= 1):
            raise InputError(f"`items` is the number of items, 1 or more, not {items!r:.60}.")
        return self.settings.cap(items)

    def _begin(self, items: int | None) -> tuple[Trial, Sequence[int]]:
        cap, number = self._cap(items), next(self._numbers)
        trial = Trial(self.settings, self.settings.build(cap, number), batch=self.settings.batch)
        if number == 0 and trial.rule.guarantees:
            if (smallest := trial.reach()).at_best is None:
                log.warning("%s", smallest)
            else:
                log.info("%s", smallest)
        if items is None:
            return trial, range(cap)
        return trial, np.random.default_rng([self.seed, number]).choice(items, cap, replace=False).tolist()


@contextmanager
def _halting(trial: Trial) -> Iterator[None]:
    """A batch with a hole in it is not a random sample, so none of it counts."""
    try:
        yield
    except OUTAGES as error:
        trial.halt("outage", f"{type(error).__name__}: {error}")
    except BudgetSpent as error:
        trial.halt("budget", str(error))


def _attempt(settings: GateSettings, probe: Callable[[int], Risks], item: int) -> Pair:
    try:
        return _pair(retrying(settings, probe, item), item)
    except Crash:
        return _crashed(settings)


async def _attempt_async(settings: GateSettings, probe: Callable[[int], Awaitable[Risks]], item: int) -> Pair:
    try:
        return _pair(await retrying_async(settings, probe, item), item)
    except Crash:
        return _crashed(settings)


def _crashed(settings: GateSettings) -> Pair:
    """The incumbent's outcome was lost in the crash, so it gets the benefit of the doubt."""
    return Outcome(0.0), Outcome(1.0, settings.max_cost)


def _pair(risks: Any, item: int) -> Pair:
    try:
        incumbent, candidate = risks
    except (TypeError, ValueError):
        if inspect.iscoroutine(risks):
            risks.close()
            raise InputError("The probe is async. Use `await gate.decide_async(probe)`.") from None
        raise InputError(
            f"On item {item} the probe gave {risks!r:.60}, not two risks (incumbent, candidate)."
        ) from None
    return outcome_of(incumbent, "the incumbent", item), outcome_of(candidate, "the candidate", item)
