"""Answering the test questions by every method, and what each method's results come to."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pydantic import BaseModel

from jumar.engine.interval import Interval
from jumar.engine.model import RequestRefused
from jumar.engine.scorers import grade
from jumar.engine.scores import gain_interval, score_interval
from jumar.engine.sdag.batches import in_parallel
from jumar.engine.sdag.graph import Graph
from jumar.engine.sdag.panel import Method, Panel, Route
from jumar.engine.sdag.questions import Question
from jumar.engine.sdag.team import Consultation
from jumar.engine.task import Example, Task
from jumar.experiments.progress import progress
from jumar.experiments.sdag.profiling import OUTCOMES
from jumar.experiments.sdag.roster import OpenTeam


@dataclass(frozen=True)
class Case:
    example: Example
    question: Question
    route: Route
    labelled: Graph | None
    """The graph that its label gives."""


@dataclass(frozen=True, slots=True)
class Result:
    """A row of `results.parquet`."""

    method: str
    question: str
    repeat: int
    score: float
    outcome: str
    answer: str
    calls: int
    tokens: int
    seconds: float | None
    experts: list[str]
    fallbacks: list[str]


class MethodScore(BaseModel):
    accuracy: float
    low: float
    high: float
    gain: Interval | None
    """Over the baseline, on paired questions."""
    calls: float
    tokens: float
    seconds: float | None
    """All three for one question. Replies that were recorded, or that an earlier run paid for, have no seconds."""
    outcomes: dict[str, int]
    fallbacks: int
    """Answers for which a failed expert was replaced."""

    @classmethod
    def of(cls, results: Sequence[Result], baseline: Sequence[Result], groups: dict[str, str]) -> "MethodScore":
        """A question's repeats are one cluster."""
        scores, clusters = [each.score for each in results], [groups[each.question] for each in results]
        interval, counts = score_interval(scores, clusters), Counter(each.outcome for each in results)
        timed = [each.seconds for each in results if each.seconds is not None]
        return cls(
            accuracy=interval.estimate,
            low=interval.low,
            high=interval.high,
            gain=None if results is baseline else gain_interval([each.score for each in baseline], scores, clusters),
            calls=fmean(each.calls for each in results),
            tokens=fmean(each.tokens for each in results),
            seconds=fmean(timed) if timed else None,
            outcomes={outcome: counts[outcome] for outcome in OUTCOMES},
            fallbacks=sum(bool(each.fallbacks) for each in results),
        )


async def compare(
    team: OpenTeam,
    panel: Panel,
    task: Task,
    cases: Sequence[Case],
    methods: Sequence[Method],
    repeats: int,
    label_calls: int,
) -> dict[str, list[Result]]:
    """The methods take each question together, so their seconds are measured under the same load.

    A reply that several of them need is made once, and each is charged for it.
    """

    async def answer(work: tuple[Case, int, Method]) -> Result:
        case, repeat, method = work
        consultation = Consultation(team.members, replace(case.question, sample=repeat), team.timings)
        is_labelled = method.graph == "labels"
        route = Route(case.route.chances, case.labelled) if is_labelled and case.labelled else case.route
        try:
            reply = await panel.reply(method, consultation, route)
            graded = grade(task.scorer, case.example, reply, task.labels)
            score, outcome, given = graded.score, str(graded.kind), graded.answer[:200]
        except RequestRefused as refusal:
            score, outcome, given = 0.0, "failed", str(refusal)
        advance(1)
        steps = consultation.steps
        return Result(
            *(method.name, case.example.id, repeat, score, outcome, given),
            calls=len(steps) + label_calls * is_labelled,
            tokens=sum(step.prompt_tokens + step.reply_tokens for step in steps),
            seconds=consultation.seconds if steps and math.isfinite(consultation.seconds) else None,
            experts=sorted(step.expert for step in steps),
            fallbacks=consultation.fallbacks,
        )

    work = [(case, repeat, method) for case in cases for repeat in range(repeats) for method in methods]
    with progress("Answering", len(work)) as advance:
        results = await in_parallel(answer, work, team.width)
    return {method.name: results[index :: len(methods)] for index, method in enumerate(methods)}
