"""What a node does for the fleet. All of it blocks on other programs, so it runs in threads."""

import asyncio
import errno
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from jumar.engine.model import BlockingModel, Models
from jumar.engine.swe.environments import Environment, Held, MachineFailure, Provider
from jumar.engine.swe.workspace import Workspace

T = TypeVar("T")
SECONDS_TO_CLEAN_UP = 10

_threads = ThreadPoolExecutor(4096, "jumar-sandbox")  # the slots are the real bound


async def survey(_: Models, provider: Provider, environments: Sequence[Environment]) -> dict[str, Held]:
    return await _in_thread(provider.survey, environments)


async def prepare(_: Models, provider: Provider, environment: Environment) -> tuple[Held, None]:
    return await _in_thread(provider.prepare, environment), None


async def remove(_: Models, provider: Provider, environment: Environment) -> None:
    await _in_thread(provider.remove, environment)


async def inside(
    models: Models,
    provider: Provider,
    environment: Environment,
    role: str | None,
    function: Callable[..., T],
    *arguments: Any,
) -> tuple[Held, T]:
    """`function(workspace, *arguments)` in a fresh copy. With a `role`, that role's model comes after the workspace."""
    model = [BlockingModel(models[role])] if role else []
    opened: list[Workspace] = []
    is_cancelled = threading.Event()

    def work() -> tuple[Held, T]:
        held = provider.prepare(environment)
        with provider.open(environment) as sandbox:
            opened.append(workspace := Workspace(sandbox))
            if is_cancelled.is_set():
                workspace.stop()
            return held, function(workspace, *model, *arguments)

    running = asyncio.ensure_future(_in_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        is_cancelled.set()
        for workspace in opened:
            workspace.stop()
        await asyncio.wait([running], timeout=SECONDS_TO_CLEAN_UP)
        running.exception() if running.done() else running.cancel()
        raise


async def _in_thread(function: Callable[..., T], *arguments: Any) -> T:
    try:
        return await asyncio.wrap_future(_threads.submit(function, *arguments))
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error)  # copytree joins errors
        raise MachineFailure("The disk is full." if is_full else f"{type(error).__name__}: {error}"[:300]) from None
