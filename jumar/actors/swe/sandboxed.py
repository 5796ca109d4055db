"""What a node does for the fleet. All of it blocks on other programs, so it runs in threads."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from jumar.engine.model import BlockingModel, Models
from jumar.engine.swe.environments import Environment, Held, MachineFailure, Provider
from jumar.engine.swe.workspace import Workspace, is_disk_full

T = TypeVar("T")
SECONDS_TO_CLEAN_UP = 10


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

    def work() -> T:
        with provider.open(environment) as sandbox:
            opened.append(workspace := Workspace(sandbox))
            if is_cancelled.is_set():
                workspace.stop()
            return function(workspace, *model, *arguments)

    held = await _in_thread(provider.prepare, environment)
    running = asyncio.ensure_future(_in_thread(work))
    try:
        return held, await asyncio.shield(running)
    except asyncio.CancelledError:
        is_cancelled.set()
        for workspace in opened:
            workspace.stop()
        await asyncio.wait([running], timeout=SECONDS_TO_CLEAN_UP)
        running.exception() if running.done() else running.cancel()
        raise


async def _in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Not in a pool, whose threads would keep an interrupted job alive until a pull or its back-off had ended."""
    outcome = Future[T]()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(function(*arguments))
        except OSError as error:
            cause = "The disk is full." if is_disk_full(str(error)) else f"{type(error).__name__}: {error}"[:300]
            outcome.set_exception(MachineFailure(cause))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name="jumar-sandbox", daemon=True).start()
    return await asyncio.wrap_future(outcome)
