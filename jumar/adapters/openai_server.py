"""A model on any OpenAI-compatible server."""

import asyncio
import json
import os
import random
import time
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import openai
from openai.types.chat import ChatCompletionChunk

from jumar.adapters.openai_wire import StreamedReply, read_reply, request_body
from jumar.engine.errors import InputError
from jumar.engine.model import ModelOutage, OnText, Reply, Request, RequestRefused
from jumar.engine.roles import CONCURRENCY, Role

TIMEOUT, RETRIES = 300.0, 8
EMPTY_RETRIES = 3
CONNECT_SECONDS = 5.0
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RETRY_AFTER = 0.25, 20.0, 300.0
TRANSIENT = (openai.APIError, aiohttp.ClientError, OSError, ValueError, LookupError, TypeError, AttributeError)
"""The last four are what an empty or garbled body gives."""


class _Client(openai.AsyncOpenAI):
    def platform_headers(self) -> dict[str, str]:
        """No server needs to know this machine's system, and each header costs CPU on every call."""
        return {}


class ServerModel:
    """`role` needs a model and a base URL. With no `key_variable`, no key is sent. `socket` is a Unix socket."""

    def __init__(self, role: Role, socket: str | None = None) -> None:
        self._role, self._where = role, f"The server at {role.base_url}"
        self._key = os.environ.get(role.key_variable or "", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"The key in {role.key_variable} has characters that a header cannot carry.")
        concurrency = role.concurrency or CONCURRENCY
        limits = type(openai.DEFAULT_CONNECTION_LIMITS)(max_connections=concurrency + 1, keepalive_expiry=4)
        self._client = _Client(
            base_url=role.base_url,
            api_key=self._key or "none",
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
            http_client=_http_client(limits, socket),
        )
        self._slots = asyncio.Semaphore(concurrency)
        self._has_answered = False
        self._renamed: dict[str, str | None] = {}

    async def close(self) -> None:
        await self._client.close()

    async def identify(self) -> str:
        """The URL, the name, and what the server says of the weights. Servers need not list what they serve."""
        listed = await self._list_models()
        entry = listed.get(self._role.model) or (next(iter(listed.values())) if len(listed) == 1 else {})
        weights = {name: entry[name] for name in ("id", "root", "meta") if name in entry}
        return json.dumps([self._role.base_url, self._role.model, self._role.revision, self._role.extra, weights])

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        async with self._slots:  # held through pauses, so a struggling server gets less
            reply = await self._persist(request, on_text)
            for _ in range(EMPTY_RETRIES):
                if not reply.is_empty:
                    break
                again = await self._persist(request, on_text)
                spent = {
                    name: getattr(reply, name) + getattr(again, name) for name in ("prompt_tokens", "reply_tokens")
                }
                reply = replace(again, **spent)
            return reply

    async def _persist(self, request: Request, on_text: OnText | None) -> Reply:
        retries = RETRIES if self._role.retries is None else self._role.retries
        failures = 0
        while True:
            streamed, renamed = StreamedReply(on_text) if on_text else None, dict(self._renamed)
            try:
                async with asyncio.timeout(self._role.timeout or TIMEOUT):
                    reply = await self._send(request, streamed)
                self._has_answered = True
                return reply
            except TRANSIENT as error:
                if isinstance(error, openai.APIStatusError):
                    if self._adapt(error) != renamed:
                        continue
                    await self._raise_if_lasting(error)
                failures += 1
                if failures > retries or (streamed and streamed.text):  # text that was passed on cannot be taken back
                    raise ModelOutage(f"{self._where} failed, tried {failures}x: {self._describe(error)}") from None
                await asyncio.sleep(_pause(error, failures))

    async def _send(self, request: Request, streamed: StreamedReply | None) -> Reply:
        """`post` skips the client's typed copies of each body, which cost more CPU than the request itself."""
        body = request_body(request, self._role.model) | self._role.extra
        body = {new: value for name, value in body.items() if (new := self._renamed.get(name, name))}
        url = f"{self._role.base_url}/chat/completions"  # whole, or the client would join it anew for each call
        if streamed is None:
            return read_reply(json.loads(await self._client.post(url, body=body, cast_to=bytes)), request)
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        chunks = await self._client.post(
            url,
            body=body,
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[ChatCompletionChunk],
        )
        async with chunks:
            async for chunk in chunks:
                streamed.add(chunk.to_dict(warnings=False))
        return read_reply(streamed.whole(), request)

    def _adapt(self, error: openai.APIStatusError) -> dict[str, str | None]:
        """Reasoning models refuse settings that others need, and say which."""
        message = error.message.lower()
        if error.status_code == 400 and "max_completion_tokens" in message and "support" in message:
            self._renamed["max_tokens"] = "max_completion_tokens"
        elif error.status_code == 400 and "support" in message:
            optional = [name for name in ("temperature", "top_p") if getattr(self._role, name) is None]
            self._renamed |= {name: None for name in optional if name in message}
        return self._renamed

    async def _raise_if_lasting(self, error: openai.APIStatusError) -> None:
        status, said, name = error.status_code, self._describe(error), self._role.model
        if status == 402 or error.code == "insufficient_quota":
            raise ModelOutage(f"{self._where} says that the account has no credit left: {said}")
        if status == 401 or (status == 403 and not self._has_answered):
            raise self._wrong_key(said)
        if status in (408, 409, 429) or status >= 500:
            return
        if not self._has_answered:
            listed = await self._list_models()
            if name not in listed and (name in said or (listed and status == 404)):
                served = f" It serves: {', '.join(list(listed)[:20])}." if listed else ""
                raise InputError(f"{self._where} has no model {name!r} ({said}).{served}")
            if status in (404, 405):
                raise InputError(f"{self._where} has no chat completions ({said}). Check the URL: most end in /v1.")
        if status != 404:  # from a server that has answered, a 404 is a restart behind a proxy
            raise RequestRefused(f"{self._where} refused a request: {said}")

    async def _list_models(self) -> dict[str, Any]:
        for attempt in range(3):
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    listing = json.loads(await self._client.get("/models", cast_to=bytes))
                return {entry["id"]: entry for entry in listing["data"]}
            except openai.AuthenticationError as error:
                raise self._wrong_key(self._describe(error)) from None
            except (openai.APIConnectionError, TimeoutError) as error:
                if attempt == 2 or (attempt and isinstance(error, TimeoutError)):
                    raise InputError(
                        f"Cannot reach the server at {self._role.base_url} ({self._describe(error)}). Check the URL."
                    ) from None
            except (openai.RateLimitError, openai.InternalServerError):
                pass
            except TRANSIENT:
                break
            await asyncio.sleep(FIRST_PAUSE)
        return {}

    def _wrong_key(self, said: str) -> InputError:
        variable = self._role.key_variable
        if self._key:
            return InputError(f"{self._where} refused the key in {variable} ({said}).")
        return InputError(
            f"{self._where} needs a key. " + (f"Set {variable}." if variable else "Name its key variable.")
        )

    def _describe(self, error: BaseException) -> str:
        """Servers echo keys in their errors."""
        if isinstance(error, TimeoutError):
            return "no reply in time"
        text = str(error.__cause__ or error) or type(error).__name__
        if isinstance(error, openai.APIStatusError):
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            text = f"HTTP {error.status_code}: {said}"
        return " ".join((text.replace(self._key, "[key]") if self._key else text).split())[:300]


def _http_client(limits: Any, socket: str | None) -> Any:
    if socket is None:
        return openai.DefaultAioHttpClient(limits=limits)
    from openai._vendor.httpx_aiohttp import AiohttpTransport

    return openai.DefaultAioHttpClient(transport=AiohttpTransport(uds=socket, limits=limits), trust_env=False)


def _pause(error: BaseException, failures: int) -> float:
    backoff = min(FIRST_PAUSE * 2 ** (failures - 1), LONGEST_PAUSE) * random.uniform(0.75, 1.25)
    asked = error.response.headers.get("retry-after", "") if isinstance(error, openai.APIStatusError) else ""
    try:
        seconds = float(asked) if asked[:1].isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
    except ValueError:
        return backoff
    return max(min(seconds, LONGEST_RETRY_AFTER), backoff)
