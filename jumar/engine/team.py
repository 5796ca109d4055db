"""One episode of a user's team: the orchestrator decomposes, workers respond on a workboard, the verifier scores.

A team is a class with these methods. Those that may be async may also take `model`.

    decompose(example, strategy) -> candidate decompositions, each a list of subtasks       (sync or async)
    respond(subtask, workboard, memory) -> an output; the workboard lists (subtask, output)  (sync or async)
    value(example, work) -> the worth of some or all (subtask, output) pairs, and optionally a diagnostic
    outputs(subtask) -> every output that it could have, for exact coupling                 (optional)
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from jumar.engine.attempts import KEPT_CHARACTERS, Attempt, as_text, clipped, read_score, show
from jumar.engine.concurrent import gather, in_thread
from jumar.engine.coupling import TOLERANCE, Coupling, measure
from jumar.engine.crew import Crew
from jumar.engine.errors import JumarError
from jumar.engine.model import Models
from jumar.engine.notes import Memories, MemoryText, Notes
from jumar.engine.scorers import Grade
from jumar.engine.task import Example
from jumar.engine.user_calls import AgentModel, Code, Crashed, call_user

METHODS = ("decompose", "respond", "value")
MAX_PLANS, MAX_WORKERS, MAX_SWEEPS = 16, 64, 4

Work = list[tuple[Any, Any]]


@dataclass(frozen=True)
class Episode(Attempt):
    couplings: tuple[Coupling, ...] = ()
    """One for each candidate decomposition."""
    chosen: int = 0
    moves: int = 0


@dataclass
class _Play:
    team: Code
    crew: Crew
    memories: Memories
    example: Example
    draw: int
    costs: list[tuple[int, int]] = field(default_factory=list)

    async def ask(self, role: str, method: str, notes: Notes, *arguments: Any) -> Any:
        result, *cost = await self.crew.run(role, _act, self.team, role, method, arguments, notes, self.draw)
        self.costs.append((cost[0], cost[1]))
        return result

    async def respond(self, subtask: Any, workboard: Work) -> Any:
        return await self.ask("worker", "respond", self.memories.execution, subtask, workboard)

    async def value(self, work: Work, highest: float = math.inf) -> tuple[float, str]:
        return await self.crew.run("verifier", _value, self.team, self.example, work, highest)

    async def open(self, plan: Sequence[Any]) -> tuple[list[Any], Coupling]:
        """Each worker's first response, and the coupling that those show."""
        outputs = await gather(self.respond(subtask, []) for subtask in plan)
        return outputs, await self.crew.run("verifier", _measure, self.team, self.example, plan, outputs)

    async def improve(self, plan: Sequence[Any], outputs: list[Any], slack: float) -> int:
        """Better responses, in turn, until a sweep moves no one. Past the slack a move cannot hurt the team."""
        payoffs = [payoff for payoff, _ in await gather(self.value([pair]) for pair in zip(plan, outputs, strict=True))]
        moves = 0
        for _ in range(MAX_SWEEPS):
            before = moves
            for worker, subtask in enumerate(plan):
                response = await self.respond(subtask, list(zip(plan, outputs, strict=True)))
                payoff, _ = await self.value([(subtask, response)])
                if payoff - payoffs[worker] > slack + TOLERANCE:
                    outputs[worker], payoffs[worker], moves = response, payoff, moves + 1
            if moves == before:
                break
        return moves


async def play(team: Code, crew: Crew, memories: Memories, example: Example, draw: int) -> Episode:
    """The workboard holds outputs alone, and lasts one episode, so no note reaches a prompt by way of it."""
    episode = _Play(team, crew, memories, example, draw)
    try:
        plans = await episode.ask("orchestrator", "decompose", memories.strategy, show(example))
        if not _is_list(plans, MAX_PLANS) or not all(_is_list(plan, MAX_WORKERS) for plan in plans):
            raise Crashed(f"decompose must give 1 to {MAX_PLANS} lists, each of 1 to {MAX_WORKERS} subtasks.")
        opened = await gather(map(episode.open, plans))
        chosen = max(range(len(plans)), key=lambda index: round(opened[index][1].guarantee, 9))
        outputs, coupling = opened[chosen]
        moves = await episode.improve(plans[chosen], outputs, coupling.slack)
    except Crashed as error:
        return Episode(Grade(0.0, "crashed", diagnostic=str(error)))
    work = list(zip(plans[chosen], outputs, strict=True))
    score, diagnostic = await episode.value(work, highest=1.0)
    couplings = tuple(coupling for _, coupling in opened)
    ranking = "; ".join(
        f"{as_text(plan)} promised {each.guarantee:.2f}" for plan, each in zip(plans, couplings, strict=True)
    )
    calls, tokens = map(sum, zip(*episode.costs, strict=True))
    output, trace = (clipped(text, KEPT_CHARACTERS) for text in (as_text(work), ranking))
    return Episode(Grade.of(score, "", diagnostic), output, trace, calls, tokens, couplings, chosen, moves)


def _is_list(value: Any, longest: int) -> bool:
    return isinstance(value, list | tuple) and 1 <= len(value) <= longest


@cache
def _instance(kind: type) -> Any:
    return kind()


async def _act(
    models: Models, team: Code, role: str, method: str, arguments: tuple[Any, ...], notes: Notes, draw: int
) -> tuple[Any, int, int]:
    model = AgentModel(models, role, draw)
    function = getattr(_instance(team.function()), method)
    result = await call_user(function, *arguments, MemoryText.of(notes), patience=team.patience, model=model)
    return result, model.calls, model.tokens


def _valued(team: Code, example: Example, work: Work, highest: float = math.inf) -> tuple[float, str]:
    try:
        result = _instance(team.function()).value(show(example, with_answer=True), work)
    except Exception as error:  # the verifier's fault is not the agents'
        raise JumarError(f"The team's `value` failed on example {example.id}: {error!r}") from None
    return read_score(result, f"On example {example.id} the team's `value`", highest)


async def _value(_: Models, team: Code, example: Example, work: Work, highest: float) -> tuple[float, str]:
    return await in_thread(_valued, team, example, work, highest)


async def _measure(_: Models, team: Code, example: Example, plan: Sequence[Any], given: Sequence[Any]) -> Coupling:
    def value(outputs: dict[int, Any]) -> float:
        return _valued(team, example, [(plan[worker], output) for worker, output in outputs.items()])[0]

    every = getattr(_instance(team.function()), "outputs", lambda subtask: ())
    outputs = [[output, *every(subtask)] for subtask, output in zip(plan, given, strict=True)]
    return await in_thread(measure, value, outputs)
