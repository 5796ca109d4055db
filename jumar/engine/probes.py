"""What a verifier hands the gate, and how it says that it could not."""

import asyncio
import inspect
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from jumar.engine.errors import InputError, JumarError
from jumar.engine.gate_settings import GateSettings

T = TypeVar("T")


class Outage(JumarError):
    """The verifier, or something under it, could not answer. This says nothing about the candidate."""


class Crash(JumarError):
    """The candidate itself failed on an item, which counts as the worst risk."""


class BudgetSpent(JumarError):
    """A limit on calls or tokens has been reached."""


OUTAGES = (Outage, ConnectionError, TimeoutError)


class Outcome(NamedTuple):
    """One side's result on one item. A bare number is a risk at no cost."""

    risk: float
    cost: float = 0.0


def outcome_of(result: Any, side: str, item: object) -> Outcome:
    risk, cost = result if isinstance(result, Outcome) else (result, 0.0)
    if not 0 <= _number(risk) <= 1:
        raise InputError(f"The risk of {side} on item {item} is {risk!r:.60}. It must be a number from 0 to 1.")
    if not 0 <= _number(cost) < math.inf:
        raise InputError(f"The cost of {side} on item {item} is {cost!r:.60}. It must be a number, 0 or more.")
    return Outcome(float(risk), float(cost))


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _waits(settings: GateSettings) -> Iterator[float]:
    return (settings.retry_wait * 2**attempt for attempt in range(settings.retries))


def retrying(settings: GateSettings, call: Callable[..., T], *arguments: Any) -> T:
    """Raises the last outage if it outlasts the retries."""
    for wait in _waits(settings):
        try:
            return call(*arguments)
        except OUTAGES:
            time.sleep(wait)
    return call(*arguments)


async def retrying_async(settings: GateSettings, call: Callable[..., Any], *arguments: Any) -> Any:
    async def attempt() -> Any:
        result = call(*arguments)
        return await result if inspect.isawaitable(result) else result

    for wait in _waits(settings):
        try:
            return await attempt()
        except OUTAGES:
            await asyncio.sleep(wait)
    return await attempt()
