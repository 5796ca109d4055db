"""Calling a user's function, and telling its own failure from an outage under it."""

import asyncio
import inspect
import os
import re
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from jumar.engine.concurrent import in_thread
from jumar.engine.errors import InputError, JumarError
from jumar.engine.model import BlockingModel, Message, Models, OnText, Reply, Request, RequestRefused, chat
from jumar.engine.probes import OUTAGES, Outage

RETRY_WAITS = (0.5, 2.0, 8.0, 20.0)
OUTAGE_NAMES = re.compile(r"RateLimit|Timeout|Connect(ion)?Error|Transport|Unavailable|ServerError|Overloaded")
SECRET_NAMES = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
SHORTEST_SECRET = 8


class Code(Protocol):
    """A user's function, in a form that travels to an actor."""

    @property
    def patience(self) -> float | None:
        """The seconds that a call may go on with no answer and no call to its model."""

    def function(self) -> Any: ...


class Crashed(JumarError):
    """The agent itself failed on an example, which scores 0."""


class _Hung(Exception):
    pass


class AgentModel:
    """A role's model as an agent holds it: greedy unless asked otherwise, and counted."""

    def __init__(self, models: Models, role: str, draw: int) -> None:
        self._model, self._draw = models.get(role), draw
        self.calls = self.tokens = self.in_flight = 0
        self.was_truncated = False
        self.failure: JumarError | None = None
        """Kept here because an agent may catch it, and an outage must not become a wrong answer."""

    async def identify(self) -> str | None:
        return None

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        assert self._model
        request = replace(request, temperature=request.temperature or 0.0, sample=request.sample + (self._draw << 20))
        self.in_flight += 1
        try:
            reply = await self._model.complete(request, on_text)
        except JumarError as error:
            self.failure = self.failure if isinstance(error, RequestRefused) else error
            raise
        finally:
            self.in_flight -= 1
        self.calls += 1
        self.tokens += reply.prompt_tokens + reply.reply_tokens
        self.was_truncated = reply.truncated
        return reply

    async def __call__(self, prompt: str | Sequence[Message], system: str = "", **settings: Any) -> str:
        return (await self.complete(chat(prompt, system, **settings))).text


def takes_model(function: Callable[..., Any]) -> bool:
    return "model" in inspect.signature(function).parameters


async def call_user(
    function: Callable[..., Any], *arguments: Any, patience: float | None, model: AgentModel | None = None
) -> Any:
    """Call a sync or async function. A server's passing failure is retried; its own error is raised as `Crashed`."""
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    given = {"model": model if is_async else BlockingModel(model)} if model and takes_model(function) else {}

    async def call() -> Any:
        try:
            result = function(*arguments, **given) if is_async else await in_thread(function, *arguments, **given)
            return await result if inspect.isawaitable(result) else result
        except SystemExit as error:  # raised in a task, it would end the event loop
            raise RuntimeError(f"it called exit({error.code!r})") from None

    has_hung = False
    for wait in (*RETRY_WAITS, None):
        try:
            return await _watched(call(), patience, model)
        except _Hung:
            said = f"no answer in {patience:g} s. If it needs longer, raise --code-timeout"
            if has_hung:  # from outside, an endless loop looks like a server that hangs, so neither is scored
                break
            has_hung = True
        except Exception as error:
            said = _describe(error)
            if _status(error) in (401, 403):  # not quoted, since servers echo keys
                raise InputError(f"The agent's own server refused its key ({type(error).__name__}).") from None
            if not _is_outage(error):
                raise Crashed(said) from None
        finally:
            if model and model.failure:
                raise model.failure
        if wait:
            await asyncio.sleep(wait)
    raise Outage(f"Your code, or a server that it calls, is not answering: {said}.")


async def _watched(call: Awaitable[Any], patience: float | None, model: AgentModel | None) -> Any:
    """Waiting for Jumar's own model does not count, since its queue may be long."""
    task = asyncio.ensure_future(call)
    try:
        while True:
            calls = model.calls if model else 0
            if (await asyncio.wait([task], timeout=patience))[0]:
                return task.result()
            if not (model and (model.in_flight or model.calls > calls)):
                raise _Hung
    finally:
        task.cancel()


def _status(error: BaseException) -> Any:
    holders = (error, getattr(error, "response", None))
    found = (getattr(holder, name, None) for holder in holders for name in ("status_code", "status", "code"))
    return next((status for status in found if isinstance(status, int)), None)


def _is_outage(error: BaseException) -> bool:
    """Each client library has errors of its own, but they name them alike."""
    is_named = any(OUTAGE_NAMES.search(kind.__name__) for kind in type(error).__mro__)
    is_busy = _status(error) in (408, 429, 500, 502, 503, 504, 529)
    reason = error.__cause__ or getattr(error, "reason", None)
    return isinstance(error, OUTAGES) or is_named or is_busy or (isinstance(reason, Exception) and _is_outage(reason))


def _describe(error: BaseException) -> str:
    """It goes into the journal and to the reflector, and an error may quote a URL or a header with a key in it."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "/" not in frame.filename]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    said = f"{place}{type(error).__name__}: {error}"
    for name, value in os.environ.items():
        if SECRET_NAMES.search(name.upper()) and len(value.strip()) >= SHORTEST_SECRET:
            said = said.replace(value.strip(), f"[{name}]")
    return said[:500].encode(errors="replace").decode()
