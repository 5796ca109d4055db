"""An expert's replicas as one model: each is watched and restarted, and its requests move to another."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, Protocol

from jumar.engine.errors import JumarError
from jumar.engine.model import ModelOutage, OnText, Reply, Request

SECONDS_BETWEEN_CHECKS, SECONDS_FOR_A_CHECK = 2.0, 60.0
MOST_ATTEMPTS = 4
"""A request that outlives this many replicas is taken for the cause."""
LONGEST_PAUSE = 60.0

State = Literal["stopped", "starting", "up", "suspect", "failed"]

log = logging.getLogger("jumar")


class Host(Protocol):
    """One replica. It raises `ModelOutage` for a request that it lost."""

    async def start(self) -> None: ...

    async def stop(self) -> None: ...

    async def is_healthy(self) -> bool: ...

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply: ...


@dataclass
class _Replica:
    host: Host
    state: State = "stopped"
    has_been_up: bool = False
    failure: str = ""
    calls: set[asyncio.Future[Reply]] = field(default_factory=set)
    doubt: asyncio.Event = field(default_factory=asyncio.Event)


class Replicas:
    """They start on the first request, if not before."""

    def __init__(self, name: str, identity: str, hosts: Sequence[Host]) -> None:
        self._name, self._identity = name, identity
        self._replicas = [_Replica(host) for host in hosts]
        self._keepers: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()
        self.starts = 0

    @property
    def states(self) -> list[State]:
        return [replica.state for replica in self._replicas]

    async def identify(self) -> str:
        return self._identity

    async def start(self) -> None:
        self._begin()
        while "starting" in self.states:
            await self._changed.wait()
        if failed := [replica for replica in self._replicas if replica.state == "failed"]:
            raise JumarError(failed[0].failure)

    async def ready(self) -> None:
        """Wait until one is up."""
        self._begin()
        await self._least_busy()

    async def stop(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)
        await asyncio.gather(*(replica.host.stop() for replica in self._replicas))
        self._keepers = []
        for replica in self._replicas:
            self._set(replica, "stopped")

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        self._begin()
        stream = _Stream(on_text) if on_text else None
        for _ in range(MOST_ATTEMPTS):
            replica = await self._least_busy()
            call = asyncio.ensure_future(replica.host.complete(request, stream.anew() if stream else None))
            replica.calls.add(call)
            try:
                await asyncio.wait([call])
            finally:
                replica.calls.discard(call)
                call.cancel()
            lost = ModelOutage("its replica was restarted") if call.cancelled() else call.exception()
            if not isinstance(lost, ModelOutage):
                if stream and not lost and not stream.is_whole:
                    raise ModelOutage(f"{self._name} was restarted in mid-reply, and did not say the same again.")
                return call.result()
            if replica.state == "up":
                self._set(replica, "suspect")
                replica.doubt.set()
        raise ModelOutage(f"{self._name} lost a request {MOST_ATTEMPTS} times: {lost}")

    async def _least_busy(self) -> _Replica:
        while not (up := [replica for replica in self._replicas if replica.state == "up"]):
            if set(self.states) <= {"failed", "stopped"}:
                first = self._replicas[0]
                raise (ModelOutage if first.has_been_up else JumarError)(first.failure or f"{self._name} was stopped.")
            await self._changed.wait()
        return min(up, key=lambda replica: len(replica.calls))

    def _begin(self) -> None:
        if not self._keepers:
            for replica in self._replicas:
                self._set(replica, "starting")
            self._keepers = [asyncio.create_task(self._keep(replica)) for replica in self._replicas]

    async def _keep(self, replica: _Replica) -> None:
        pause = 1.0
        while True:
            try:
                await replica.host.stop()
                await replica.host.start()
            except Exception as error:
                replica.failure = f"The expert {self._name} did not start: {error}"
                self._set(replica, "failed")  # and stays so through later tries, so that no request waits for them
                if not replica.has_been_up:
                    return
                log.warning("%s", replica.failure)
                await asyncio.sleep(pause := min(2 * pause, LONGEST_PAUSE))
                continue
            self.starts, replica.has_been_up, pause = self.starts + 1, True, 1.0
            await self._watch(replica)
            log.warning("The expert %s stopped answering, and is restarted.", self._name)
            self._set(replica, "starting")
            for call in replica.calls:
                call.cancel()

    async def _watch(self, replica: _Replica) -> None:
        with suppress(TimeoutError, JumarError):
            while True:
                self._set(replica, "up")
                with suppress(TimeoutError):
                    await asyncio.wait_for(replica.doubt.wait(), SECONDS_BETWEEN_CHECKS)
                replica.doubt.clear()
                async with asyncio.timeout(SECONDS_FOR_A_CHECK):
                    if not await replica.host.is_healthy():
                        return

    def _set(self, replica: _Replica, state: State) -> None:
        replica.state = state
        self._changed.set()
        self._changed.clear()


class _Stream:
    """Text that was passed on cannot be taken back. A second attempt's is passed on from where it goes beyond it."""

    def __init__(self, on_text: OnText) -> None:
        self._on_text, self._sent, self._written = on_text, "", ""

    @property
    def is_whole(self) -> bool:
        return self._sent == self._written

    def anew(self) -> OnText:
        self._written = ""
        return self._add

    def _add(self, piece: str) -> None:
        self._written += piece
        if len(self._written) > len(self._sent) and self._written.startswith(self._sent):
            self._on_text(self._written[len(self._sent) :])
            self._sent = self._written
