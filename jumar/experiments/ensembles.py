"""Running ensembles: here or on Ray, each shard journalled as it comes, and merged in a fixed order."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from jumar.cluster.session import has_cluster, ray_session, usable_cores
from jumar.engine.errors import InputError
from jumar.engine.moments import Moments
from jumar.experiments.processes import SimulationSettings
from jumar.experiments.progress import log, progress
from jumar.kernels.ensemble import Ensemble, Method, Shard, Tally
from jumar.kernels.process import Process
from jumar.kernels.watched import Watched
from jumar.store.files import cache_folder, fingerprint
from jumar.store.runs import Run

# Seconds of work a core, past which Ray's start-up, or else the start of its actors, is a small part of the job.
WORTH_STARTING_RAY, WORTH_USING_RAY = 60.0, 3.0
MOST_CORE_DAYS = 20  # about a million shards


@dataclass(frozen=True)
class Plan:
    process: Process
    runs: int
    rounds: tuple[int, ...]
    method: Method = "auto"
    deepest: float | None = None
    """If given, the kernel is `Watched`."""

    def ensemble(self, seed: int) -> Ensemble:
        kernel = self.process.kernel()
        ensemble = Ensemble(Watched(kernel, self.deepest) if self.deepest else kernel, self.runs, self.rounds, seed)
        return ensemble.using(self.method, str(cache_folder("jax")))

    @property
    def key(self) -> str:
        return fingerprint([type(self.process).__name__, self.process, self.runs, self.rounds, self.deepest])[:16]


class Simulator(ExitStack):
    """Runs plans for one job. A Ray that it needs is started once, and ends with it."""

    def __init__(self, settings: SimulationSettings, run: Run) -> None:
        super().__init__()
        self.settings, self.run = settings, run
        self.cores = min(settings.workers or usable_cores(), usable_cores())

    def simulate(self, plans: Sequence[Plan], label: str) -> list[tuple[Ensemble, Tally]]:
        distinct = {plan.key: plan for plan in plans}
        with ThreadPoolExecutor(self.cores) as threads:
            ensembles = list(threads.map(lambda plan: plan.ensemble(self.settings.seed), distinct.values()))
        if (days := sum(ensemble.seconds for ensemble in ensembles) / 86400) > MOST_CORE_DAYS:
            raise InputError(f"This job would take about {days:,.0f} core-days, and the limit is {MOST_CORE_DAYS}.")
        mergers = [
            Merger(key, plan, ensemble) for (key, plan), ensemble in zip(distinct.items(), ensembles, strict=True)
        ]
        self._replay(mergers)
        work = [(index, shard) for index, merger in enumerate(mergers) for shard in merger.missing()]
        seconds = {item: ensembles[item[0]].seconds * item[1].runs / ensembles[item[0]].runs for item in work}
        total = sum(seconds.values())
        with closing(self._execute(ensembles, work, total)) as results, progress(label, total) as advance:
            for (index, shard), tally in results:
                mergers[index].add(shard, tally)
                if self.run.path:
                    self.run.append("shard", plan=mergers[index].name, shard=shard, **tally.to_record())
                advance(seconds[index, shard])
        results_by_key = {key: (m.ensemble, m.result()) for key, m in zip(distinct, mergers, strict=True)}
        return [results_by_key[plan.key] for plan in plans]

    def _replay(self, mergers: list["Merger"]) -> None:
        by_name, replayed = {merger.name: merger for merger in mergers}, 0
        for record in self.run.records("shard"):
            if merger := by_name.get(record["plan"]):
                replayed += merger.add(Shard(*record["shard"]), Tally.from_record(record))
        if replayed:
            log.info("Taking %d finished shards from the journal.", replayed)

    def _execute(self, ensembles: list[Ensemble], work: list[tuple[int, Shard]], seconds: float) -> Any:
        address = self.settings.address
        worthwhile = WORTH_USING_RAY if has_cluster(address) else WORTH_STARTING_RAY
        is_large = len(work) > 1 and seconds / self.cores > worthwhile and find_spec("ray") is not None
        if work and (address or is_large):
            self.enter_context(ray_session(address))
            from jumar.actors.simulator import simulate_on_ray

            return simulate_on_ray(ensembles, work, seconds, self.settings.workers)
        return self._simulate_here(ensembles, work)

    def _simulate_here(self, ensembles: list[Ensemble], work: list[tuple[int, Shard]]) -> Iterator[Any]:
        """XLA releases the interpreter's lock, so threads fill the cores."""
        cache, running = str(cache_folder("jax")), deque[tuple[Any, Future[Tally]]]()
        threads = ThreadPoolExecutor(self.cores)
        try:
            for item in work:
                running.append((item, threads.submit(ensembles[item[0]].simulate, item[1], cache)))
                if len(running) > 8 * self.cores:
                    item, future = running.popleft()
                    yield item, future.result()
            yield from ((item, future.result()) for item, future in running)
        finally:
            threads.shutdown(cancel_futures=True)


class Merger:
    """Takes an ensemble's shards in any order, and merges them in theirs."""

    def __init__(self, key: str, plan: Plan, ensemble: Ensemble) -> None:
        self.name, self.plan, self.ensemble = f"{key}-{ensemble.method}", plan, ensemble
        self._unmerged: dict[Shard, Tally | None] = dict.fromkeys(ensemble.shards())
        self._order = deque(self._unmerged)
        self._merged: Tally | None = None

    def missing(self) -> list[Shard]:
        return [shard for shard, tally in self._unmerged.items() if tally is None]

    def add(self, shard: Shard, tally: Tally) -> bool:
        if self._unmerged.get(shard, tally) is not None:
            return False
        self._require_risks_in_range(tally.moments["risk"])
        self._unmerged[shard] = tally
        while self._order and (ready := self._unmerged[self._order[0]]):
            del self._unmerged[self._order.popleft()]
            self._merged = self._merged.merge(ready) if self._merged else ready
        return True

    def result(self) -> Tally:
        assert self._merged and not self._order
        return self._merged

    def _require_risks_in_range(self, risk: Moments) -> None:
        escaped = ~((risk.least >= -1e-9) & (risk.most <= 1 + 1e-9))
        if escaped.any():
            slot = int(np.argmax(escaped))
            value = risk.least[slot] if risk.least[slot] < 0 else risk.most[slot]
            raise InputError(
                f"The process left [0,1]: a run's risk was {value:.9g} by round {self.plan.rounds[slot]:,}, "
                f"with {self.plan.process}."
            )
