"""One try at one example: by Jumar's own worker or the user's agent, and graded by a scorer or the user's function."""

import asyncio
import inspect
import json
import math
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from jumar.engine import scorers
from jumar.engine.errors import InputError, JumarError
from jumar.engine.model import BlockingModel, Message, Models, OnText, Reply, Request, RequestRefused, chat
from jumar.engine.notes import MemoryText, Notes, conversation
from jumar.engine.probes import OUTAGES, Outage
from jumar.engine.scorers import Grade
from jumar.engine.task import Example

KEPT_CHARACTERS = 4000
RETRY_WAITS = (0.5, 2.0, 8.0, 20.0)
OUTAGE_NAMES = re.compile(r"RateLimit|Timeout|Connect(ion)?Error|Transport|Unavailable|ServerError|Overloaded")


class Code(Protocol):
    """A user's function, in a form that travels to an actor."""

    def function(self) -> Any: ...


@dataclass(frozen=True)
class Attempt:
    grade: Grade
    output: str = ""
    trace: str = ""
    calls: int = 0
    tokens: int = 0


class Crashed(JumarError):
    """The agent itself failed on an example, which scores 0."""


class Shown(dict[str, Any]):
    """An example as a user's code sees it: `example.question` or `example["question"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The example has no {name!r}. It has: {', '.join(self)}.")
        return self[name]


def show(example: Example, *, with_answer: bool = False) -> Shown:
    own = {"id": example.id, "question": example.question, "options": list(example.options), "prompt": example.prompt}
    return Shown({**example.fields, **own, **({"answer": example.answer} if with_answer else {})})


class AgentModel:
    """A role's model as an agent holds it: greedy unless asked otherwise, and counted."""

    def __init__(self, models: Models, role: str, draw: int) -> None:
        self._model, self._draw = models.get(role), draw
        self.calls = self.tokens = 0
        self.was_truncated = False
        self.failure: JumarError | None = None
        """Kept here because an agent may catch it, and an outage must not become a wrong answer."""

    async def identify(self) -> str | None:
        return None

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        assert self._model
        request = replace(request, temperature=request.temperature or 0.0, sample=request.sample + (self._draw << 20))
        try:
            reply = await self._model.complete(request, on_text)
        except JumarError as error:
            self.failure = self.failure if isinstance(error, RequestRefused) else error
            raise
        self.calls += 1
        self.tokens += reply.prompt_tokens + reply.reply_tokens
        self.was_truncated = reply.truncated
        return reply

    async def __call__(self, prompt: str | Sequence[Message], system: str = "", **settings: Any) -> str:
        return (await self.complete(chat(prompt, system, **settings))).text


def takes_model(function: Callable[..., Any]) -> bool:
    return "model" in inspect.signature(function).parameters


async def call_user(function: Callable[..., Any], *arguments: Any, model: AgentModel | None = None) -> Any:
    """Call a sync or async function. A server's passing failure is retried; its own error is raised as `Crashed`."""
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    given = {"model": model if is_async else BlockingModel(model)} if model and takes_model(function) else {}
    for wait in (*RETRY_WAITS, None):
        try:
            if is_async:
                return await function(*arguments, **given)
            result = await asyncio.to_thread(function, *arguments, **given)
            return await result if inspect.isawaitable(result) else result
        except (Exception, SystemExit) as error:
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
    raise Outage(f"Your code could not reach its server: {said}")


def _status(error: BaseException) -> Any:
    return getattr(error, "status_code", None) or getattr(error, "status", None) or getattr(error, "code", None)


def _is_outage(error: BaseException) -> bool:
    """Each client library has errors of its own, but they name them alike."""
    is_named = any(OUTAGE_NAMES.search(kind.__name__) for kind in type(error).__mro__)
    is_busy = isinstance(error, Exception) and _status(error) in (408, 429, 500, 502, 503, 504, 529)
    reason = error.__cause__ or getattr(error, "reason", None)
    return isinstance(error, OUTAGES) or is_named or is_busy or (isinstance(reason, Exception) and _is_outage(reason))


def _describe(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "/" not in frame.filename]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"[:500]


def as_text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(text).encode(errors="replace").decode()


def clipped(text: str, limit: int) -> str:
    """The beginning and the end, which is where a question and an answer are."""
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-(limit // 2) :]}"


def read_score(result: Any, source: str, highest: float = 1.0) -> tuple[float, str]:
    """A score, `(score, diagnostic)`, or a mapping with those keys."""
    if isinstance(result, Mapping):
        result = result.get("score"), result.get("diagnostic", result.get("feedback"))
    score, diagnostic = result if isinstance(result, tuple | list) and len(result) == 2 else (result, None)
    number = float(score) if hasattr(score, "__float__") else math.nan
    if not (math.isfinite(number) if highest == math.inf else 0 <= number <= highest):
        raise InputError(f"{source} gave the score {score!r:.60}. It must be a number from 0 to 1.")
    return number, clipped(as_text(diagnostic), KEPT_CHARACTERS)


@dataclass(frozen=True)
class Grader:
    scorer: str | Code
    labels: tuple[str, ...] = ()

    async def grade(self, example: Example, text: str) -> Grade:
        if isinstance(self.scorer, str):
            return scorers.grade(self.scorer, example, text, self.labels)
        try:
            result = await call_user(self.scorer.function(), show(example, with_answer=True), text)
        except Crashed as error:  # the scorer's fault is not the agent's
            raise JumarError(f"The scorer failed on example {example.id}: {error}") from None
        score, diagnostic = read_score(result, f"On example {example.id} the scorer")
        return Grade.of(score, clipped(text, 200), diagnostic)


@dataclass(frozen=True)
class Solo:
    """One worker and no decomposition. With no `agent`, it is one call to the worker's model."""

    grader: Grader
    instruction: str = ""
    turns: bool = False
    agent: Code | None = None

    async def attempt(self, models: Models, notes: Notes, example: Example, draw: int) -> Attempt:
        model = AgentModel(models, "worker", draw)
        try:
            output, trace = await self._answer(model, notes, example)
        except (Crashed, RequestRefused) as error:
            return Attempt(Grade(0.0, "crashed", diagnostic=str(error)), calls=model.calls, tokens=model.tokens)
        if model.was_truncated and not self.agent:
            grade = scorers.TRUNCATED
        else:
            grade = await self.grader.grade(example, output)
        grade = replace(grade, answer=clipped(grade.answer, 200))
        return Attempt(
            grade, clipped(output, KEPT_CHARACTERS), clipped(trace, KEPT_CHARACTERS), model.calls, model.tokens
        )

    async def _answer(self, model: AgentModel, notes: Notes, example: Example) -> tuple[str, str]:
        if self.agent is None:
            messages = conversation(notes, example.prompt, self.instruction, self.turns)
            return (await model.complete(Request(messages, choices=self.grader.labels, item=example.id))).text, ""
        result = await call_user(self.agent.function(), show(example), MemoryText.of(notes), model=model)
        if isinstance(result, Mapping) and "answer" in result:
            result = result["answer"], result.get("trace")
        answer, trace = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        return as_text(answer), as_text(trace)
