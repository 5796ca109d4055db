"""Models that compute nothing: a script for tests, and answers that a real model gave earlier."""

import inspect
import itertools
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace

from jumar.engine.model import OnText, Reply, Request, RequestRefused

Script = Callable[[Request], str | Reply | Awaitable[str | Reply]]


class ScriptedModel:
    """Answers with a function of the request, sync or async, or with the given replies in turn, over and over."""

    def __init__(self, script: Script | Iterable[str | Reply], identity: str | None = None) -> None:
        if not callable(script):
            replies = itertools.cycle([script] if isinstance(script, str) else script)
        self._script: Script = script if callable(script) else lambda _: next(replies)
        self._identity = identity
        self.calls = 0

    async def identify(self) -> str | None:
        return self._identity

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        self.calls += 1
        answer = self._script(request)
        answer = await answer if inspect.isawaitable(answer) else answer
        reply = Reply(answer) if isinstance(answer, str) else answer
        if not reply.prompt_tokens:  # a word stands for a token
            words = sum(len(str(message.get("content") or "").split()) for message in request.messages)
            reply = replace(reply, prompt_tokens=words, reply_tokens=len(reply.text.split()))
        if on_text and reply.text:
            on_text(reply.text)
        return reply


class RecordedModel:
    """Answers by `Request.item`, whatever the prompt. None stands for a reply that held no answer."""

    def __init__(self, name: str, answers: Mapping[str, str | None]) -> None:
        self.name, self.answers = name, answers

    async def identify(self) -> None:
        return None

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        if request.item is None or request.item not in self.answers:
            raise RequestRefused(f"{self.name} has no recorded answer to the question {request.item!r}.")
        text = self.answers[request.item] or ""
        if on_text and text:
            on_text(text)
        return Reply(text)
