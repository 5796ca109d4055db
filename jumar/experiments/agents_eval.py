"""`jumar agents eval`: score archived agents on any data, with any model."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field

from jumar.adapters.agents.runner import close_sandboxes
from jumar.cluster.session import has_cluster
from jumar.engine.adas.answering import WORKER, Result, Setup, repeated
from jumar.engine.adas.archive import Results, Standing
from jumar.engine.adas.plan import spread
from jumar.engine.budget import Usage
from jumar.engine.concurrent import gather, run_blocking
from jumar.engine.errors import InputError
from jumar.engine.interval import Interval
from jumar.engine.probes import BudgetSpent
from jumar.engine.scores import gain_interval
from jumar.engine.settings import Count
from jumar.engine.task import Example, Task, shuffled
from jumar.experiments.agent_costs import evaluation_calls
from jumar.experiments.agent_jobs import AgentJobSettings, experts_of, responder, task_content, write_results
from jumar.experiments.estimate import Calls, estimated
from jumar.experiments.job import Data, Summary, finish, job, running
from jumar.experiments.models import open_staff, resumable
from jumar.experiments.progress import progress
from jumar.store.archives import Archived, read_archive
from jumar.store.benchmarks import text_key
from jumar.store.runs import Run

AGENTS_AT_ONCE = 2
"""The next agent fills the server while the last one's slowest questions end."""


class EvalSettings(AgentJobSettings):
    archive: Data = Field(kw_only=False)
    """A search's folder, a JSON archive, or a Python file that defines `forward`."""
    data: Data = Field(kw_only=False)
    """Questions and their answers: a table, a benchmark's file, or a folder of either."""
    agent: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=list)
    """Which agents, by number, id, name or `best`. By default all."""
    limit: Count | None = None
    """The most questions, drawn at random."""
    unseen: bool = True
    """Leave out the questions that the search learnt from or chose on."""


class Scored(Standing):
    number: int
    id: str
    name: str
    errors: int
    """Questions on which it crashed or passed a limit. They score 0."""
    first_error: str
    gain: Interval | None
    """Over the first agent, on paired questions."""


class Unfinished(BaseModel):
    number: int
    name: str


class Evaluated(Summary):
    agents: list[Scored]
    unfinished: list[Unfinished]
    """Those that the budget did not reach."""
    questions: int
    left_out: int
    calls: int
    usage: dict[str, Usage]

    @property
    def exit_status(self) -> int:
        return int(bool(self.unfinished))


def _inputs(settings: EvalSettings) -> tuple[Task, list[Example], list[Archived], int]:
    """The task, the questions to ask, the agents, and how many questions the search had used."""
    archive = read_archive(settings.archive)
    agents, seen = archive.select(settings.agent), set(archive.seen if settings.unseen else ())
    task = settings.read(settings.data)
    used = {example.group for example in task.examples if text_key(example.prompt) in seen} if seen else ()
    fresh = [example for example in task.examples if example.group not in used]
    if not fresh:
        raise InputError("The search used all of these questions. To score on them anyway, give --no-unseen.")
    examples = repeated(spread(shuffled(fresh, settings.seed), settings.limit), settings.repeats)
    return task, examples, agents, len(task.examples) - len(fresh)


def _planned(settings: EvalSettings) -> Iterator[Calls | str]:
    task, examples, agents, _ = _inputs(settings)
    return evaluation_calls(settings.sandbox, task, examples, agents)


@job(EvalSettings)
@estimated(_planned)
def agents_eval(settings: EvalSettings) -> Evaluated:
    """Run the agents of an archive on a data set, each in a sandbox, and score them."""
    task, examples, agents, left_out = _inputs(settings)
    role = settings.role(WORKER)
    is_served = not settings.pool and (role.base_url or not isinstance(role.model, str))
    if is_served and not has_cluster(settings.address):
        settings = settings.model_copy(update={"actors": False})  # one process keeps a server as busy as Ray would
    settings = settings.with_folder("agents eval")
    contents = {"data": task_content(task), "archive": [agent.code for agent in agents], **settings.deciding_roles()}
    with running("agents eval", settings, **contents) as run, resumable(run):
        results, usage = run_blocking(_evaluate(settings, task, examples, agents, run))
        write_results(run)
        done = [(agent, got) for agent, got in zip(agents, results, strict=True) if got]
        summary = Evaluated(
            agents=[_scored(agent, examples, got, done[0][1]) for agent, got in done],
            unfinished=[Unfinished(**dict(agent)) for agent, got in zip(agents, results, strict=True) if not got],
            questions=len(examples),
            left_out=left_out,
            calls=sum(role.calls for role in usage.values()),
            usage=usage,
        )
        return finish(run, summary)


async def _evaluate(
    settings: EvalSettings, task: Task, examples: Sequence[Example], agents: Sequence[Archived], run: Run
) -> tuple[list[list[Result]], dict[str, Usage]]:
    async with open_staff(settings, run, WORKER, experts=True) as staff:
        setup = Setup.of(task, seed=settings.seed, sandbox=settings.sandbox, experts=experts_of(staff))
        results = Results(task, responder(staff.crew, setup), run)
        has_budget = settings.max_calls or settings.max_tokens
        turns = asyncio.Semaphore(1 if has_budget else AGENTS_AT_ONCE)

        async def answer(agent: Archived, example: Example) -> Result:
            result = await results.of(agent, example, "all")
            advance(1)
            return result

        async def evaluate(agent: Archived) -> list[Result]:
            async with turns:
                with suppress(BudgetSpent):
                    return await gather(answer(agent, example) for example in examples)
                return []

        try:
            with progress("Answering", len(agents) * len(examples)) as advance:
                return await gather(map(evaluate, agents)), dict(staff.budget.roles)
        finally:
            close_sandboxes()


def _scored(agent: Archived, examples: Sequence[Example], results: list[Result], first: list[Result]) -> Scored:
    errors = [result.error for result in results if result.error]
    old, new = ([result.score for result in side] for side in (first, results))
    return Scored(
        **dict(Standing.of(examples, results)),
        **agent.model_dump(include={"number", "id", "name"}),
        errors=len(errors),
        first_error=errors[0] if errors else "",
        gain=None if results is first else gain_interval(old, new, [example.group for example in examples]),
    )
