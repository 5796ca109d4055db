"""Many runs of one kernel, cut into shards that give the same bits wherever they run."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from jumar.engine.errors import InputError
from jumar.engine.moments import Moments
from jumar.kernels.compiling import on_cpu, run_compiled
from jumar.kernels.process import Kernel, Spacing
from jumar.kernels.program import Output, Stops, simulate_shard
from jumar.kernels.random import key_of

Method = Literal["auto", "step", "jump"]

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
GPU_WIDENING = 64
SHARD_COUNT, LEAST_SHARD_SECONDS, MOST_SHARD_SECONDS = 256, 0.02, 2.0
RECORD_NANOSECONDS, PASS_NANOSECONDS = 2.0, 2.0
MOST_PILOT_PASSES = 1 << 16
UNLIMITED = 1 << 62


class Shard(NamedTuple):
    first: int
    runs: int


class Tally(NamedTuple):
    """What some runs showed at each recorded round."""

    moments: dict[str, Moments]
    bands: Any
    """The risk's QUANTILES among the first block of runs. None for a later shard."""

    def merge(self, later: "Tally") -> "Tally":
        return Tally({name: own.merge(later.moments[name]) for name, own in self.moments.items()}, self.bands)

    def to_record(self) -> dict[str, Any]:
        moments = {name: [np.asarray(part).tolist() for part in own] for name, own in self.moments.items()}
        return {"moments": moments, "bands": None if self.bands is None else self.bands.tolist()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Tally":
        moments = {name: Moments(own[0], *map(np.array, own[1:])) for name, own in record["moments"].items()}
        return cls(moments, None if record["bands"] is None else np.array(record["bands"]))


def recorded_rounds(horizon: int, points: int, spacing: Spacing) -> tuple[int, ...]:
    """`points` different rounds, the last of them the horizon."""
    points = min(points, horizon)
    if spacing == "linear" or points == 1:
        return tuple(-(-horizon * index // points) for index in range(1, points + 1))
    rounds = [1]
    for left in range(points - 1, 1, -1):
        rounds.append(max(rounds[-1] + 1, round(rounds[-1] * (horizon / rounds[-1]) ** (1 / left))))
    return (*rounds, horizon)


@dataclass(frozen=True)
class Ensemble:
    kernel: Kernel
    runs: int
    rounds: tuple[int, ...]
    seed: int
    passes: int | None = None
    """For jumping, about how many passes a block takes. None for stepping."""

    @property
    def method(self) -> Method:
        return "step" if self.passes is None else "jump"

    @property
    def lanes(self) -> int:
        """Three sizes of block, so that a few long runs waste little and few programs are compiled."""
        return 64 if self.runs <= 128 else 512 if self.runs <= 2048 else self.kernel.most_lanes

    @property
    def seconds(self) -> float:
        """A rough cost on one core."""
        stepping = self.rounds[-1] * self.kernel.cost()
        moving = stepping if self.passes is None else self.passes * (PASS_NANOSECONDS + self.kernel.cost())
        return self.runs * (moving + len(self.rounds) * RECORD_NANOSECONDS) * 1e-9

    def using(self, method: Method, cache_folder: str) -> "Ensemble":
        """Settle the method. How many events there are is found by jumping through one block."""
        if method == "jump" and not self.kernel.can_jump():
            raise InputError("This process changes at every step, so it cannot jump. Use --method step or auto.")
        break_even = int(self.rounds[-1] * self.kernel.cost() / (PASS_NANOSECONDS + self.kernel.cost()))
        if method == "step" or not self.kernel.can_jump() or (method == "auto" and break_even < 4 * len(self.rounds)):
            return self
        allowed = MOST_PILOT_PASSES if method == "jump" else min(break_even, MOST_PILOT_PASSES)
        pilot = replace(self, passes=allowed)._execute(Shard(0, 1), allowed, cache_folder)
        used = allowed - int(pilot.passes)
        return self if method == "auto" and used == break_even else replace(self, passes=used)

    @property
    def shard_runs(self) -> int:
        """Set by the job alone, never by the number of workers."""
        seconds = min(max(self.seconds / SHARD_COUNT, LEAST_SHARD_SECONDS), MOST_SHARD_SECONDS)
        return self.lanes * math.ceil(self.runs * seconds / self.seconds / self.lanes)

    def shards(self) -> list[Shard]:
        size = self.shard_runs
        return [Shard(first, min(size, self.runs - first)) for first in range(0, self.runs, size)]

    def simulate(self, shard: Shard, cache_folder: str) -> Tally:
        output = self._execute(shard, UNLIMITED, cache_folder)
        slots = np.searchsorted(self._stops(), self.rounds)
        moments = {name: Moments(shard.runs, *np.asarray(table)[1:, slots]) for name, table in output.moments.items()}
        if shard.first:
            return Tally(moments, None)
        risks = np.sort(np.asarray(output.risks)[slots, : min(shard.runs, self.lanes)], axis=1)
        return Tally(moments, risks[:, [math.ceil(level * risks.shape[1]) - 1 for level in QUANTILES]].T)

    def _stops(self) -> list[int]:
        return sorted({*self.rounds, *self.kernel.interruptions(self.rounds[-1])})

    def _execute(self, shard: Shard, passes: int, cache_folder: str) -> Output:
        stops = self._stops()
        padded = np.zeros(max(32, 1 << (len(stops) - 1).bit_length()), np.uint32)
        padded[: len(stops)] = stops
        lanes = self.lanes
        if not on_cpu() and lanes == self.kernel.most_lanes:
            lanes = max(lanes, lanes * GPU_WIDENING * 32 // len(padded))
        return run_compiled(
            simulate_shard,
            cache_folder,
            self.kernel,
            key_of(self.seed),
            np.uint32(shard.first),
            np.uint32(shard.runs),
            Stops(np.int32(len(stops)), padded, np.isin(padded, self.kernel.interruptions(self.rounds[-1]))),
            np.int64(passes),
            lanes=lanes,
            jumps=self.passes is not None,
        )
