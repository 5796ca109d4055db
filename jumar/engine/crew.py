"""Where a role's work runs. The loops are written against `Crew`, and do not know whether there are actors."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from jumar.engine.errors import JumarError
from jumar.engine.model import Models

T = TypeVar("T")


class CrewFailure(JumarError):
    """Work could not be run at all: its actor kept dying, or could not be placed or reached."""


class Crew(Protocol):
    async def run(self, role: str, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """`await work(models, *arguments)`, wherever `role` lives. If its actor dies, the work is done again."""

    def hire(self, role: str, *, count: int | None = None, **options: Any) -> None:
        """Start a role's actors now: one a node, or `count` wherever Ray finds room for `options`."""

    def cores(self) -> int:
        """How much work can compute at once."""


class LocalCrew:
    """Everything in this process."""

    def __init__(self, models: Models | None = None) -> None:
        self._models = models or {}

    async def run(self, role: str, work: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        return await work(self._models, *arguments)

    def hire(self, role: str, *, count: int | None = None, **options: Any) -> None:
        pass

    def cores(self) -> int:
        return 1
