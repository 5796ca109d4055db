"""Sandboxed work on the nodes of a cluster, or on this machine alone: placed, retried elsewhere, and accounted for."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, Self, TypeVar

from jumar.actors.swe import sandboxed
from jumar.adapters.swe.host import pack_tree
from jumar.cluster.session import usable_cores
from jumar.engine.concurrent import gather
from jumar.engine.crew import Crew, CrewFailure
from jumar.engine.errors import JumarError
from jumar.engine.sandbox import NoConfinement
from jumar.engine.swe.environments import (
    BrokenEnvironment,
    Checkout,
    Environment,
    Held,
    MachineFailure,
    Provider,
    SourceNeeded,
)
from jumar.engine.swe.slots import Slots

T = TypeVar("T")
SECONDS_BETWEEN_LOOKS = 1.0
SECONDS_WITHOUT_NODES = 300
MOST_BLAME = 3
"""A node is given no more work once this many pieces in a row failed there and then worked elsewhere."""
NODE_FAULTS = (MachineFailure, CrewFailure, NoConfinement)

log = logging.getLogger("jumar")


class Nodes(Protocol):
    def cores(self) -> dict[str, int]:
        """Of each node that is alive."""

    def staff(self, node: str, role: str) -> None:
        """Have the crew's `role` run on that node."""


class ThisMachine:
    def cores(self) -> dict[str, int]:
        return {"local": usable_cores()}

    def staff(self, node: str, role: str) -> None:
        pass


class OverBudget(JumarError):
    """The node's environments already fill the disk budget."""


@dataclass(frozen=True)
class Done(Generic[T]):
    result: T
    node: str
    held: Held
    started: float
    seconds: float
    """For which the slot was held."""


