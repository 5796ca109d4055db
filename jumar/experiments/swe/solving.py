"""Run the arms on every issue. Each piece of sandboxed work is kept in the run folder, so a stopped run replays it."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from jumar.actors.swe.fleet import Fleet
from jumar.adapters.swe.official import passing_tests
from jumar.engine.bilevel import Stopped
from jumar.engine.concurrent import gather
from jumar.engine.probes import Outage
from jumar.engine.swe.briefs import Stint
from jumar.engine.swe.checks import require_working
from jumar.engine.swe.environments import BrokenEnvironment, Image
from jumar.engine.swe.instances import Issue
from jumar.engine.swe.repair import Arm, Repair, Solution, Team
from jumar.engine.swe.verifier import Verifier
from jumar.engine.swe.workspace import without_history
from jumar.experiments.progress import progress
from jumar.store.files import fingerprint
from jumar.store.swe_results import Kept

T = TypeVar("T")
STEPS = "steps-v1"


@dataclass(frozen=True)
class Checking:
    seconds: float
    test_files: int
    test_command: str


class Solver:
    """It is given issues, never instances."""

    def __init__(self, fleet: Fleet, folder: Path, team: Team, checking: Checking, arms: Sequence[Arm]) -> None:
        self.solutions: dict[str, dict[str, Solution]] = {arm: {} for arm in arms}
        self.unfinished: dict[str, str] = {}
        self._fleet, self._folder, self._team, self._checking, self._arms = fleet, folder, team, checking, arms

    async def solve_all(self, issues: Sequence[Issue]) -> None:
        async def solve(rank: int, issue: Issue) -> None:
            try:
                async with self._fleet.keeping(issue.environment):
                    await self._solve(issue, _Site(self._fleet, self._folder / STEPS, issue, rank))
            except (Outage, Stopped, BrokenEnvironment) as error:
                self.unfinished[issue.id] = str(error)
            advance(1)

        with progress("Solving", len(issues)) as advance:
            await gather(solve(rank, issue) for rank, issue in enumerate(issues))

    async def _solve(self, issue: Issue, site: "_Site") -> None:
        await site(require_working)
        for arm in self._arms:
            verifier = Verifier(issue, site, passing_tests, **vars(self._checking))
            keep = partial(self._keep_trajectory, self._folder / "trajectories" / arm / issue.id)
            solution = await Repair(issue, arm, self._team, site, verifier, keep).solve()
            if solution.is_out_of_budget:
                self.unfinished[issue.id] = "The budget is spent."
            if solution.patch or not solution.is_out_of_budget:
                self.solutions[arm][issue.id] = solution

    def _keep_trajectory(self, folder: Path, label: str, stint: Stint) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{label}.traj.json").write_text(json.dumps(stint.trajectory, indent=1))


class _Site:
    """Earlier issues go first, so that results arrive steadily and a spent budget leaves whole ones."""

    def __init__(self, fleet: Fleet, folder: Path, issue: Issue, rank: int) -> None:
        self._fleet, self._folder, self._issue, self._rank = fleet, folder, issue, rank
        self._locks: dict[str, asyncio.Lock] = {}

    async def __call__(self, function: Callable[..., T], *arguments: Any, role: str | None = None) -> T:
        kept: Kept[T] = Kept(self._folder, get_type_hints(function)["return"])
        key = fingerprint([self._issue.id, function.__name__, [each for each in arguments if not callable(each)]])[:32]
        async with self._locks.setdefault(key, asyncio.Lock()):
            if (result := kept.get(key)) is None:
                environment = self._issue.environment  # a local one is built with no history
                work = partial(without_history, function) if isinstance(environment, Image) else function
                done = await self._fleet.run(environment, -self._rank, work, *arguments, role=role)
                kept.put(key, result := done.result)
        return result
