"""Where a role's work runs. The loops are written against `Crew`, and do not know whether there are actors."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from jumar.engine.model import Models

T = TypeVar("T")


class Crew(Protocol):
    async def run(self, role: str, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """`await work(models, *arguments)`, wherever `role` lives. If its actor dies, the work is done again."""


class LocalCrew:
    """Everything in this process."""

    def __init__(self, models: Models | None = None) -> None:
        self._models = models or {}

    async def run(self, role: str, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        return await work(self._models, *arguments)
