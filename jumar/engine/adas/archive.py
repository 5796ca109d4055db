"""Every agent that a search has met and every answer that one gave. Nothing is changed or dropped once it is in."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from pydantic import BaseModel

from jumar.engine.adas.agent import Agent
from jumar.engine.adas.answering import Question, Respond, Result, graded
from jumar.engine.concurrent import gather
from jumar.engine.ledger import Journal
from jumar.engine.scores import score_interval
from jumar.engine.task import Example, Task


class Entry(Agent):
    """The journal's record of kind `agent`."""

    number: int
    generation: int = 0
    """0 for a seed. A repair shares the generation of what it repairs."""
    parent: str | None = None
    repairs: int = 0
    fault: str | None = None
    """Why it was not raced."""


class Standing(BaseModel):
    """An agent's mean score on some questions, with a 95% interval, and its mean cost."""

    score: float
    low: float
    high: float
    questions: int
    calls: float
    tokens: float
    outcomes: dict[str, int]

    @classmethod
    def of(cls, examples: Sequence[Example], results: Sequence[Result]) -> "Standing":
        interval = score_interval([result.score for result in results], [example.group for example in examples])
        return cls(
            score=interval.estimate,
            low=interval.low,
            high=interval.high,
            questions=len(results),
            calls=fmean(result.calls for result in results),
            tokens=fmean(result.tokens for result in results),
            outcomes=dict(sorted(Counter(result.outcome for result in results).items())),
        )


class Results:
    """Each agent meets each question once, even across restarts. These are the journal's records of kind `result`."""

    def __init__(self, task: Task, respond: Respond, journal: Journal) -> None:
        self._task, self._respond, self._journal = task, respond, journal
        self._running: dict[tuple[str, str], asyncio.Event] = {}
        self.known = {(record["agent"], record["question"]): Result(**record) for record in journal.records("result")}

    async def of(self, agent: Agent, example: Example, split: str, respond: Respond | None = None) -> Result:
        key = agent.id, example.id
        while key in self._running:
            await self._running[key].wait()
        if key not in self.known:
            self._running[key] = asyncio.Event()
            try:
                response = await (respond or self._respond)(agent.code, Question.of(self._task, example))
                self.known[key] = result = graded(self._task, example, response)
                place = {"agent": agent.id, "question": example.id, "split": split}
                self._journal.append("result", **place, **result.model_dump(exclude_defaults=True))
            finally:
                self._running.pop(key).set()
        return self.known[key]

    async def over(self, agent: Agent, examples: Iterable[Example], split: str) -> list[Result]:
        return await gather(self.of(agent, example, split) for example in examples)

    def standing(self, agent_id: str, examples: Sequence[Example]) -> Standing | None:
        """On questions that the agent has met."""
        return Standing.of(examples, [self.known[agent_id, each.id] for each in examples]) if examples else None


def frontier(standings: Mapping[str, Standing]) -> list[str]:
    """The agents that no other beats at the same cost or less, cheapest first."""
    best: list[str] = []
    for name in sorted(standings, key=lambda name: (standings[name].tokens, -standings[name].score)):
        if not best or standings[name].score > standings[best[-1]].score:
            best.append(name)
    return best
