"""One seed of one arm: rounds of playing and reflecting on the bilevel loop, then episodes that no gate has seen."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

import numpy as np
from pydantic import BaseModel

from jumar.engine.bilevel import Acceptance, Arm, Bilevel, Proposal, Turn
from jumar.engine.concurrent import gather
from jumar.engine.crew import Crew
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.ledger import Probe
from jumar.engine.notes import Edit, Memories, render
from jumar.engine.overcooked.cooks import Experience
from jumar.engine.overcooked.layout import POINTS, Layout
from jumar.engine.probes import BudgetSpent
from jumar.experiments.overcooked.tables import solved_kitchen
from jumar.experiments.overcooked.teams import ModelTeam, Played, SimulatedTeam, Team, episode_keys, experience_of
from jumar.kernels.overcooked.greedy import play_greedy
from jumar.kernels.overcooked.solved import Solved
from jumar.kernels.overcooked.space import Integers

Baseline = Literal["optimal", "greedy"]
NoisyArm = Literal["one-sample", "fixed-5", "adaptive"]
KitchenArm = Literal[Baseline, Arm, NoisyArm]

SLOW = 5
"""The orchestrator reflects once in so many rounds."""
PRACTICE, GATE, AUDIT = (part << 30 for part in range(3))
"""Where each purpose's episodes are numbered from, so that no two purposes share one."""
NOISY_GATES = {
    "one-sample": AscentSettings(rule="fixed", max_probes=1),
    "fixed-5": AscentSettings(rule="fixed", max_probes=5),
    "adaptive": AscentSettings(rule="betting", max_probes=32, batch=2, delta=0.5, give_up=0.5),
}


@dataclass(frozen=True)
class Terms:
    """What all the seasons of a run share. `error` is None where a model plays."""

    layout: Layout
    horizon: int
    proposals: int
    error: float | None
    first_seed: int
    rounds: int
    gate_episodes: int
    test_episodes: int
    audit: int

    @property
    def practice_episodes(self) -> int:
        """Each round's, for the reflections to read."""
        return min(self.proposals, self.gate_episodes)


class Replay(BaseModel):
    actions: list[int]
    macros: list[tuple[int, int]] | None = None
    roles: tuple[str, str] | None = None


class Season(BaseModel):
    score: float
    first_delivery: float | None
    """The mean tick, over the episodes that had one."""
    delivered: float
    """The share that had one."""
    pace: float
    """The mean of the fewest ticks to it over the ticks taken, which is 0 without one."""
    risk: float | None = None
    gate_episodes: int = 0
    unreadable: int = 0
    acceptance: Acceptance | None = None
    risks: list[float] = []
    """In an audited seed, the oracle risk at the start and after each proposal."""
    accepted: list[bool] = []
    memory: str = ""
    """Like the replay, kept for the first seed only."""
    replay: Replay | None = None


async def play_season(terms: Terms, arm: KitchenArm, seed: int, crew: Crew) -> Season:
    kitchen = solved_kitchen(terms.layout, terms.horizon)
    if arm == "optimal":
        actions, served = kitchen.arrays["plan"][None], kitchen.replay(kitchen.arrays["plan"])[1][None]
    elif arm == "greedy":
        keys = episode_keys(seed, range(terms.test_episodes))
        actions, served = play_greedy(terms.layout, keys, terms.horizon, kitchen.cache)
    else:
        team = ModelTeam(kitchen, seed, crew) if terms.error is None else SimulatedTeam(kitchen, seed, terms.error)
        return await _Learner(terms, kitchen, team, arm, seed).season()
    return _scored(kitchen, served, replay=Replay(actions=actions[0].tolist()) if seed == terms.first_seed else None)


def _scored(kitchen: Solved, served: Integers, **more: Any) -> Season:
    firsts = (served[served.any(axis=1)] > 0).argmax(axis=1) + 1
    return Season(
        score=POINTS * served.sum(axis=1).mean(),
        first_delivery=firsts.mean() if firsts.size else None,
        delivered=len(firsts) / len(served),
        pace=(kitchen.verifier.pace[0] / firsts).sum() / len(served),
        **more,
    )


