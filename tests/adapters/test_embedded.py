import asyncio
import json
import random

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, MistralConfig

from jumar.adapters.embedded.model import EmbeddedModel
from jumar.engine.concurrent import gather
from jumar.engine.errors import InputError
from jumar.engine.model import RequestRefused, chat, stream

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = ["the", "cat", "sat", "on", "mat", "and", "ran", "off"]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMALL)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, tokenizer):
    """Random weights, large enough for every token to matter, with shared heads and a sliding window."""
    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = MistralConfig(
        vocab_size=len(tokenizer), **sizes, num_hidden_layers=2, sliding_window=48, initializer_range=0.3
    )
    network = AutoModelForCausalLM.from_config(config).eval()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder), network


@pytest.fixture(scope="module")
def model(tiny):
    return EmbeddedModel(tiny[0], dtype=torch.float32, capacity=256)


def ask(model, *requests):
    return asyncio.run(gather(map(model.complete, requests)))


def test_a_crowded_batch_writes_what_transformers_does_for_each_alone(tiny, model, tokenizer):
    """The prompts share beginnings, repeat, and together are many times the store, so slots are reused."""
    chance = random.Random(0)
    systems = [" ".join(chance.choices(WORDS, k=length)) for length in (3, 40, 70)]
    requests = [
        chat(" ".join(chance.choices(WORDS, k=chance.randint(1, 30))), chance.choice(systems), max_tokens=n % 5 + 1)
        for n in range(24)
    ]
    requests += requests[:4]
    for request, reply in zip(requests, ask(model, *requests), strict=True):
        prompt = tokenizer.apply_chat_template(request.messages, add_generation_prompt=True, return_tensors="pt")
        tokens = tiny[1].generate(**prompt, max_new_tokens=request.max_tokens, do_sample=False)[0]
        assert reply.text == tokenizer.decode(tokens[reply.prompt_tokens :])
        assert reply.truncated and reply.prompt_tokens + reply.reply_tokens == len(tokens)


def test_logprobs_are_the_networks_own(tiny, model, tokenizer):
    request = chat("the cat", max_tokens=1, logprobs=3)
    (token,) = ask(model, request)[0].tokens
    prompt = tokenizer.apply_chat_template(request.messages, add_generation_prompt=True, return_tensors="pt")
    expected = tiny[1](**prompt).logits[0, -1].log_softmax(-1).topk(3).values.tolist()
    assert list(token.likeliest.values()) == pytest.approx(expected, abs=1e-4) and token.text in token.likeliest


def test_a_sample_index_repeats_and_others_differ(model):
    draws = ask(model, *(chat("the cat", temperature=1.0, max_tokens=4, sample=n) for n in (0, 1, 2, 0)))
    assert draws[0] == draws[3] and len({draw.text for draw in draws}) == 3
    narrow, greedy = ask(
        model, chat("the cat", temperature=1.0, top_p=1e-9, max_tokens=4), chat("the cat", max_tokens=4)
    )
    assert narrow == greedy


def test_choices_and_schemas_are_enforced(model):
    labels, schema = ("north", "north-east", "Zürich"), {"type": "array", "items": {"type": "boolean"}, "maxItems": 2}
    replies = ask(model, *(chat("where?", temperature=5.0, choices=labels, sample=n) for n in range(24)))
    assert {reply.text for reply in replies} == set(labels) and not any(reply.truncated for reply in replies)
    assert all(isinstance(each, bool) for each in json.loads(ask(model, chat("which?", schema=schema))[0].text))


def test_a_stream_never_shows_its_stop_string(model):
    async def pieces(request):
        return [piece async for piece in stream(model, request)]

    whole = ask(model, chat("the cat", max_tokens=8))[0].text
    stop = whole[len(whole) // 2 :][:6]
    *written, reply = asyncio.run(pieces(chat("the cat", max_tokens=8, stop=[stop])))
    assert "".join(written) == reply.text == whole[: whole.index(stop)] and not reply.truncated


def test_a_refused_or_abandoned_request_leaves_the_others_alone(model):
    async def main():
        abandoned = asyncio.ensure_future(model.complete(chat("on and on", max_tokens=150)))
        await asyncio.sleep(0.01)
        abandoned.cancel()
        both = model.complete(chat("cat " * 300)), model.complete(chat("the cat", max_tokens=3))
        return await asyncio.gather(*both, return_exceptions=True)

    refusal, reply = asyncio.run(main())
    assert isinstance(refusal, RequestRefused) and "over the context" in str(refusal)
    assert [reply] == ask(model, chat("the cat", max_tokens=3))


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no config\.json"):
        EmbeddedModel(str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="Cannot load the model"):
        EmbeddedModel(str(tmp_path))
