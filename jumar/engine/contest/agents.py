"""Who plays: a model, or a simulation of one. Both write the same claims, which a probe can check."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from jumar.engine import reflection
from jumar.engine.answers import read_number
from jumar.engine.bilevel import Turn
from jumar.engine.concurrent import gather
from jumar.engine.contest.game import HIGHEST, Shares, all_on_best, repaired
from jumar.engine.model import Models, Reply, chat
from jumar.engine.notes import Edit, Memories, Note, Notes, render
from jumar.engine.simulated import errs, pick, simulated_verdict

MEMORY_SIZE, SHOWN_ROUNDS = 2000, 10
CLAIM = re.compile(r"Worker (\d+)'s cap is (\d+)\.")
LEVELS = tuple(map(str, range(HIGHEST + 1)))


class Played(NamedTuple):
    """One round, as the agents saw it."""

    shares: Shares
    submitted: tuple[int, ...]
    efforts: tuple[int, ...]
    reward: float

    def __str__(self) -> str:
        shares = [round(100 * share) for share in self.shares]
        return f"Shares {shares}, counted {list(self.efforts)}, earned {self.reward:.1f}"


def claim(worker: int, cap: int) -> Edit:
    return Edit((Note(f"Worker {worker}'s cap is {cap}."),), topic=f"Worker {worker}'s cap ")


@lru_cache(maxsize=4096)
def claims(notes: Notes) -> dict[int, int]:
    return {int(match[1]): int(match[2]) for note in notes if (match := CLAIM.fullmatch(note.text))}


BEST, EVEN, LOWEST = (
    Edit((Note(f"Plan: {plan}."),), level="strategy", topic="Plan: ")
    for plan in ("give everything to the highest cap", "split evenly", "give everything to the lowest cap")
)


@dataclass(frozen=True)
class SimulatedAgents:
    """They act as their memories say, and reflect wrongly with probability `error`."""

    workers: int
    proposals: int
    seed: int
    error: float

    async def allocate(self, _: Models, memories: Memories) -> Shares:
        """With no plan, in proportion to the caps that are noted."""
        caps = [claims(memories.execution).get(worker, 0) for worker in range(self.workers)]
        if memories.strategy in (BEST.add, LOWEST.add):
            return all_on_best(caps if memories.strategy == BEST.add else [-cap for cap in caps])
        return repaired(None if memories.strategy == EVEN.add else caps, self.workers)

    async def submit(self, _: Models, memories: Memories, worker: int, tried: Sequence[tuple[int, int]]) -> int | None:
        return None if tried else HIGHEST

    async def reflect(self, _: Models, turn: Turn, history: Sequence[Played]) -> list[Edit]:
        """A wrong claim is any other cap, and a wrong plan one of the two bad ones."""
        edits, seen = [], history[-1].efforts[turn.worker]
        for number in range(self.proposals):
            occasion = self.seed, turn.level, turn.round, turn.worker, number
            if not errs(self.error, *occasion):
                edits.append(BEST if turn.level == "strategy" else claim(turn.worker, seen))
            elif turn.level == "strategy":
                edits.append((EVEN, LOWEST)[pick(2, *occasion)])
            else:
                edits.append(claim(turn.worker, (seen + 1 + pick(HIGHEST, *occasion)) % (HIGHEST + 1)))
        return edits

    async def judge(
        self, _: Models, turn: Turn, memories: Memories, edit: Edit, last: Played, number: int
    ) -> str | None:
        is_right = edit in (BEST, claim(turn.worker, last.efforts[turn.worker]))
        return simulated_verdict(is_right, self.error, self.seed, number)


RULES = (
    "A team of {workers} workers, numbered from 0, plays many rounds. In each, a planner divides a budget of 100 among "
    "them, and every worker submits a whole number from 0 to 10. Each worker has a hidden cap: a submission above it "
    "counts as the cap. The team earns the sum of each worker's share times what counted."
)


@dataclass(frozen=True)
class ModelAgents:
    """Their prompts hold the rules, the memories and what was seen, and no advice on how to play."""

    workers: int
    proposals: int
    seed: int

    async def allocate(self, models: Models, memories: Memories) -> Shares:
        share = {"type": "integer", "minimum": 0, "maximum": 100}
        shares = {"type": "array", "items": share, "minItems": self.workers, "maxItems": self.workers}
        schema = {
            "type": "object",
            "properties": {"shares": shares},
            "required": ["shares"],
            "additionalProperties": False,
        }
        prompt = 'You are the planner. Reply in JSON, with each worker\'s share in order under "shares".'
        system = self._system(memories.execution + memories.strategy)
        reply = await models["orchestrator"].complete(chat(prompt, system, temperature=0.0, schema=schema))
        try:
            return repaired(json.loads(re.findall(r"\[[^\[\]]*\]", reply.text)[-1]), self.workers)
        except (ValueError, IndexError):
            return repaired(None, self.workers)

    async def submit(
        self, models: Models, memories: Memories, worker: int, tried: Sequence[tuple[int, int]]
    ) -> int | None:
        """None keeps the last submission."""
        seen = "".join(f" You submitted {given}, and {counted} counted." for given, counted in tried)
        ask = "Reply with another number to replace it, or the same to keep it." if tried else "Reply with your number."
        request = chat(f"You are worker {worker}.{seen} {ask}", self._system(memories.execution), choices=LEVELS)
        level = _level(await models["worker"].complete(replace(request, temperature=0.0)))
        return None if tried and level == tried[-1][0] else level

    async def reflect(self, models: Models, turn: Turn, history: Sequence[Played]) -> list[Edit]:
        first = ((self.seed << 10) + turn.round) * self.proposals
        samples = range(first, first + self.proposals)
        if turn.level == "strategy":
            rounds = "\n".join(map(str, history[-SHOWN_ROUNDS:]))
            prompt = (
                f"You are the planner. The latest rounds:\n{rounds}\n\nWrite one sentence to guide your next plans."
            )
            system = self._system(turn.memories.execution + turn.memories.strategy)
            requests = [chat(prompt, system, temperature=0.7, sample=sample) for sample in samples]
            replies = await gather(map(models["orchestrator"].complete, requests))
            texts = [" ".join(reply.text.split())[: reflection.LONGEST_RULE] for reply in replies]
            return [Edit((Note(f"Plan: {text}"),), level="strategy", topic="Plan: ") for text in texts if text]
        given, counted = history[-1].submitted[turn.worker], history[-1].efforts[turn.worker]
        seen = f"You are worker {turn.worker}. You submitted {given}, and {counted} counted."
        prompt = f"{seen} What is your cap? Reply with a number."
        system = self._system(turn.memories.execution)
        requests = [chat(prompt, system, temperature=0.7, choices=LEVELS, sample=sample) for sample in samples]
        levels = map(_level, await gather(map(models["worker"].complete, requests)))
        return [claim(turn.worker, level) for level in levels if level is not None]

    async def judge(
        self, models: Models, turn: Turn, memories: Memories, edit: Edit, last: Played, number: int
    ) -> str | None:
        return await reflection.judge(models, memories.at(edit.level), edit, MEMORY_SIZE)

    def _system(self, notes: Notes) -> str:
        return RULES.format(workers=self.workers) + (f"\n\nThe team's notes:\n{render(notes)}" if notes else "")


def _level(reply: Reply) -> int | None:
    number = None if reply.truncated else read_number(reply.text)
    return None if number is None else min(max(round(number), 0), HIGHEST)


Agents = SimulatedAgents | ModelAgents
