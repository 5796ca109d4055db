"""An OpenAI-compatible server on loopback that serves a script, with chosen latency and faults.

For tests and benchmarks. `python -m jumar.adapters.stand_in SECONDS` runs one in a process of its own.
"""

import asyncio
import json
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, Self

from aiohttp import web

from jumar.adapters.openai_wire import read_request, reply_body
from jumar.adapters.scripted import Script, ScriptedModel

Fault = int | str | web.Response | None
"""An HTTP status, "hang", "empty", "garbled", "drop", a whole response, or None for a proper reply."""


class StandInServer:
    """A context manager. `fault` is given each request's number, from 0."""

    def __init__(
        self,
        script: Script = lambda _: "ok",
        *,
        latency: float = 0.0,
        fault: Callable[[int], Fault] = lambda _: None,
        key: str | None = None,
        models: Sequence[str] = ("stand-in",),
    ) -> None:
        self._model, self._latency, self._key, self._models = ScriptedModel(script), latency, key, models
        self.fault = fault
        self.requests: list[dict[str, Any]] = []
        self.in_flight = self.most_in_flight = 0
        self.url = ""

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self) -> None:
        application = web.Application(client_max_size=64 << 20)
        application.add_routes([web.get("/v1/models", self._list), web.post("/v1/chat/completions", self._complete)])
        self._runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def _refuse_key(self, call: web.Request) -> web.Response | None:
        given = call.headers.get("Authorization", "").removeprefix("Bearer ")
        return None if self._key in (None, given) else error_response(401, f"Incorrect API key: {given}")

    async def _list(self, call: web.Request) -> web.Response:
        refusal = self._refuse_key(call)
        return web.json_response({"data": [{"id": name} for name in self._models]}) if refusal is None else refusal

    async def _complete(self, call: web.Request) -> web.Response:
        if (refusal := self._refuse_key(call)) is not None:
            return refusal
        body = await call.json()
        if body["model"] not in self._models:
            return error_response(404, f"The model `{body['model']}` does not exist.")
        fault = self.fault(len(self.requests))
        self.requests.append(body)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(3600 if fault == "hang" else self._latency)
            reply = reply_body(await self._model.complete(read_request(body)), body["model"])
        finally:
            self.in_flight -= 1
        if isinstance(fault, int):
            return error_response(fault, "a fault that was asked for")
        if isinstance(fault, web.Response):
            return fault
        if fault == "drop" and call.transport:
            call.transport.abort()
        if fault == "empty":
            reply["choices"][0]["message"]["content"] = ""
        if fault == "garbled":
            return web.Response(text="<html>")
        return _as_stream(reply) if body.get("stream") else web.json_response(reply)


def error_response(status: int, message: str, **headers: str) -> web.Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return web.json_response({"error": {"message": message}}, status=status, headers=named)


def _as_stream(reply: dict[str, Any]) -> web.Response:
    choice = reply["choices"][0]
    message = choice.pop("message")
    text = message.pop("content")
    chunks: list[Any] = [
        {"choices": [{"index": 0, "delta": {"content": text[at : at + 4]}}]} for at in range(0, len(text), 4)
    ]
    message["tool_calls"] = [call | {"index": index} for index, call in enumerate(message.get("tool_calls", ()))]
    chunks += [{"choices": [choice | {"delta": message}]}, {"choices": [], "usage": reply["usage"]}]
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return web.Response(text=events, content_type="text/event-stream")


if __name__ == "__main__":
    with StandInServer(latency=float(sys.argv[1])) as server:
        print(server.url, flush=True)
        sys.stdin.read()  # so that it ends with the process that started it
