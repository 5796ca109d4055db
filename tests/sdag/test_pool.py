import asyncio
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar import InputError
from jumar.adapters.model_facts import inspect_model
from jumar.engine import waves as waves_module
from jumar.engine.model import ModelOutage, Reply, chat
from jumar.engine.placement import Hardware, ModelFacts, plan
from jumar.engine.pool import Expert
from jumar.engine.replicas import Replicas
from jumar.engine.waves import Waves
from jumar.store.pools import read_pool
from tests.sdag import world


@pytest.mark.parametrize(("name", "cards"), [("paper-a100-40", 8), ("paper-a100-80", 4)])
def test_the_papers_pool_takes_the_cards_that_its_file_says(name, cards):
    pool = read_pool(name)
    (wave,) = plan(pool.experts, {}, Hardware(cards, pool.memory_gb), waves=False)
    assert len(wave) == 14
    with pytest.raises(InputError, match=f"= 294.4 GiB.* takes {cards} cards.* in 2 turns"):
        plan(pool.experts, {}, Hardware(cards - 1, pool.memory_gb), waves=False)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.floats(0.1, 30), st.integers(1, 2), st.integers(1, 2)), min_size=1, max_size=10))
def test_every_replica_gets_enough_and_no_card_is_overfilled(sizes):
    experts = [Expert(model=f"m{n}", replicas=r, tensor_parallel=t) for n, (_, r, t) in enumerate(sizes)]
    facts = {f"m{n}": ModelFacts("", size, 4096, 0.5) for n, (size, _, _) in enumerate(sizes)}
    waves = plan(experts, facts, Hardware(4, 40), waves=True)
    assert Counter(seat.expert for wave in waves for seat in wave) == {each.name: each.replicas for each in experts}
    for wave in waves:
        assert all(sum(seat.share for seat in wave if card in seat.cards) <= 0.92 + 1e-6 for card in range(4))
        assert all(40 * seat.share * len(seat.cards) > facts[seat.expert].weights_gb + 0.5 for seat in wave)


def test_a_model_larger_than_a_card_is_refused_with_the_arithmetic():
    with pytest.raises(InputError, match=r"needs 63.5 GiB of a card: \(60.0 of weights \+ 2.0 .*tensor_parallel"):
        plan([Expert(model="big")], {"big": ModelFacts("", 60, 4096, 2)}, Hardware(8, 40), waves=True)


def test_a_models_memory_is_worked_out_from_its_small_files(tmp_path):
    llama_8b = {"hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8, "num_hidden_layers": 32}
    facts = inspect_model(Expert(model=world.write_model(tmp_path, 15, **llama_8b), name="m"))
    assert (facts.weights_gb, facts.context, facts.cache_gb) == (15, 4096, 0.5)  # 128 KiB a token


def test_all_faults_of_a_pool_are_told_before_anything_loads(cli, tmp_path):
    world.write_model(tmp_path / "base", template=None)
    world.write_model(tmp_path / "short")
    world.write_model(tmp_path / "odd")
    (tmp_path / "pool.yaml").write_text("- base\n- {model: short, context: 9000}\n- {model: odd, tensor-parallel: 3}")
    outcome = cli("experts", "serve", "pool.yaml", "--port", 0)
    assert outcome.status == 2
    assert all(part in outcome.stderr for part in ("3 of the pool", "no chat template", "at most 4,096", "4 attention"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold `experts:`"),
        ("experts: []", "at least 1"),
        ("experts: [a/x, b/x]", "'x' is taken"),
        ("experts: [sdag]", "'sdag' is taken"),
        ("experts: [{model: x, replica: 2}]", "Unknown setting"),
        ("experts: [{name: a b, model: x}]", "with no space"),
        ("experts: [{name: x}]", "needs a `model`"),
        ("experts: [{model: x, run: served}]", "base_url"),
        ("experts: [{model: x, vllm_args: [--ho=0.0.0.0]}]", "off the network"),
        ("experts: [{model: x, run: embedded, tensor_parallel: 2}]", "means nothing"),
        ("format: 2\nexperts: [x]", "newer Jumar"),
        ("experts: [", "not valid YAML"),
    ],
)
def test_a_wrong_pool_file_gets_one_message(tmp_path, text, message):
    (tmp_path / "pool.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_pool(tmp_path / "pool.yaml")


class Host:
    def __init__(self, name, events):
        self.name, self.events, self.is_up, self.calls = name, events, False, 0

    async def start(self):
        self.is_up = True
        self.events.append(f"+{self.name}")

    async def stop(self):
        self.events += [f"-{self.name}"] * self.is_up
        self.is_up = False

    async def is_healthy(self):
        return self.is_up

    async def complete(self, request, on_text=None):
        self.calls += 1
        for piece in ("one ", "two"):
            await asyncio.sleep(0)
            if not self.is_up:
                raise ModelOutage("gone")
            on_text and on_text(piece)
        return Reply("one two")


def test_replicas_share_the_load_and_a_stream_survives_a_restart():
    async def scenario():
        hosts, pieces = [Host(name, []) for name in "ab"], []
        replicas = Replicas("x", "", hosts)
        await replicas.start()
        await asyncio.gather(*(replicas.complete(chat("?")) for _ in range(10)))
        assert [host.calls for host in hosts] == [5, 5]

        def kill_both_once(piece):
            pieces.append(piece)
            for host in hosts * (len(pieces) == 1):
                host.is_up = False

        assert (await replicas.complete(chat("?"), kill_both_once)).text == "".join(pieces) == "one two"
        assert replicas.starts > 2
        await replicas.stop()

    asyncio.run(scenario())


def test_in_waves_a_model_loads_once_a_stage_and_never_beside_another(monkeypatch):
    monkeypatch.setattr(waves_module, "SECONDS_TO_SETTLE", 0.01)
    events = []

    async def scenario():
        waves = Waves([{name: Replicas(name, "", [Host(name, events)])} for name in "ab"])
        rotation = asyncio.create_task(waves.rotate())

        async def question(stages):
            return [await waves.models[name].complete(chat("?")) for name in stages]

        await asyncio.gather(*map(question, ["ab", "ba", "bb", "aa"] * 20))
        rotation.cancel()

    asyncio.run(scenario())
    assert events == ["+a", "-a", "+b", "-b", "+a"]
