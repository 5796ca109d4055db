"""The actor behind every role. It holds nothing but the work in hand, so a new one can take its place."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jumar.actors.line import Line, Message
from jumar.engine.model import OnText, Reply, Request

THREADS = 256
"""Synchronous agents wait on a model in threads, and asyncio's default is a handful."""


class _DriversModel:
    def __init__(self, line: Line, role: str) -> None:
        self._line, self._role = line, role

    async def identify(self) -> str | None:
        return await self._line.call((self._role, None))

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        return await self._line.call((self._role, request), on_text)


class Shell:
    def __init__(self, role: str, model_roles: list[str]) -> None:
        self._role = role
        self._line = Line(self._work)
        self._models = {name: _DriversModel(self._line, name) for name in model_roles}

    def __repr__(self) -> str:
        return self._role  # Ray's dashboard and logs show this

    async def start(self) -> int:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        return os.getpid()

    async def deliver(self, messages: list[Message]) -> None:
        self._line.deliver(messages)

    async def collect(self) -> list[Message]:
        return await self._line.collect()

    async def _work(self, payload: Any, on_text: OnText | None) -> Any:
        work, arguments = payload
        return await (work(self._models, *arguments, on_text=on_text) if on_text else work(self._models, *arguments))
