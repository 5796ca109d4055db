"""A pool too large for its cards, loaded in turns.

A request waits for its expert's wave. A wave stays until it has nothing left to do, and the turn passes in a fixed
round. Each round takes every question at least one stage on, so a model loads at most once a stage.
"""

import asyncio
import logging
from collections.abc import Mapping, Sequence

from jumar.engine.model import OnText, Reply, Request
from jumar.engine.replicas import Replicas

SECONDS_TO_SETTLE = 0.25
"""A reply often leads straight to another request, so an idle wave is not unloaded at once."""

log = logging.getLogger("jumar")


class Waves:
    def __init__(self, waves: Sequence[Mapping[str, Replicas]]) -> None:
        self._waves = waves
        self._open = [asyncio.Event() for _ in waves]
        self._requests = [0] * len(waves)
        self._arrivals = 0
        self.models = {name: _InTurn(self, turn, wave[name]) for turn, wave in enumerate(waves) for name in wave}

    async def rotate(self) -> None:
        """Runs until it is cancelled."""
        turn = 0
        self._open[turn].set()
        while True:
            seen = self._arrivals
            await asyncio.sleep(SECONDS_TO_SETTLE)
            if self._requests[turn] or not any(self._requests) or seen != self._arrivals:
                continue
            self._open[turn].clear()
            await asyncio.gather(*(replicas.stop() for replicas in self._waves[turn].values()))
            later = [(turn + step) % len(self._waves) for step in range(1, len(self._waves) + 1)]
            turn = next((wave for wave in later if self._requests[wave]), turn)
            log.info("Loading %s for %d requests.", ", ".join(self._waves[turn]), self._requests[turn])
            self._open[turn].set()

    async def complete(self, turn: int, replicas: Replicas, request: Request, on_text: OnText | None) -> Reply:
        self._requests[turn] += 1
        self._arrivals += 1
        try:
            await self._open[turn].wait()
            return await replicas.complete(request, on_text)
        finally:
            self._requests[turn] -= 1
            self._arrivals += 1


class _InTurn:
    def __init__(self, waves: Waves, turn: int, replicas: Replicas) -> None:
        self._waves, self._turn, self._replicas = waves, turn, replicas

    async def identify(self) -> str:
        return await self._replicas.identify()

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        return await self._waves.complete(self._turn, self._replicas, request, on_text)
