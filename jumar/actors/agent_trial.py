"""A Tune trial that runs one candidate's sandbox, and the exchange through which it talks with the driver.

Neither a trial nor the driver can be called, and the driver alone holds the keys, the cache and the budget.
"""

import asyncio
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from ray import tune

from jumar.actors.line import Message
from jumar.actors.shell import Shell
from jumar.engine.concurrent import gather

SECONDS_BETWEEN_REPORTS = 0.3


class Exchange:
    """Two mailboxes for each life of a trial: to it and from it."""

    def __init__(self) -> None:
        self._boxes: dict[str, asyncio.Queue[list[Message] | None]] = defaultdict(asyncio.Queue)

    async def post(self, box: str, messages: list[Message]) -> None:
        self._boxes[box].put_nowait(messages)

    async def take(self, box: str) -> list[Message] | None:
        return await self._boxes[box].get()

    async def close(self, life: str) -> None:
        for box in (f"to {life}", f"from {life}"):
            self._boxes[box].put_nowait(None)


async def relay(
    exchange: Any,
    outbox: str,
    inbox: str,
    collect: Callable[[], Awaitable[list[Message]]],
    deliver: Callable[[list[Message]], Awaitable[None]],
) -> None:
    """Carry one end's messages until cancelled."""

    async def send() -> None:
        while True:
            await exchange.post.remote(outbox, await collect())

    async def receive() -> None:
        while (messages := await exchange.take.remote(inbox)) is not None:
            await deliver(messages)

    await gather([send(), receive()])


class AgentTrial(tune.Trainable):
    """Questions stream in and answers out all the while. Each step is a point at which the scheduler may stop it."""

    def setup(self, config: dict[str, Any], exchange: Any, roles: list[str]) -> None:  # type: ignore[override]
        self._exchange, self._roles = exchange, roles
        self._loop = asyncio.new_event_loop()
        self._serving: Future[None] | None = None
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        if self._serving:
            self._serving.cancel()
        self._life, self._is_new = uuid.uuid4().hex, True
        shell = Shell("trial", self._roles)
        serving = relay(self._exchange, f"from {self._life}", f"to {self._life}", shell.collect, shell.deliver)
        self._serving = asyncio.run_coroutine_threadsafe(serving, self._loop)
        return True

    def step(self) -> dict[str, Any]:
        assert self._serving
        if self._serving.done():
            self._serving.result()
        time.sleep(0 if self._is_new else SECONDS_BETWEEN_REPORTS)
        self._is_new = False
        return {"life": self._life}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """The driver's journal holds every answer."""