class _Learner:
    def __init__(self, terms: Terms, kitchen: Solved, team: Team, arm: KitchenArm, seed: int) -> None:
        self._terms, self._kitchen, self._team, self._arm, self._seed = terms, kitchen, team, arm, seed
        self._loop = Bilevel(
            self,
            "grounded" if arm in get_args(NoisyArm) else cast(Arm, arm),
            Memories(),
            NOISY_GATES.get(arm) or AscentSettings(rule="strict"),
            workers=2,
            slow=SLOW,
            cap=team.memory_size,
            items=None,
            seed=seed,
        )
        self._practice: list[Experience] = []
        self._ahead: dict[tuple[str, int], asyncio.Task[Played]] = {}
        self._oracle: dict[str, float] = {}
        self._judged = self._unreadable = 0

    async def season(self) -> Season:
        terms, loop = self._terms, self._loop
        for round in range(terms.rounds if self._arm != "no-memory" else 0):
            count = terms.practice_episodes
            played = await self._play("worker", loop.memories, PRACTICE + round * count, count)
            self._practice = [experience_of(self._kitchen, played, episode) for episode in range(count)]
            await loop.learn(round)
            self._ahead.clear()
            if not loop.ascent.climbing:  # a season cut short would read as a low score
                raise BudgetSpent("The budget is spent.")
        test = await self._play("worker", loop.memories, AUDIT, terms.test_episodes)
        self._oracle[loop.memories.key] = risk = float(test.risks.mean())
        episodes = loop.ascent.calls * (1 if self._arm in NOISY_GATES else terms.gate_episodes)
        season = _scored(self._kitchen, test.trace.served, risk=risk, gate_episodes=episodes)
        if self._seed - terms.first_seed < terms.audit:
            await self._audit(season, loop.proposals)
        if self._seed == terms.first_seed:
            season.memory = render(loop.memories.strategy + loop.memories.execution)
            trace = test.trace
            season.replay = Replay(actions=trace.actions[0].tolist(), macros=trace.macros[0].tolist(), roles=test.roles)
        season.unreadable = self._unreadable
        return season

    async def reflect(self, turn: Turn) -> Sequence[Edit]:
        read = (self._practice[number % len(self._practice)] for number in range(self._terms.proposals))
        return await gather(self._team.reflect(turn, experience, number) for number, experience in enumerate(read))

    async def judge(self, turn: Turn, memories: Memories, edit: Edit) -> str | None:
        self._judged += 1
        return await self._team.judge(memories, edit, self._judged)

    async def risk(self, probe: Probe[Memories]) -> float:
        """Both sides of a decision play the same new episodes. The noisy arms' probe is a single one."""
        if self._arm not in NOISY_GATES:
            count = self._terms.gate_episodes
            return float((await self._play("verifier", probe.candidate, GATE + probe.item * count, count)).risks.mean())
        risk = await self._single(probe.candidate, probe.item)
        if self._arm != "adaptive":
            return risk
        # Bets on a difference of a few hundredths would need thousands of episodes, so they are laid on who wins.
        return 0.5 + 0.5 * float(np.sign(risk - await self._single(self._loop.memories, probe.item)))

    async def _single(self, memories: Memories, item: int) -> float:
        count = min(self._team.episodes_at_once, NOISY_GATES[self._arm].cap())
        first = item - item % count
        if (memories.key, first) not in self._ahead:
            self._ahead[memories.key, first] = asyncio.create_task(
                self._play("verifier", memories, GATE + first, count)
            )
        return float((await self._ahead[memories.key, first]).risks[item - first])

    async def _audit(self, season: Season, proposals: Sequence[Proposal]) -> None:
        season.acceptance, season.risks = Acceptance(), [await self._oracle_risk(Memories())]
        for proposal in proposals:
            before, after = await self._oracle_risk(proposal.incumbent), await self._oracle_risk(proposal.candidate)
            season.acceptance.count(before - after, proposal.step.accepted)
            season.risks.append(after if proposal.step.accepted else before)
            season.accepted.append(proposal.step.accepted)

    async def _oracle_risk(self, memories: Memories) -> float:
        if memories.key not in self._oracle:
            played = await self._play("verifier", memories, AUDIT, self._terms.test_episodes)
            self._oracle[memories.key] = float(played.risks.mean())
        return self._oracle[memories.key]

    async def _play(self, role: str, memories: Memories, first: int, count: int) -> Played:
        played = await self._team.play(role, memories, range(first, first + count))
        self._unreadable += played.unreadable
        return played
