"""The endpoint, through the official client."""

import asyncio
import http.client
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import openai
import pytest

import jumar
from jumar.adapters.endpoint import listener
from jumar.adapters.scripted import ScriptedModel
from jumar.engine.model import ModelOutage, Reply, RequestRefused, ToolCall
from tests.sdag import world

HOMES = {subject: name for name, subject in world.EXPERTS.items()}
began, abandoned = threading.Event(), threading.Event()


async def odd(request):
    """Does what the message says."""
    match request.messages[-1]["content"]:
        case "refuse":
            raise RequestRefused("longer than the context")
        case "fail":
            raise ModelOutage("it is down")
        case "hang":
            began.set()
            try:
                await asyncio.sleep(600)
            finally:
                abandoned.set()
        case "tool":
            return Reply("", tool_calls=(ToolCall("1", request.tools[0]["function"]["name"], "{}"),))
    return f"{request.temperature} {request.max_tokens}"


@contextmanager
def serving(**settings):
    """Yields a client. The server is then stopped as Ctrl-C would stop it."""
    started = queue.Queue()

    class Watched(listener._Server):
        async def startup(self, sockets):
            await super().startup(sockets)
            started.put((self, sockets[0].getsockname()[1]))

    with patch.object(listener, "_Server", Watched), ThreadPoolExecutor(1) as thread:
        done = thread.submit(jumar.experts_serve, port=0, **settings)
        done.add_done_callback(lambda _: started.put(None))
        server, port = started.get() or done.result()
        try:
            with openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="secret", max_retries=0) as client:
                yield client
        finally:
            server.handle_exit(2, None)
        assert sum(done.result().answered.values()) > 0


@pytest.fixture(scope="module")
def client(profile):
    experts = {name: ScriptedModel(world.script(name)) for name in world.EXPERTS}
    experts["odd"] = {"model": ScriptedModel(odd), "routed": False, "temperature": 0.3, "reply_tokens": 50}
    with serving(pool={"experts": experts}, profile=profile.out) as client:
        ask(client, "odd", "ready?")
        yield client


def ask(client, model, text, **more):
    return client.chat.completions.create(model=model, messages=[{"role": "user", "content": text}], **more)


def raw(client, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=60)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path, body, {"Content-Type": "application/json"} | named)
    return connection


def test_the_models_are_the_methods_and_the_experts(client):
    assert [model.id for model in client.models.list()] == ["sdag", "cascade", *world.EXPERTS, "odd"]
    assert client.models.retrieve("sdag").id == "sdag"
    assert b'"status":"ok"' in raw(client, "GET", "/health").getresponse().read()


@pytest.mark.parametrize("model", ["sdag", "cascade"])
def test_a_method_answers_with_the_right_expert_and_streams_the_same(client, model):
    main = HOMES[next(iter(world.weights_of(1001)))]
    whole = ask(client, model, world.prompt(1001))
    assert whole.choices[0].message.content == world.reply(main, world.prompt(1001))
    assert whole.usage.completion_tokens == sum(step["reply_tokens"] for step in whole.jumar["steps"])
    assert model == "cascade" or len(whole.jumar["graph"]["edges"]) == 1
    *chunks, last = ask(client, model, world.prompt(1001), stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.choices[0].message.content
    assert chunks[-1].choices[0].finish_reason == "stop" and last.usage == whole.usage


def test_questions_asked_together_each_get_their_own_route(client):
    with ThreadPoolExecutor(16) as threads:
        replies = list(threads.map(lambda n: ask(client, "sdag", world.prompt(n)), range(1000, 1064, 2)))
    assert [reply.jumar["graph"]["nodes"][0]["subject"] for reply in replies] == [
        next(iter(world.weights_of(n))) for n in range(1000, 1064, 2)
    ]


def test_a_named_expert_takes_the_requests_settings_and_tools(client):
    assert ask(client, "odd", "?").choices[0].message.content == "0.3 50"
    assert ask(client, "odd", "?", temperature=0, max_completion_tokens=7).choices[0].message.content == "0.0 7"
    tools = [{"type": "function", "function": {"name": "look"}}]
    assert ask(client, "odd", "tool", tools=tools).choices[0].message.tool_calls[0].function.name == "look"
    with pytest.raises(openai.BadRequestError, match="calls no tools"):
        ask(client, "sdag", "tool", tools=tools)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("model", "text", "more", "error", "message"),
    [
        ("gpt", "?", {}, openai.NotFoundError, "does not exist"),
        ("sdag", "?", {"temperature": 9}, openai.BadRequestError, "temperature"),
        ("sdag", "?", {"n": 2}, openai.BadRequestError, "n: "),
        ("sdag", " ", {}, openai.BadRequestError, "with text"),
        ("odd", "refuse", {}, openai.BadRequestError, "longer than the context"),
        ("odd", "fail", {}, openai.InternalServerError, "it is down"),
    ],
)
def test_errors_reach_the_client_as_its_own(client, stream, model, text, more, error, message):
    with pytest.raises(error, match=message):
        ask(client, model, text, stream=stream, **more)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", {}, 400),
        (b"[]", {}, 400),
        (b"\xff\xfe", {}, 400),
        (b"[" * 100_000, {}, 400),
        (b'{"model": "sdag", "messages": []}', {}, 400),
        (b'{"model": "sdag", "messages": [{"role": "user", "content": [{"type": "image_url"}]}]}', {}, 400),
        (b"{}", {"Content_Type": "text/plain"}, 415),
        (None, {"Content_Length": str(10**9)}, 413),  # refused though no body is ever sent
        (b"{}", {"Host": "elsewhere.test"}, 403),
    ],
    ids=range(9),
)
def test_a_malformed_or_oversized_request_is_refused(client, body, headers, status):
    response = raw(client, "POST", "/v1/chat/completions", body, **headers).getresponse()
    assert response.status == status and b'"error":{"message"' in response.read()


def test_work_ends_when_its_client_goes_away(client):
    body = b'{"model": "odd", "messages": [{"role": "user", "content": "hang"}]}'
    connection = raw(client, "POST", "/v1/chat/completions", body)
    assert began.wait(60)
    connection.close()
    assert abandoned.wait(60)


def test_a_busy_port_is_refused(client, pool):
    with pytest.raises(jumar.InputError, match="Cannot listen"):
        jumar.experts_serve(pool, port=client.base_url.port)


def test_with_a_key_every_route_needs_it_and_no_file_holds_it(pool, monkeypatch, tmp_path):
    monkeypatch.setenv("JUMAR_API_KEY", "secret")
    with serving(pool=pool, out=tmp_path) as client:
        assert ask(client, "lawyer", "?").choices[0].message.content == "I am the lawyer."
        stranger = client.with_options(api_key="guess")
        for call in (
            stranger.models.list,
            lambda: stranger.models.retrieve("lawyer"),
            lambda: ask(stranger, "lawyer", "?"),
        ):
            with pytest.raises(openai.AuthenticationError):
                call()
        assert raw(client, "GET", "/health").getresponse().read() == b'{"status":"ok"}'
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.iterdir())
