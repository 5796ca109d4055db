"""Playing episodes with given memories: simulated cooks in batches, or a model on the crew's actors."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from jumar.engine import reflection
from jumar.engine.bilevel import Turn
from jumar.engine.concurrent import gather
from jumar.engine.crew import Crew
from jumar.engine.model import Models
from jumar.engine.notes import Edit, Memories
from jumar.engine.overcooked.cooks import FLEXIBLE, Choice, Experience, Roles
from jumar.engine.overcooked.layout import Layout
from jumar.engine.overcooked.prompts import ModelCooks
from jumar.engine.overcooked.simulated import SimulatedCooks
from jumar.engine.overcooked.situations import UNDECIDED, WAIT, situations
from jumar.experiments.overcooked.tables import solved_kitchen
from jumar.kernels.overcooked.episodes import NO_CHOICE, Trace
from jumar.kernels.overcooked.solved import Solved
from jumar.kernels.overcooked.space import Integers, pick

TURNS_TO_GATHER = 8
"""Turns of the event loop without a new request, after which a batch is played."""


class Played(NamedTuple):
    """Episodes with one pair of memories."""

    roles: Roles
    trace: Trace
    risks: Any
    unreadable: int = 0
    """Replies that named no macro, so the cook waited, or no roles, so both cooks were flexible."""


def experience_of(kitchen: Solved, played: Played, episode: int) -> Experience:
    trace = pick(played.trace, [episode])
    lost = np.concatenate([[0], kitchen.verifier.delays(trace)[0].cumsum()])
    choices = []
    for cook in range(2):
        ticks = np.flatnonzero(trace.situations[0, :, cook] != NO_CHOICE)
        columns = trace.situations[0, ticks, cook], trace.macros[0, ticks, cook], np.diff(lost[[*ticks, -1]])
        choices += [Choice(cook, *row) for row in zip(*(column.tolist() for column in columns), strict=True)]
    return Experience(played.roles, choices, int(trace.served.sum()))


def episode_keys(seed: int, draws: Sequence[int]) -> Integers:
    """Each episode's two random words."""
    return np.stack([np.full(len(draws), _seed_word(seed)), np.asarray(draws)], axis=1).astype(np.uint32)


@lru_cache(maxsize=1024)
def _seed_word(seed: int) -> int:
    return int(np.random.SeedSequence(seed).generate_state(1)[0])


class SimulatedTeam:
    memory_size = 20_000
    episodes_at_once = 32
    """Playing so many costs little more than playing one."""

    def __init__(self, kitchen: Solved, seed: int, error: float) -> None:
        self._cooks, self._seed, self._error = _simulated_cooks(kitchen.layout, kitchen.horizon), seed, error
        shared = _BATCHES.setdefault(asyncio.get_running_loop(), {})
        self._batch = shared.setdefault((kitchen.layout, kitchen.horizon, error), _Batch(kitchen, error))

    async def play(self, role: str, memories: Memories, draws: Sequence[int]) -> Played:
        trace, risks = await self._batch.play(self._cooks.orders(memories), episode_keys(self._seed, draws))
        return Played(self._cooks.roles(memories), trace, risks)

    async def reflect(self, turn: Turn, experience: Experience, number: int) -> Edit:
        return self._cooks.reflect(turn, experience, self._error, self._seed, number)

    async def judge(self, memories: Memories, edit: Edit, number: int) -> str | None:
        return self._cooks.judge(edit, self._error, self._seed, number)


@lru_cache(maxsize=4)
def _simulated_cooks(layout: Layout, horizon: int) -> SimulatedCooks:
    kitchen = solved_kitchen(layout, horizon)
    faultless = experience_of(kitchen, Played((FLEXIBLE, FLEXIBLE), kitchen.faultless(), None), 0)
    return SimulatedCooks(layout, kitchen.arrays["playbook"].tolist(), faultless)


