"""An expert's replica in an actor of its own, on the cards that the plan gives it."""

import asyncio
import logging
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import psutil
import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from jumar.actors.crew import RayCrew
from jumar.actors.embedded import load_in_actor
from jumar.adapters.model_facts import GIB
from jumar.cluster import capacity
from jumar.cluster.nodes import answering_nodes, on_each
from jumar.cluster.vllm import Launch, VllmServer
from jumar.engine.crew import CrewFailure
from jumar.engine.errors import InputError, JumarError
from jumar.engine.model import Model, ModelOutage, Models, OnText, Reply, Request
from jumar.engine.placement import Hardware, Seat
from jumar.engine.pool import Pool
from jumar.engine.replicas import Host

log = logging.getLogger("jumar")


def find_hardware(pool: Pool) -> Hardware:
    """What the pool's file leaves unsaid comes from the cluster."""
    if pool.gpus:
        capacity.require("GPU", pool.gpus, "The pool")
    cards = sum(answering_nodes("GPU").values()) if pool.gpus is None else pool.gpus
    nodes = answering_nodes("GPU" if cards else "CPU")
    if not nodes:
        raise InputError("No node of the cluster has a CPU or a GPU. Start one, or state the pool's `gpus`.")
    widest = max(pool.experts, key=lambda expert: expert.tensor_parallel)
    if cards and widest.tensor_parallel > max(nodes.values()):
        raise InputError(f"{widest.name} spans {widest.tensor_parallel} cards, and no node has that many.")
    if any(expert.run == "vllm" for expert in pool.experts) and not _all_have(nodes, pool.vllm):
        raise InputError(
            f"{pool.vllm} is missing from a node. Install 'jumar[vllm]' there, set the pool's `vllm` to its path, or "
            "give the experts `run: embedded`."
        )
    return Hardware(cards, pool.memory_gb or min(on_each(nodes, _memory_gb, bool(cards)).values()))


def cards_with_vllm(executable: str) -> int:
    """The cluster's GPUs, if every node that has one can run vLLM."""
    nodes = answering_nodes("GPU")
    return sum(nodes.values()) if _all_have(nodes, executable) else 0


def _all_have(nodes: Iterable[str], executable: str) -> bool:
    return all(on_each(nodes, shutil.which, executable).values())


def _memory_gb(of_card: bool) -> float:
    if not of_card:
        return psutil.virtual_memory().total / GIB
    try:
        query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
        return min(map(float, subprocess.check_output(query, text=True, timeout=60).split())) / 1024
    except (OSError, ValueError, subprocess.SubprocessError):
        raise InputError("nvidia-smi does not tell the cards' memory. State the pool's `memory_gb`.") from None


class Cards:
    """Each set of cards is one placement group, held while a replica sits there. So Ray packs as the plan does."""

    def __init__(self, has_gpus: bool) -> None:
        self._has_gpus = has_gpus
        self._groups: dict[tuple[int, ...], Any] = {}
        self._holders: dict[tuple[int, ...], set[object]] = defaultdict(set)
        self.loading: dict[tuple[int, ...], asyncio.Lock] = defaultdict(asyncio.Lock)
        """vLLM measures a card's free memory as it starts, so neighbours start one at a time."""

    def take(self, seat: Seat, holder: object) -> dict[str, Any]:
        """The options for that seat's actor."""
        if not self._has_gpus:
            return {"scheduling_strategy": "SPREAD"}
        if seat.cards not in self._groups:
            self._groups[seat.cards] = placement_group([{"GPU": len(seat.cards)}])
        self._holders[seat.cards].add(holder)
        return {
            "num_gpus": len(seat.cards) if len(seat.cards) > 1 else round(seat.share, 3),
            "scheduling_strategy": PlacementGroupSchedulingStrategy(self._groups[seat.cards], 0),
        }

    def give_back(self, seat: Seat, holder: object) -> None:
        self._holders[seat.cards].discard(holder)
        if not self._holders[seat.cards] and seat.cards in self._groups:
            remove_placement_group(self._groups.pop(seat.cards))


class ActorHost:
    """A `Host` that passes everything on to the real one, inside its actor."""

    def __init__(self, launch: Launch, seat: Seat, cards: Cards) -> None:
        self._launch, self._seat, self._cards = launch, seat, cards
        self._role = f"expert {launch.expert.name}"
        self._crew: RayCrew | None = None

    async def start(self) -> None:
        self._crew = RayCrew({})
        self._crew.hire(self._role, count=1, **self._cards.take(self._seat, self))
        is_vllm = self._launch.expert.run == "vllm"
        async with self._cards.loading[self._seat.cards] if is_vllm else asyncio.Lock():
            log.info("Loading %s.", self._launch.expert.name)
            try:
                async with asyncio.timeout(self._launch.start_seconds + 60):
                    await self._crew.run(self._role, _start, self._launch)
            except TimeoutError:
                raise JumarError(f"it was not placed and loaded in time. Free: {ray.available_resources()}") from None

    async def stop(self) -> None:
        crew, self._crew = self._crew, None
        if crew is None:
            return
        try:
            if crew.pids(self._role):  # the next to load there needs the memory, so the end is waited for
                await asyncio.wait_for(crew.run(self._role, _stop), 30)
        except (TimeoutError, JumarError):
            log.warning("The actor of %s did not stop by itself, and is killed.", self._launch.expert.name)
        finally:
            await crew.close()
            self._cards.give_back(self._seat, self)

    async def is_healthy(self) -> bool:
        return bool(self._crew and self._crew.pids(self._role) and await self._crew.run(self._role, _is_healthy))

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        if self._crew is None:
            raise ModelOutage(f"{self._launch.expert.name} is not running.")
        try:
            return await self._crew.run(self._role, _complete, request, on_text=on_text)
        except CrewFailure as failure:
            raise ModelOutage(str(failure)) from None


class _EmbeddedHost:
    def __init__(self, launch: Launch) -> None:
        self._name = launch.expert.model
        self._commit = None if Path(self._name).is_dir() else launch.facts.revision

    async def start(self) -> None:
        self._model: Model = await asyncio.to_thread(load_in_actor, self._name, self._commit)

    async def stop(self) -> None:
        """The weights go with the actor."""

    async def is_healthy(self) -> bool:
        return True

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        return await self._model.complete(request, on_text)


_hosted: list[Host] = []
"""This actor's replica. An actor that took a dead one's place has none, and says so."""


async def _start(_: Models, launch: Launch) -> None:
    host = VllmServer(launch) if launch.expert.run == "vllm" else _EmbeddedHost(launch)
    await host.start()
    _hosted.append(host)


async def _stop(_: Models) -> None:
    while _hosted:
        await _hosted.pop().stop()


async def _is_healthy(_: Models) -> bool:
    return bool(_hosted) and await _hosted[0].is_healthy()


async def _complete(_: Models, request: Request, on_text: OnText | None = None) -> Reply:
    if not _hosted:
        raise ModelOutage("its actor died")
    return await _hosted[0].complete(request, on_text)
