"""Ray Tune drives a search: its searcher has the meta-agent propose, and its scheduler stops what the gate has decided.

Tune's loop blocks, so it runs in a thread. The search stays on the event loop, and is touched only there.
"""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler, TrialScheduler
from ray.tune.search import Searcher
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from jumar.actors.agent_trial import AgentTrial, Exchange, relay
from jumar.actors.line import Line, Message
from jumar.actors.tuning import TrialFailed, run_trials
from jumar.adapters.agents.runner import run_question
from jumar.engine.adas.answering import Question, Respond, Response
from jumar.engine.adas.search import Search
from jumar.engine.model import Models, OnText

T = TypeVar("T")
TRIAL_RESOURCES = {"memory": 128.0 * 2**20}
"""A trial mostly waits for a model. Reserving a CPU would let a busy cluster starve it."""


class _TrialLost(Exception):
    pass


@dataclass
class _Lane:
    """The driver's end of one entry's trial."""

    attached: asyncio.Event = field(default_factory=asyncio.Event)
    line: Line | None = None
    life: str = ""
    pump: asyncio.Task[None] | None = None
    load: int = 0


class Track:
    """Sends each racing candidate's questions to its trial, and the incumbent's to `elsewhere`.

    A trial is named as soon as Tune has room, and that is what has its entry designed. Tune would otherwise end its
    idle actors between rounds, and take seconds to start new ones.
    """

    def __init__(self, search: Search, models: Models, elsewhere: Respond) -> None:
        self._search, self._models, self._elsewhere = search, models, elsewhere
        self._loop = asyncio.get_running_loop()
        # Beside the driver, since it alone cannot be replaced when a node is lost.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        self._exchange: Any = ray.remote(Exchange).options(num_cpus=0, scheduling_strategy=here).remote()
        self._lanes: dict[int, _Lane] = defaultdict(_Lane)
        self._trials: dict[str, int] = {}
        self._last_suggested = 0
        self._suggested = asyncio.Event()
        self._rounds = asyncio.create_task(self._play_rounds())

    async def run(self) -> None:
        trainable = tune.with_parameters(AgentTrial, exchange=self._exchange, roles=list(self._models))
        placed = tune.with_resources(trainable, tune.PlacementGroupFactory([TRIAL_RESOURCES]))
        arguments = (placed, ArchiveSearcher(self), GateScheduler(self), -1, self._search.plan.width)
        tuning = asyncio.ensure_future(asyncio.to_thread(run_trials, *arguments))
        try:
            with suppress(TrialFailed):  # its questions were answered elsewhere
                await asyncio.shield(tuning)
            self._rounds.result()
        finally:
            self._rounds.cancel()
            await asyncio.gather(tuning, self._rounds, return_exceptions=True)
            for lane in self._lanes.values():
                self._detach(lane)
            ray.kill(self._exchange)

    def from_tune(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def suggest(self, trial_id: str) -> dict[str, Any] | str:
        if self._rounds.done():
            return Searcher.FINISHED
        self._last_suggested += 1
        while self._search.is_decided(self._last_suggested):
            self._lanes[self._last_suggested].attached.set()
            self._last_suggested += 1
        self._trials[trial_id] = self._last_suggested
        self._suggested.set()
        return {"entry": self._last_suggested}

    async def is_wanted(self, trial_id: str, life: str) -> bool:
        """Whether the gate may still need this trial's answers."""
        lane = self._lanes[number := self._trials[trial_id]]
        if self._rounds.done() or (self._search.is_decided(number) and not lane.load):
            await self.end(trial_id)
            return False
        if life != lane.life:  # the trial has begun, or begun again
            self._detach(lane)
            self._attach(lane, life)
        return True

    async def end(self, trial_id: str) -> None:
        """A race that a new incumbent opens again is finished elsewhere."""
        self._detach(lane := self._lanes[self._trials[trial_id]])
        lane.attached.set()

    async def _play_rounds(self) -> None:
        while True:
            while self._last_suggested < len(self._search.lineage.entries):
                self._suggested.clear()
                await self._suggested.wait()
            if not await self._search.propose():
                return
            await self._search.race(self._respond)

    async def _respond(self, code: str, question: Question) -> Response:
        if entry := self._search.racing(code):
            lane = self._lanes[entry.number]
            lane.load += 1
            try:
                await lane.attached.wait()
                if lane.line:
                    with suppress(_TrialLost):
                        return await lane.line.call((run_question, (code, self._search.setup, question)))
            finally:
                lane.load -= 1
        return await self._elsewhere(code, question)

    def _attach(self, lane: _Lane, life: str) -> None:
        line = Line(self._call_model)

        async def deliver(messages: list[Message]) -> None:
            line.deliver(messages)

        lane.line, lane.life = line, life
        lane.pump = asyncio.create_task(relay(self._exchange, f"to {life}", f"from {life}", line.collect, deliver))
        lane.pump.add_done_callback(lambda pump: self._on_pump_end(lane, line, pump))
        lane.attached.set()

    def _on_pump_end(self, lane: _Lane, line: Line, pump: asyncio.Task[None]) -> None:
        if not pump.cancelled() and pump.exception() and lane.line is line:
            self._detach(lane)

    def _detach(self, lane: _Lane) -> None:
        if lane.line and lane.pump:
            lane.pump.cancel()
            lane.line.break_off(_TrialLost())
            lane.line = None
            self._exchange.close.remote(lane.life)

    async def _call_model(self, payload: Any, _: OnText | None) -> Any:
        role, request = payload
        return await self._models[role].complete(request)


class ArchiveSearcher(Searcher):
    def __init__(self, track: Track) -> None:
        super().__init__()
        self._track = track

    def suggest(self, trial_id: str) -> Any:
        return self._track.from_tune(self._track.suggest(trial_id))

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._track.from_tune(self._track.end(trial_id))

    def save(self, checkpoint_path: str) -> None:
        """The journal is what resumes a search."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Searcher, ()


class GateScheduler(FIFOScheduler):
    def __init__(self, track: Track) -> None:
        super().__init__()
        self._track = track

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        is_wanted = self._track.from_tune(self._track.is_wanted(trial.trial_id, result["life"]))
        return TrialScheduler.CONTINUE if is_wanted else TrialScheduler.STOP

    def __reduce__(self) -> tuple[Any, ...]:
        return FIFOScheduler, ()
