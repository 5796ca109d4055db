"""Who runs next, and on which node: the longest work first, where its environment already is."""

import asyncio
import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field


@dataclass(order=True)
class _Ticket:
    rank: tuple[float, int]
    environment: str = field(compare=False)
    avoid: Collection[str] = field(compare=False)
    node: asyncio.Future[str] = field(compare=False)


class Slots:
    """A free slot takes the longest work whose environment is on its node, or on none; else the longest of all.

    With a `limit`, that many slots are shared among the nodes by their cores. Without, each core is a slot.
    """

    def __init__(self, limit: int | None = None) -> None:
        self._limit = limit
        self._sizes: dict[str, int] = {}
        self._busy = Counter[str]()
        self._holders: dict[str, set[str]] = defaultdict(set)
        self._waiting: dict[str, dict[int, _Ticket]] = defaultdict(dict)
        # Heaps. A ticket stands in several, and is dropped from each when it comes to the top already served.
        self._all: list[_Ticket] = []
        self._homeless: list[_Ticket] = []
        self._near: dict[str, list[_Ticket]] = defaultdict(list)
        self._numbers = itertools.count()
        self._is_due = False

    def __len__(self) -> int:
        return self._limit or sum(self._sizes.values())

    def resize(self, cores: Mapping[str, int]) -> None:
        """Name the nodes that there are now."""
        share = self._limit / sum(cores.values()) if self._limit and cores else 1
        self._sizes = {node: math.ceil(count * share) for node, count in cores.items()}
        for holders in self._holders.values():
            holders.intersection_update(cores)
        self._homeless = sorted(ticket for ticket in self._all if not self._holders[ticket.environment])
        self._dispatch_soon()

    def hold(self, node: str, environments: Iterable[str]) -> None:
        for environment in environments:
            if node not in self._holders[environment]:
                self._holders[environment].add(node)
                for ticket in self._waiting[environment].values():
                    heapq.heappush(self._near[node], ticket)

    def refuse_all(self, error: Exception) -> None:
        for ticket in self._all:
            if not ticket.node.done():
                ticket.node.set_exception(error)

    @asynccontextmanager
    async def take(self, environment: str, length: float, avoid: Collection[str] = ()) -> AsyncIterator[str]:
        """Wait for a slot, and yield its node: one to `avoid` only if there is no other."""
        number = next(self._numbers)
        ticket = _Ticket((-length, number), environment, avoid, asyncio.get_running_loop().create_future())
        self._waiting[environment][number] = ticket
        for heap in (self._all, *([self._near[node] for node in self._holders[environment]] or [self._homeless])):
            heapq.heappush(heap, ticket)
        self._dispatch_soon()
        try:
            yield await ticket.node
        finally:
            del self._waiting[environment][number]
            if ticket.node.done() and not ticket.node.cancelled() and not ticket.node.exception():
                self._busy[ticket.node.result()] -= 1
                self._dispatch_soon()

    def _dispatch_soon(self) -> None:
        """Work that is asked for together is ranked together."""
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._is_due = False
        for may_fetch in (False, True):  # no node fetches an environment while its holder has room
            free = {node for node, size in self._sizes.items() if self._busy[node] < size}
            while free and self._busy.total() < len(self):
                node = min(free, key=lambda node: (self._busy[node] / self._sizes[node], node))
                heaps = [self._all] if may_fetch else [self._near[node], self._homeless]
                if tickets := [ticket for heap in heaps if (ticket := self._best(heap, node))]:
                    (ticket := min(tickets)).node.set_result(node)
                    self._busy[node] += 1
                    self.hold(node, [ticket.environment])
                if not tickets or self._busy[node] >= self._sizes[node]:
                    free.remove(node)

    def _best(self, heap: list[_Ticket], node: str) -> _Ticket | None:
        passed_over = []
        try:
            while heap:
                ticket = heap[0]
                if ticket.node.done() or (heap is self._homeless and self._holders[ticket.environment]):
                    heapq.heappop(heap)
                elif node in ticket.avoid and self._sizes.keys() - set(ticket.avoid):
                    passed_over.append(heapq.heappop(heap))
                else:
                    return ticket
            return None
        finally:
            for ticket in passed_over:
                heapq.heappush(heap, ticket)
