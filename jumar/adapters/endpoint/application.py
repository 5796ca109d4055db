"""The routes: `/v1/models`, `/v1/chat/completions` and `/health`."""

import asyncio
import ipaddress
import json
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

import fastapi
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from jumar.adapters.endpoint.requests import ChatRequest, Refusal
from jumar.adapters.openai_wire import Json, reply_body
from jumar.engine.errors import JumarError
from jumar.engine.model import OnText, Reply, Request, RequestRefused

MOST_BYTES = 4 << 20
MOST_IN_FLIGHT = 2048
SECONDS_TO_SEND = 60

Responder = Callable[[Request, OnText | None], Awaitable[tuple[Reply, Json]]]
"""Gives the reply, and more fields for the response."""

log = logging.getLogger("jumar")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Endpoint:
    """`health` gives each expert's replicas' states."""

    def __init__(
        self, responders: Mapping[str, Responder], health: Callable[[], Mapping[str, Any]], key: str | None
    ) -> None:
        self._responders, self._health, self._key = responders, health, key
        self._started, self._calls = int(time.time()), set[asyncio.Future[tuple[Reply, Json]]]()
        self.answered = dict.fromkeys(responders, 0)
        self.application = fastapi.FastAPI(openapi_url=None)
        self.application.get("/health")(self._report_health)
        self.application.get("/v1/models")(self._list)
        self.application.get("/v1/models/{name:path}")(self._retrieve)
        self.application.post("/v1/chat/completions")(self._complete)
        for kind in (Refusal, HTTPException):
            self.application.add_exception_handler(kind, _send_error)

    def _admit(self, call: fastapi.Request) -> None:
        """With no key, a web page in the user's browser could reach loopback under a name of its own."""
        given = call.headers.get("authorization", "").partition(" ")[2]
        if self._key is None and not is_loopback(call.url.hostname or ""):
            raise Refusal(403, "Without a key, this endpoint answers only as localhost. Start it with a key.")
        if self._key is not None and not secrets.compare_digest(given.encode(), self._key.encode()):
            raise Refusal(401, "The API key is missing or wrong.", "invalid_api_key")

    async def _report_health(self, call: fastapi.Request) -> Response:
        """A load balancer needs no key, and is told no names."""
        experts = self._health()
        serving = [bool({"up", "suspect", "served"} & set(states)) for states in experts.values()]
        body: Json = {"status": "ok" if all(serving) else "degraded" if any(serving) else "down"}
        try:
            self._admit(call)
            body["experts"] = experts
        except Refusal:
            pass
        return JSONResponse(body, 200 if any(serving) else 503)

    async def _list(self, call: fastapi.Request) -> Response:
        self._admit(call)
        return JSONResponse({"object": "list", "data": list(map(self._entry, self._responders))})

    async def _retrieve(self, call: fastapi.Request, name: str) -> Response:
        self._admit(call)
        return JSONResponse(self._entry(name))

    def _entry(self, name: str) -> Json:
        if name not in self._responders:
            message = f"The model {name!r:.200} does not exist. There are: {', '.join(self._responders)}."
            raise Refusal(404, message, "model_not_found", "model")
        return {"id": name, "object": "model", "created": self._started, "owned_by": "jumar"}

    async def _complete(self, call: fastapi.Request) -> Response:
        self._admit(call)
        asked = ChatRequest.read(await _read_body(call))
        self._entry(asked.model)
        if len(self._calls) >= MOST_IN_FLIGHT:
            raise Refusal(429, f"{MOST_IN_FLIGHT} requests are already in flight.", "rate_limit_exceeded")
        head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": asked.model}
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        work = asyncio.ensure_future(self._respond(asked, pieces.put_nowait if asked.stream else None))
        hang_up = asyncio.ensure_future(call.receive())  # after the body, only a disconnection can come
        self._calls.add(work)
        hang_up.add_done_callback(lambda _: work.cancel())
        for done in (self._calls.discard, lambda _: hang_up.cancel(), lambda _: pieces.put_nowait(None)):
            work.add_done_callback(done)
        # The status waits for the first text, so that a stream that cannot start fails as any request does.
        first = await pieces.get()
        if first is None and work.cancelled():
            raise Refusal(499, "The client went away.")
        if first is None and (error := work.exception()):
            raise error
        if asked.stream:
            return StreamingResponse(_events(asked, head, first, pieces, work), media_type="text/event-stream")
        reply, more = work.result()
        return JSONResponse(reply_body(reply, asked.model) | head | more)

    async def _respond(self, asked: ChatRequest, on_text: OnText | None) -> tuple[Reply, Json]:
        try:
            result = await self._responders[asked.model](asked.request(), on_text)
        except RequestRefused as error:
            raise Refusal(400, str(error)) from None
        except JumarError as error:
            log.warning("%s", error)
            raise Refusal(503, str(error), "model_unavailable") from None
        except Exception:
            log.exception("A request to %s failed.", asked.model)
            raise Refusal(500, "The request failed. The server's log says why.") from None
        self.answered[asked.model] += 1
        return result


async def _read_body(call: fastapi.Request) -> bytearray:
    if call.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "Send the body as Content-Type: application/json.")
    too_large = Refusal(413, f"The body is larger than {MOST_BYTES >> 20} MiB.", "request_too_large")
    if int(call.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(SECONDS_TO_SEND):
            async for chunk in call.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, "The body did not arrive.") from None
    return body


async def _events(
    asked: ChatRequest,
    head: Json,
    piece: str | None,
    pieces: asyncio.Queue[str | None],
    work: asyncio.Future[tuple[Reply, Json]],
) -> AsyncIterator[str]:
    def event(choices: list[Json], **more: Any) -> str:
        return f"data: {json.dumps(head | {'object': 'chat.completion.chunk', 'choices': choices} | more)}\n\n"

    def delta(**fields: Any) -> list[Json]:
        return [{"index": 0, "delta": fields, "finish_reason": None}]

    try:
        yield event(delta(role="assistant", content=""))
        has_streamed = piece is not None
        while piece is not None:
            yield event(delta(content=piece))
            piece = await pieces.get()
        reply, more = await work
        whole = reply_body(reply, asked.model)
        choice = whole["choices"][0]
        rest = {name: value for name, value in choice.pop("message").items() if name != "role"}
        if has_streamed:
            del rest["content"]
        if "tool_calls" in rest:
            rest["tool_calls"] = [tool | {"index": index} for index, tool in enumerate(rest["tool_calls"])]
        yield event([choice | {"delta": rest}], **more)
        if asked.stream_options and asked.stream_options.include_usage:
            yield event([], usage=whole["usage"])
        yield "data: [DONE]\n\n"
    except Refusal as refusal:
        yield f"data: {json.dumps(refusal.body)}\n\n"
    finally:
        work.cancel()


async def _send_error(_: fastapi.Request, error: Any) -> Response:
    refusal = error if isinstance(error, Refusal) else Refusal(error.status_code, error.detail)
    return JSONResponse(refusal.body, refusal.status)