class Fleet:
    """An async context manager. `on_failure` is told each failed try's environment, node and cause."""

    def __init__(
        self,
        crew: Crew,
        nodes: Nodes,
        provider: Provider,
        environments: Iterable[Environment],
        *,
        slots: int | None = None,
        retries: int = 2,
        disk_budget: float = math.inf,
        on_failure: Callable[[str, str, str], object] = lambda *_: None,
    ) -> None:
        self.holdings: dict[str, dict[str, Held]] = {}
        """For each node at work, its environments by key."""
        self.slots = Slots(slots)
        self._crew, self._nodes, self._provider = crew, nodes, provider
        self._environments = list(dict.fromkeys(environments))
        self._retries, self._disk_budget, self._on_failure = retries, disk_budget, on_failure
        self._cores: dict[str, int] = {}
        self._met: set[str] = set()
        self._found: set[tuple[str, str]] = set()
        self._blame, self._demand = Counter[str](), Counter[str]()
        self._broken: dict[str, BrokenEnvironment] = {}

    async def __aenter__(self) -> Self:
        problems = await self._look()
        if not self.holdings:
            raise problems[0] if problems else JumarError("No node of the cluster has a CPU. Start a worker node.")
        self._watcher = asyncio.create_task(self._watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._watcher.cancel()
        await asyncio.gather(self._watcher, return_exceptions=True)

    async def run(
        self,
        environment: Environment,
        length: float,
        function: Callable[..., T],
        *arguments: Any,
        role: str | None = None,
    ) -> Done[T]:
        """`function(workspace, *arguments)` in a fresh copy of the environment. The greatest `length` goes first."""
        async with self.keeping(environment):
            return await self._place(environment, length, sandboxed.inside, role, function, *arguments)

    @asynccontextmanager
    async def keeping(self, environment: Environment) -> AsyncIterator[None]:
        """The disk budget does not remove an environment until the last such block has ended."""
        self._demand[environment.key] += 1
        try:
            yield
        finally:
            self._demand[environment.key] -= 1
        if not self._demand[environment.key]:
            await self._evict(environment)

    async def prepare(self, environment: Environment) -> Done[None]:
        return await self._place(environment, 0, sandboxed.prepare)

    async def _place(
        self, environment: Environment, length: float, work: Callable[..., Awaitable[Any]], *arguments: Any
    ) -> Done[Any]:
        key, failed_on = environment.key, list[str]()
        while True:
            async with self.slots.take(key, length, failed_on) as node:
                if key in self._broken:
                    raise self._broken[key]
                if work is sandboxed.prepare and self._is_over_budget(node):
                    raise OverBudget("The disk budget is used up.")
                started = time.time()
                try:
                    held, result = await self._call(node, work, environment, *arguments)
                except BrokenEnvironment as error:
                    self._broken[key] = error
                    raise
                except NODE_FAULTS as error:
                    self._on_failure(key, node, str(error))
                    self._forget_the_dead()
                    failed_on += [node] * (node in self.holdings)  # a lost node costs the work no try
                    if len(failed_on) > self._retries:
                        raise MachineFailure(str(error)) from None
                    continue
            self.holdings.get(node, {})[key] = held
            self._apportion_blame(node, failed_on)
            return Done(result, node, held, started, time.time() - started)

    async def _call(self, node: str, work: Callable[..., Awaitable[T]], environment: Environment, *arguments: Any) -> T:
        with suppress(SourceNeeded):
            return await self._crew.run(_role(node), work, self._provider, environment, *arguments)
        assert isinstance(environment, Checkout)
        packed = replace(environment, pack=await asyncio.to_thread(pack_tree, environment.path, environment.tree))
        return await self._crew.run(_role(node), work, self._provider, packed, *arguments)

    def _apportion_blame(self, node: str, failed_on: list[str]) -> None:
        for other in set(failed_on) - {node}:
            self._blame[other] += 1
            if self._blame[other] >= MOST_BLAME and node in self.holdings:
                self._dismiss(other, "fails at work that other nodes can do")
        self._blame[node] = 0

    def _is_over_budget(self, node: str) -> bool:
        return sum(held.size for held in self.holdings.get(node, {}).values()) >= self._disk_budget

    async def _evict(self, environment: Environment) -> None:
        """Only what this run fetched is ever removed."""
        for node, held in list(self.holdings.items()):
            if environment.key in held and (node, environment.key) not in self._found and self._is_over_budget(node):
                del held[environment.key]
                with suppress(*NODE_FAULTS):
                    await self._crew.run(_role(node), sandboxed.remove, self._provider, environment)

    async def _watch(self) -> None:
        last_manned = time.monotonic()
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            await self._look()
            if self.holdings:
                last_manned = time.monotonic()
            elif time.monotonic() - last_manned > SECONDS_WITHOUT_NODES:
                self.slots.refuse_all(MachineFailure("The cluster has no working node left."))

    async def _look(self) -> list[JumarError]:
        """Take on the nodes that have joined. Returns why any of them is unfit."""
        self._forget_the_dead()
        new = self._cores.keys() - self._met
        self._met |= new
        return [problem for problem in await gather(map(self._meet, sorted(new))) if problem]

    async def _meet(self, node: str) -> JumarError | None:
        self._nodes.staff(node, _role(node))
        try:
            self.holdings[node] = await self._crew.run(
                _role(node), sandboxed.survey, self._provider, self._environments
            )
        except NODE_FAULTS as error:
            if len(self._cores) > 1:
                log.warning("Node %s is left out. %s", node[:8], error)
            return error
        self._found |= {(node, key) for key in self.holdings[node]}
        self._resize()
        self.slots.hold(node, self.holdings[node])
        return None

    def _forget_the_dead(self) -> None:
        self._cores = self._nodes.cores()
        for node in self.holdings.keys() - self._cores.keys():
            self._dismiss(node, "was lost")

    def _dismiss(self, node: str, why: str) -> None:
        if self.holdings.pop(node, None) is not None:
            log.warning("Node %s %s. Its work goes to the others.", node[:8], why)
            self._resize()

    def _resize(self) -> None:
        self.slots.resize({node: cores for node, cores in self._cores.items() if node in self.holdings})


def _role(node: str) -> str:
    return f"sandboxes-{node[:12]}"
