"""One episode: allocate, work, reflect, and let the gate decide what is remembered."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from jumar.engine.bilevel import Acceptance, Arm, Bilevel, Turn
from jumar.engine.concurrent import gather
from jumar.engine.contest.agents import MEMORY_SIZE, Agents, Played, claims
from jumar.engine.contest.game import SUBMISSIONS, Baseline, Game, Shares, baseline, reward
from jumar.engine.crew import Crew
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.ledger import Probe
from jumar.engine.model import Models
from jumar.engine.notes import Edit, Memories, render
from jumar.engine.probes import BudgetSpent

MemoryArm = Literal[Arm, "stale-anchor"]
SLOW = 5
"""The orchestrator reflects once in so many rounds."""
REGRET_WEIGHT = 0.5
"""The whole regret weighs half as much as one wrong claim, so no plan can get a true claim refused."""


class Episode(BaseModel):
    rewards: list[float]
    switched: int | None = None
    """Rounds from the shift until most of the budget went to the new best worker."""
    risks: list[float] = []
    """The memories' risk at the start, and after each round."""
    acceptance: Acceptance = Field(default_factory=Acceptance)
    memory: str = ""


def play_baseline(name: Baseline, game: Game, seed: int) -> Episode:
    shares = list(baseline(name, game, seed))
    return Episode(
        rewards=[reward(each, game.caps(n)) for n, each in enumerate(shares)], switched=_switched(game, shares)
    )


async def play(arm: MemoryArm, game: Game, agents: Agents, crew: Crew) -> Episode:
    """The stale anchor is the grounded arm, with a verifier that wrongly takes the world for stationary."""
    contest = _Contest(game, agents, crew)
    gate = AscentSettings(rule="strict", stationary=arm == "stale-anchor")
    loop = Bilevel(
        contest,
        "grounded" if arm == "stale-anchor" else arm,
        Memories(),
        gate,
        workers=game.workers,
        slow=SLOW,
        cap=MEMORY_SIZE,
        items=1,
        seed=agents.seed,
    )
    episode = Episode(rewards=[], risks=[await contest.measure(loop.memories)])
    for round in range(game.rounds):
        await contest.act(loop.memories)
        for proposal in await loop.learn(round):
            if proposal.candidate != proposal.incumbent:
                gain = await contest.measure(proposal.incumbent) - await contest.measure(proposal.candidate)
                episode.acceptance.count(gain, proposal.step.accepted)
        if not loop.ascent.climbing:  # an episode cut short would read as a low score
            raise BudgetSpent("The budget is spent.")
        episode.risks.append(await contest.measure(loop.memories))
    episode.rewards = [played.reward for played in contest.history]
    episode.switched = _switched(game, [played.shares for played in contest.history])
    episode.memory = render(loop.memories.execution + loop.memories.strategy)
    return episode


class _Contest:
    def __init__(self, game: Game, agents: Agents, crew: Crew) -> None:
        self._game, self._agents, self._crew = game, agents, crew
        self._risks: dict[tuple[str, tuple[int, ...]], float] = {}
        self._judged = 0
        self.history: list[Played] = []

    async def act(self, memories: Memories) -> None:
        caps = self._game.caps(len(self.history))
        shares = await self._crew.run("orchestrator", self._agents.allocate, memories)
        work = (self._crew.run("worker", _work, self._agents, memories, worker, cap) for worker, cap in enumerate(caps))
        submitted, efforts = zip(*await gather(work), strict=True)
        self.history.append(Played(shares, submitted, efforts, reward(shares, efforts)))

    async def reflect(self, turn: Turn) -> Sequence[Edit]:
        role = "orchestrator" if turn.level == "strategy" else "worker"
        return await self._crew.run(role, self._agents.reflect, turn, self.history)

    async def risk(self, probe: Probe[Memories]) -> float:
        return await self.measure(probe.candidate)

    async def measure(self, memories: Memories) -> float:
        """In the world of the round just played. It is deterministic, so an equal probe is not made again."""
        caps = self._game.caps(max(len(self.history) - 1, 0))
        if (key := (memories.key, caps)) not in self._risks:
            self._risks[key] = await self._crew.run("verifier", _verify, self._agents, memories, caps)
        return self._risks[key]

    async def judge(self, turn: Turn, memories: Memories, edit: Edit) -> str | None:
        self._judged += 1
        return await self._crew.run(
            "verifier", self._agents.judge, turn, memories, edit, self.history[-1], self._judged
        )


async def _work(models: Models, agents: Agents, memories: Memories, worker: int, cap: int) -> tuple[int, int]:
    """What was submitted last, and what counted."""
    tried: list[tuple[int, int]] = []
    while len(tried) < SUBMISSIONS and (level := await agents.submit(models, memories, worker, tried)) is not None:
        tried.append((level, min(level, cap)))
    return tried[-1] if tried else (0, 0)


async def _verify(models: Models, agents: Agents, memories: Memories, probed: tuple[int, ...]) -> float:
    """The claims that a probe contradicts or finds missing, and the regret of planning with these memories."""
    wrong = sum(claims(memories.execution).get(worker) != cap for worker, cap in enumerate(probed))
    regret = 1 - reward(await agents.allocate(models, memories), probed) / max(probed)
    return round((wrong + REGRET_WEIGHT * max(regret, 0)) / (len(probed) + REGRET_WEIGHT), 12)


def _switched(game: Game, shares: Sequence[Shares]) -> int | None:
    if game.shift is None:
        return None
    best = game.later_caps.index(max(game.later_caps))
    return next((delay for delay, each in enumerate(shares[game.shift :]) if each[best] > 0.5), None)
