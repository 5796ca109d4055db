import asyncio
import socket
import time

import pytest

from jumar.adapters import openai_server
from jumar.adapters.openai_server import ServerModel
from jumar.adapters.stand_in import StandInServer, error_response
from jumar.engine.concurrent import gather
from jumar.engine.errors import InputError
from jumar.engine.model import BlockingModel, ModelOutage, Reply, RequestRefused, Token, ToolCall, chat, stream
from jumar.engine.roles import Role


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(openai_server, "FIRST_PAUSE", 0.005)


def echo(request):
    return request.messages[-1]["content"]


def using(url, work, **settings):
    async def main():
        model = ServerModel(Role(**{"model": "stand-in", "base_url": url} | settings))
        try:
            await model.identify()
            return await work(model)
        finally:
            await model.close()

    return asyncio.run(main())


def ask(url, request=None, **settings):
    return using(url, lambda model: model.complete(request or chat("hello")), **settings)


RICH = Reply(
    "It is sunny in Zürich.",
    tool_calls=(ToolCall("call_1", "weather", '{"city": "Zürich"}'),),
    reasoning="Look it up.",
    tokens=(Token("It", -0.5, {"It": -0.5, "The": -1.5}),),
    prompt_tokens=11,
    reply_tokens=7,
)


def test_every_part_of_a_request_and_reply_travels():
    tool = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
    request = chat(
        "hi", temperature=0.0, max_tokens=9, stop=["\n"], tools=[tool], schema={"type": "object"}, logprobs=2
    )
    with StandInServer(lambda _: RICH) as server:
        assert ask(server.url, request, extra={"reasoning_effort": "low", "top_k": "5"}) == RICH
    assert server.requests == [
        {
            "model": "stand-in",
            "messages": [{"role": "user", "content": "hi"}],
            "temperature": 0.0,
            "max_tokens": 9,
            "stop": ["\n"],
            "tools": [tool],
            "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": {"type": "object"}}},
            "logprobs": True,
            "top_logprobs": 2,
            "reasoning_effort": "low",
            "top_k": 5,
        }
    ]


def test_a_stream_gives_pieces_and_then_the_same_reply():
    async def collect(model):
        return [piece async for piece in stream(model, chat("hi"))]

    with StandInServer(lambda _: RICH) as server:
        *pieces, reply = using(server.url, collect)
    assert len(pieces) > 1
    assert ("".join(pieces), reply) == (RICH.text, RICH)


def test_blocking_code_calls_from_a_thread():
    with StandInServer(echo) as server:
        assert using(server.url, lambda model: asyncio.to_thread(BlockingModel(model), "ping")) == "ping"


def test_thoughts_are_kept_out_of_the_text_and_truncation_is_seen():
    with StandInServer(lambda _: "<think>Is it 3? No.</think>\n4") as server:
        reply = ask(server.url)
    assert (reply.text, reply.reasoning, reply.truncated) == ("4", "Is it 3? No.", False)
    with StandInServer(lambda _: Reply("<think>Is it 3", truncated=True)) as server:
        reply = ask(server.url)
    assert (reply.text, reply.truncated, len(server.requests)) == ("", True, 1)


def test_requests_in_flight_are_bounded():
    with StandInServer(echo, latency=0.05) as server:
        replies = using(
            server.url, lambda model: gather(model.complete(chat(str(n))) for n in range(20)), concurrency=5
        )
    assert [reply.text for reply in replies] == [str(n) for n in range(20)]
    assert server.most_in_flight == 5


@pytest.mark.parametrize("fault", [429, 500, 503, "hang", "empty", "garbled", "drop"])
def test_passing_faults_are_survived(fault):
    with StandInServer(echo, fault=lambda number: fault if number < 2 else None) as server:
        assert ask(server.url, timeout=0.5).text == "hello"
    assert len(server.requests) >= 3


def test_retry_after_is_honoured():
    times = []

    def fault(number):
        times.append(time.monotonic())
        return None if number else error_response(429, "slow down", retry_after="0.4")

    with StandInServer(fault=fault) as server:
        ask(server.url)
    assert times[1] - times[0] >= 0.4


def test_a_lasting_fault_is_an_outage_and_a_bad_request_is_not_retried():
    with StandInServer(fault=lambda _: 500) as server, pytest.raises(ModelOutage, match="tried 3x: HTTP 500"):
        ask(server.url, retries=2)
    with StandInServer(fault=lambda _: 400) as server, pytest.raises(RequestRefused):
        ask(server.url)
    assert len(server.requests) == 1


def test_settings_that_a_reasoning_model_refuses_are_adapted():
    refusals = [
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "Unsupported value: 'temperature' does not support 0 with this model.",
    ]
    with StandInServer(fault=lambda n: error_response(400, refusals[n]) if n < 2 else None) as server:
        assert ask(server.url, chat("hi", temperature=0.0, max_tokens=5)).text == "ok"
    assert server.requests[-1].keys() == {"model", "messages", "max_completion_tokens"}


def test_a_wrong_key_is_named_and_never_shown(monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-wrong-secret")
    with StandInServer(key="sk-right") as server:
        with pytest.raises(InputError, match="refused the key in MY_KEY") as refusal:
            ask(server.url, key_variable="MY_KEY")
        assert "sk-wrong-secret" not in str(refusal.value)
        with pytest.raises(InputError, match=r"needs a key\. Set UNSET_KEY"):
            ask(server.url, key_variable="UNSET_KEY")


def test_a_wrong_name_or_url_says_which():
    with StandInServer() as server:
        with pytest.raises(InputError, match=r"has no model 'typo'.*It serves: stand-in"):
            ask(server.url, model="typo")
        with pytest.raises(InputError, match="Check the URL: most end in /v1"):
            ask(server.url.removesuffix("/v1"))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach the server"):
            ask(f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
