"""Opening a pool: check every expert, plan the cards, and give each as a model that loads on its first request."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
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


@dataclass
class OpenPool(Mapping[str, Model]):
    """The experts by name."""

    models: dict[str, Model] = field(default_factory=dict)
    contexts: dict[str, int | None] = field(default_factory=dict)
    replicas: dict[str, Replicas] = field(default_factory=dict)
    """Of the experts that Jumar runs."""
    hardware: Hardware | None = None
    waves: list[Wave] = field(default_factory=list)

    def __getitem__(self, name: str) -> Model:
        return self.models[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.models)


@asynccontextmanager
async def open_pool(
    pool: Pool, address: str | None = None, *, actors: bool = True, waves: bool = False
) -> AsyncIterator[OpenPool]:
    """Ray is started only if there is an expert to run, and only after every check that needs none."""
    own = [expert for expert in pool.experts if expert.run != "served"]
    if pool.gpus is not None and pool.memory_gb and all(expert.memory_share for expert in own):
        plan(own, {}, Hardware(pool.gpus, pool.memory_gb), waves)
    async with AsyncExitStack() as stack:
        opened = OpenPool({expert.name: _connect(stack, expert) for expert in pool.experts if expert.run == "served"})
        facts = await _check(pool, opened)
        opened.contexts = {
            each.name: facts[each.name].context if each in own else each.context for each in pool.experts
        }
        if own and actors:
            _place(stack, pool.only(facts), facts, address, waves, opened)
        elif own:
            opened.models |= {expert.name: _in_process(expert) for expert in own}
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


async def _check(pool: Pool, served: Mapping[str, Model]) -> dict[str, ModelFacts]:
    """Every expert's faults in one message, so that one edit of the file can mend them all."""

    async def check(expert: Expert) -> ModelFacts | InputError | None:
        try:
            if expert.name in served:
                await served[expert.name].identify()
                return None
            from jumar.adapters.embedded.weights import require_extra
            from jumar.adapters.model_facts import inspect_model

            if expert.run == "embedded":
                require_extra()
            return await asyncio.to_thread(inspect_model, expert)
        except InputError as error:
            return error

    found = dict(zip(pool.by_name, await gather(map(check, pool.experts)), strict=True))
    if faults := [f"{name}: {fault}" for name, fault in found.items() if isinstance(fault, InputError)]:
        raise InputError("\n".join([f"{len(faults)} of the pool's experts cannot be used.", *faults]))
    return {name: facts for name, facts in found.items() if isinstance(facts, ModelFacts)}


def _place(
    stack: AsyncExitStack, pool: Pool, facts: dict[str, ModelFacts], address: str | None, waves: bool, opened: OpenPool
) -> None:
    from jumar.cluster.session import ray_session

    stack.enter_context(ray_session(address))

    from jumar.actors.expert import ActorHost, Cards, find_hardware
    from jumar.cluster.vllm import Launch

    opened.hardware = find_hardware(pool)
    opened.waves = plan(pool.experts, facts, opened.hardware, waves)
    cards = Cards(has_gpus=bool(opened.hardware.cards))
    for name, expert in pool.by_name.items():
        seats = [seat for wave in opened.waves for seat in wave if seat.expert == name]
        hosts = [
            ActorHost(Launch(expert, facts[name], s.share, pool.vllm, pool.start_seconds), s, cards) for s in seats
        ]
        identity = f"{expert.model}@{facts[name].revision}"
        if expert.run == "vllm":
            identity += " " + expert.model_dump_json(include={"run", "chat_template", "vllm_args", "extra"})
        opened.replicas[name] = Replicas(name, identity, hosts)
    stack.push_async_callback(lambda: gather(replicas.stop() for replicas in opened.replicas.values()))
    opened.models |= opened.replicas
    if len(opened.waves) > 1:
        turns = Waves([{seat.expert: opened.replicas[seat.expert] for seat in wave} for wave in opened.waves])
        stack.callback(asyncio.create_task(turns.rotate()).cancel)
        opened.models |= turns.models


def _in_process(expert: Expert) -> Model:
    if expert.run == "vllm":
        raise InputError(f"{expert.name} runs on vLLM, which Ray actors start and watch. Leave out --no-actors.")
    from jumar.adapters.embedded.model import EmbeddedModel

    return EmbeddedModel(expert.model, expert.revision)