class _Batch:
    """Plays the episodes of all the seeds on an event loop in one call. An episode does not depend on its company."""

    def __init__(self, kitchen: Solved, error: float) -> None:
        self._kitchen, self._error = kitchen, error
        self._requests: list[tuple[Integers, Integers]] = []
        self._task: asyncio.Task[list[tuple[Trace, Any]]] | None = None

    async def play(self, orders: Integers, keys: Integers) -> tuple[Trace, Any]:
        place = len(self._requests)
        self._requests.append((orders, keys))
        self._task = self._task or asyncio.create_task(self._play_all())
        return (await asyncio.shield(self._task))[place]

    async def _play_all(self) -> list[tuple[Trace, Any]]:
        seen = 0
        while seen < len(self._requests):
            seen = len(self._requests)
            for _ in range(TURNS_TO_GATHER):
                await asyncio.sleep(0)
        orders, keys = zip(*self._requests, strict=True)
        self._requests, self._task = [], None
        sizes = [len(each) for each in keys]
        trace = self._kitchen.play(np.repeat(orders, sizes, axis=0), np.concatenate(keys), self._error)
        risks, ends = self._kitchen.verifier.risk(trace), np.cumsum(sizes)
        return [(Trace(*(part[rows] for part in trace)), risks[rows]) for rows in map(slice, ends - sizes, ends)]


_BATCHES: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Any, _Batch]] = WeakKeyDictionary()


class ModelTeam:
    memory_size = 3000
    episodes_at_once = 1

    def __init__(self, kitchen: Solved, seed: int, crew: Crew) -> None:
        self._cooks, self._horizon, self._seed, self._crew = ModelCooks(kitchen.layout), kitchen.horizon, seed, crew

    async def play(self, role: str, memories: Memories, draws: Sequence[int]) -> Played:
        assigned = await self._crew.run("orchestrator", self._cooks.assign, memories)
        roles = assigned or (FLEXIBLE, FLEXIBLE)
        episodes = await gather(
            self._crew.run(role, _play_episode, self._cooks, self._horizon, memories, roles, self._sample(draw))
            for draw in draws
        )
        trace = Trace(*map(np.concatenate, zip(*(each.trace for each in episodes), strict=True)))
        unreadable = sum(each.unreadable for each in episodes) + (assigned is None)
        return Played(roles, trace, np.concatenate([each.risks for each in episodes]), unreadable)

    async def reflect(self, turn: Turn, experience: Experience, number: int) -> Edit:
        role = "orchestrator" if turn.level == "strategy" else "worker"
        return await self._crew.run(role, self._cooks.reflect, turn, experience, self._sample(turn.round << 8 | number))

    async def judge(self, memories: Memories, edit: Edit, number: int) -> str | None:
        return await self._crew.run("verifier", reflection.judge, memories.at(edit.level), edit, self.memory_size)

    def _sample(self, draw: int) -> int:
        return _seed_word(self._seed) >> 1 << 32 | draw


async def _play_episode(
    models: Models, cooks: ModelCooks, horizon: int, memories: Memories, roles: Roles, sample: int
) -> Played:
    """The model is asked once about each situation that it meets, and keeps to its answer for the episode.

    So the episode is played as far as the first situation with no answer, and then again with that answer.
    """
    kitchen, every = await asyncio.to_thread(solved_kitchen, cooks.layout, horizon), situations(cooks.layout)
    orders = np.array([UNDECIDED if len(each.menu) > 1 else each.menu[0] for each in every], np.uint8)
    unreadable = 0
    while True:
        trace = kitchen.play(orders[None], np.zeros((1, 2), np.uint32))
        met = trace.situations[trace.situations != NO_CHOICE]
        if not (unanswered := met[orders[met] == UNDECIDED]).size:
            return Played(roles, trace, kitchen.verifier.risk(trace), unreadable)
        situation = every[unanswered[0]]
        macro = await cooks.choose(models, memories, roles[situation.cook], situation, sample)
        orders[unanswered[0]] = WAIT if macro is None else macro
        unreadable += macro is None


Team = SimulatedTeam | ModelTeam
