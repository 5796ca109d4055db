"""Choosing among a search's agents: the field halves as the questions double, so most answers go to the close calls.

The races that steer a search are short, and a chain of them drops good agents by bad luck. Here those get another turn.
"""

from collections.abc import Sequence

from pydantic import BaseModel

from jumar.engine.adas.agent import Agent
from jumar.engine.ascent import Ascent
from jumar.engine.climb import Score, settle
from jumar.engine.gate_settings import AscentSettings

FIRST_QUESTIONS = 32
ANSWERS_AN_AGENT = 56
"""A stage may hold this many answers for each agent that entered. Half of them are known from the stage before."""
FINALISTS = 3
DEVIATIONS = 1.5
"""An agent that trails the leader by more standard deviations than this is out."""


class Stage(BaseModel):
    questions: int
    agents: list[str]
    """The ids of those who took part, best first."""


async def play_off(
    entrants: Sequence[Agent], questions: int, settings: AscentSettings, score: Score[Agent]
) -> list[Stage]:
    """`entrants` come most promising first. A stage that a budget cuts short does not count."""
    exact = settings.model_copy(update={"rule": "strict", "budget": None})
    field, count, stages = list(entrants), 0, list[Stage]()
    while len(field) > 1 and count < questions:
        count = min(2 * count or FIRST_QUESTIONS, questions)
        field = field[: max(FINALISTS, round(ANSWERS_AN_AGENT * len(entrants) / count))]
        ascent = Ascent(field[0], exact, items=count, key=lambda agent: agent.id, lookahead=len(field))
        for _ in range(2):  # the first pass finds the leader, and the second measures the rest against it at no cost
            for agent in field:
                ascent.propose(agent)
            steps = await settle(ascent, score)
        if not ascent.climbing:
            break
        behind = {step.candidate: -step.gain.estimate * count for step in steps if step.gain}
        deviation = {step.candidate: ((step.disagreement or 0) * count + 1) ** 0.5 for step in steps}
        rest = sorted(behind, key=behind.__getitem__)
        stages.append(Stage(questions=count, agents=[ascent.incumbent.id, *rest]))
        close = [name for name in rest if behind[name] <= DEVIATIONS * deviation[name]]
        field = [ascent.incumbent, *(ascent.candidates[name] for name in close)]
    return stages
