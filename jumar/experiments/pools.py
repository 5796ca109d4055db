"""Opening a pool: check every expert, plan the cards, and give each as a model that loads on its first request."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer

from jumar.engine.concurrent import gather
from jumar.engine.errors import InputError
from jumar.engine.model import Model
from jumar.engine.placement import Hardware, ModelFacts, Wave, plan
from jumar.engine.pool import Expert, Pool
from jumar.engine.replicas import Replicas
from jumar.engine.roles import Role
from jumar.engine.waves import Waves
from jumar.experiments.job import IN_MEMORY
from jumar.store.pools import locate_pool

SERVED_RETRIES = 3
"""Fewer than a lone model gets, since another expert can step in."""

PoolChoice = Annotated[
    Any,
    AfterValidator(locate_pool),
    PlainSerializer(lambda pool: None if pool is None else str(pool) if isinstance(pool, str | Path) else IN_MEMORY),
]
"""Anything that `read_pool` takes."""


@dataclass(frozen=True)
class Layout:
    """A pool that has passed its checks, and where each replica will sit."""

    pool: Pool
    facts: dict[str, ModelFacts]
    """Of the experts that Jumar runs."""
    hardware: Hardware | None = None
    waves: list[Wave] = field(default_factory=list)
    """Empty where no actor is needed."""

    def context_of(self, name: str) -> int | None:
        return self.facts[name].context if name in self.facts else self.pool.by_name[name].context


@dataclass
class OpenPool(Mapping[str, Model]):
    """The experts by name."""

    models: dict[str, Model] = field(default_factory=dict)
    replicas: dict[str, Replicas] = field(default_factory=dict)
    """Of the experts that run in actors."""

    def __getitem__(self, name: str) -> Model:
        return self.models[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.models)


@asynccontextmanager
async def open_pool(pool: Pool, address: str | None = None, *, actors: bool = True) -> AsyncIterator[OpenPool]:
    with lay_out(pool, await check_pool(pool), address, actors=actors) as layout:
        async with run_pool(layout) as opened:
            yield opened


async def check_pool(pool: Pool, waves: bool = False) -> dict[str, ModelFacts]:
    """Every check that needs no Ray. All experts' faults come in one message, so that one edit can mend them."""
    own = [expert for expert in pool.experts if expert.run != "served"]
    if pool.gpus is not None and pool.memory_gb and all(expert.memory_share for expert in own):
        plan(own, {}, Hardware(pool.gpus, pool.memory_gb), waves)
    found = dict(zip(pool.by_name, await gather(map(_check, pool.experts)), strict=True))
    if faults := [f"{name}: {fault}" for name, fault in found.items() if isinstance(fault, InputError)]:
        raise InputError("\n".join([f"{len(faults)} of the pool's experts cannot be used.", *faults]))
    return {name: facts for name, facts in found.items() if isinstance(facts, ModelFacts)}


@contextmanager
def lay_out(
    pool: Pool, facts: dict[str, ModelFacts], address: str | None, *, actors: bool = True, waves: bool = False
) -> Iterator[Layout]:
    """Ray is connected inside, if there is an expert for it to run. Nothing is loaded yet."""
    own = pool.only(facts)
    if not (facts and actors):
        if on_vllm := [expert.name for expert in own.experts if expert.run == "vllm"]:
            raise InputError(f"{on_vllm[0]} runs on vLLM, which Ray actors start and watch. Leave out --no-actors.")
        yield Layout(pool, facts)
        return
    from jumar.cluster.session import ray_session

    with ray_session(address):
        from jumar.actors.expert import find_hardware

        hardware = find_hardware(own)
        yield Layout(pool, facts, hardware, plan(own.experts, facts, hardware, waves))


@asynccontextmanager
async def run_pool(layout: Layout) -> AsyncIterator[OpenPool]:
    """Each expert loads on its first request. On leaving, all are stopped."""
    async with AsyncExitStack() as stack:
        served = [expert for expert in layout.pool.experts if expert.run == "served"]
        opened = OpenPool({expert.name: _connect(stack, expert) for expert in served})
        if layout.waves:
            opened.replicas = _replicas(layout)
            stack.push_async_callback(lambda: gather(replicas.stop() for replicas in opened.replicas.values()))
            opened.models |= opened.replicas
        else:
            opened.models |= {name: _in_process(layout.pool.by_name[name]) for name in layout.facts}
        if len(layout.waves) > 1:
            turns = Waves([{seat.expert: opened.replicas[seat.expert] for seat in wave} for wave in layout.waves])
            stack.callback(asyncio.create_task(turns.rotate()).cancel)
            opened.models |= turns.models
        yield opened


def experts_for(roles: Mapping[str, Role], shares_cards: bool) -> dict[str, Expert]:
    """Roles that name a model for Jumar to run. Call it inside `ray_session`.

    With vLLM and GPUs, the cards are divided among the models as replicas. Beside a pool, each model gets one.
    """
    from jumar.actors.expert import cards_with_vllm

    cards = cards_with_vllm(Pool.model_fields["vllm"].default)
    distinct = {(role.model, role.revision): name for name, role in roles.items()}
    experts = {
        (model, revision): Expert(
            name=f"role:{name}",
            run="vllm" if cards else "embedded",
            model=model,
            revision=revision,
            replicas=1 if shares_cards else max(cards // len(distinct), 1),
        )
        for (model, revision), name in distinct.items()
    }
    return {name: experts[role.model, role.revision] for name, role in roles.items() if cards or shares_cards}


def _connect(stack: AsyncExitStack, expert: Expert) -> Model:
    if not isinstance(expert.model, str):
        return expert.model
    from jumar.adapters.openai_server import ServerModel

    model = ServerModel(expert if expert.retries is not None else expert.model_copy(update={"retries": SERVED_RETRIES}))
    stack.push_async_callback(model.close)
    return model


async def _check(expert: Expert) -> ModelFacts | InputError | None:
    try:
        if expert.run == "served":
            async with AsyncExitStack() as stack:
                await _connect(stack, expert).identify()
            return None
        from jumar.adapters.embedded.weights import require_extra
        from jumar.adapters.model_facts import inspect_model

        if expert.run == "embedded":
            require_extra()
        return await asyncio.to_thread(inspect_model, expert)
    except InputError as error:
        return error


def _replicas(layout: Layout) -> dict[str, Replicas]:
    from jumar.actors.expert import ActorHost, Cards
    from jumar.cluster.vllm import Launch

    pool, cards = layout.pool, Cards(has_gpus=bool(layout.hardware and layout.hardware.cards))
    replicas = {}
    for name, facts in layout.facts.items():
        expert, seats = pool.by_name[name], [seat for wave in layout.waves for seat in wave if seat.expert == name]
        hosts = [ActorHost(Launch(expert, facts, s.share, pool.vllm, pool.start_seconds), s, cards) for s in seats]
        identity = f"{expert.model}@{facts.revision}"
        if expert.run == "vllm":
            identity += " " + expert.model_dump_json(include={"run", "chat_template", "vllm_args", "extra"})
        replicas[name] = Replicas(name, identity, hosts)
    return replicas


def _in_process(expert: Expert) -> Model:
    from jumar.adapters.embedded.model import EmbeddedModel

    return EmbeddedModel(expert.model, expert.revision)
