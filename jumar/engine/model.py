"""The one protocol behind every model: a server, the embedded one, recorded answers or a script."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from jumar.engine.errors import JumarError
from jumar.engine.probes import Outage

Message = Mapping[str, Any]
"""A chat message in OpenAI's form: `role`, `content`, and for tools `tool_calls` or `tool_call_id`."""
OnText = Callable[[str], None]


class ModelOutage(Outage):
    """A model could not be reached, after retries. It says nothing about the request."""


class RequestRefused(JumarError):
    """This request will never be answered, for example because it is longer than the model's context."""


@dataclass(frozen=True)
class Request:
    """Sampling settings left at None take the role's, and then the model's own."""

    messages: Sequence[Message]
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    stop: Sequence[str] = ()
    tools: Sequence[Mapping[str, Any]] = ()
    """Function definitions in OpenAI's form."""
    schema: Mapping[str, Any] | None = None
    """A JSON schema that the reply must follow."""
    choices: Sequence[str] = ()
    """The only sensible replies. The embedded model is held to them; a server sees only the prompt."""
    logprobs: int = 0
    """How many of the likeliest tokens to return at each position."""
    sample: int = 0
    """Which independent draw this is. Requests that are equal, this included, share one cached reply."""
    item: str | None = None
    """The question's id, by which recorded answers are found. It is not sent anywhere."""


def chat(prompt: str | Sequence[Message], system: str = "", **settings: Any) -> Request:
    """A request from one user turn, or from whole messages."""
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    return Request([{"role": "system", "content": system}, *messages] if system else messages, **settings)


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON, as the model wrote it."""


@dataclass(frozen=True)
class Token:
    text: str
    logprob: float
    likeliest: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False
    """The token limit cut it short."""
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    """A reasoning model's thoughts, which are kept out of `text`."""
    tokens: tuple[Token, ...] = ()
    """Filled when the request asks for logprobs."""
    prompt_tokens: int = 0
    reply_tokens: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.tool_calls or self.truncated)

    def message(self) -> Message:
        """This reply as the next turn of a conversation."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in self.tool_calls
        ]
        return {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})


@runtime_checkable
class Model(Protocol):
    async def identify(self) -> str | None:
        """Check that the model is there, and name its weights. With None, its replies are not shared between runs."""

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Answer. `on_text` is given each piece of the text as it is written."""


Models = Mapping[str, Model]
"""A job's models, by role."""


def split_reasoning(text: str) -> tuple[str, str]:
    """The thoughts and the answer, where a model writes both in one text. Its template may open the tag itself."""
    thoughts, closed, answer = text.partition("</think>")
    if closed:
        return thoughts.replace("<think>", "", 1).strip(), answer.lstrip()
    return (text.replace("<think>", "", 1).strip(), "") if text.lstrip().startswith("<think>") else ("", text)


async def stream(model: Model, request: Request) -> AsyncIterator[str | Reply]:
    """The pieces of a reply's text, and last the whole `Reply`."""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    call = asyncio.ensure_future(model.complete(request, pieces.put_nowait))
    call.add_done_callback(lambda _: pieces.put_nowait(None))
    try:
        while (piece := await pieces.get()) is not None:
            yield piece
        yield await call
    finally:
        call.cancel()


class BlockingModel:
    """A model for synchronous code. Make it on the event loop, and call it from any other thread."""

    def __init__(self, model: Model) -> None:
        self._model, self._loop = model, asyncio.get_running_loop()

    def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        return asyncio.run_coroutine_threadsafe(self._model.complete(request, on_text), self._loop).result()

    def __call__(self, prompt: str | Sequence[Message], system: str = "", **settings: Any) -> str:
        return self.complete(chat(prompt, system, **settings)).text
