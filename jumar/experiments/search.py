"""`jumar search`: discover an agent for a task."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import Field

from jumar.adapters.agents.export import exported
from jumar.adapters.agents.rehearsal import rehearse
from jumar.adapters.agents.runner import close_sandboxes
from jumar.engine.adas.agent import Agent
from jumar.engine.adas.answering import META, WORKER, Question, Response, Setup, is_grid_task
from jumar.engine.adas.archive import Entry, Standing
from jumar.engine.adas.finale import Finale, conclude
from jumar.engine.adas.plan import Plan
from jumar.engine.adas.playoff import Stage
from jumar.engine.adas.search import Search
from jumar.engine.adas.seeds import seed_agents
from jumar.engine.bout import Step
from jumar.engine.budget import Usage
from jumar.engine.concurrent import run_blocking
from jumar.engine.errors import InputError
from jumar.engine.roles import Role
from jumar.engine.task import Splits, Task
from jumar.experiments.agent_costs import search_calls
from jumar.experiments.agent_jobs import AgentJobSettings, experts_of, responder, task_content, write_results
from jumar.experiments.estimate import Calls, estimated
from jumar.experiments.job import Data, FilePath, Summary, finish, job, running
from jumar.experiments.models import Staff, open_staff, resumable
from jumar.experiments.progress import log
from jumar.store.archives import read_archive
from jumar.store.benchmarks import text_key
from jumar.store.runs import Run

BEST_FILE = "agent.py"
KEPT_FROM_RACES, KEPT_FROM_PLAY_OFF = 0.55, 0.35
"""Shares of a limit on calls or tokens."""


class SearchSettings(Plan, AgentJobSettings):
    data: Data = Field(kw_only=False)
    """Questions and their answers: a table, a benchmark's file, or a folder of either."""
    meta: Role = Role()
    seed_agent: list[FilePath] = Field(default_factory=list)
    """Your own agents, to start from beside the baselines: Python files that define `forward`, or archives."""
    baselines: bool = True
    """Start from all the standard agents. Without, only from Chain-of-Thought and your own."""


class Row(Entry):
    code: Annotated[str, Field(exclude=True)] = ""
    decision: Step | None = None
    gate: Standing | None = None
    """On the gate questions that its races and the play-off used."""
    test: Standing | None = None


class Best(Row):
    code: str = ""


class Searched(Finale, Summary):
    best: Best
    """The winner if its gain is certified, and otherwise the best seed."""
    archive: list[Row]
    play_off: list[Stage]
    strategy: str
    stopped: str
    warnings: list[str]
    questions: dict[str, int]
    calls: int
    usage: dict[str, Usage]


def _planned(settings: SearchSettings) -> Iterator[Calls | str]:
    task, splits, seeds = _inputs(settings)
    return search_calls(settings, settings.sandbox, task, splits, seeds)


@job(SearchSettings)
@estimated(_planned)
def search(settings: SearchSettings) -> Searched:
    """Have a meta-agent write agents for a task, race them in a sandbox, and certify the winner on held-out questions.

    The result is written to agent.py in the run folder, and runs without Jumar.
    """
    settings = settings.with_folder("search")
    task, splits, seeds = _inputs(settings)
    contents = {"data": task_content(task), "seed_agent": [seed.code for seed in seeds], **settings.deciding_roles()}
    with running("search", settings, **contents) as run, resumable(run):
        summary = run_blocking(_search(settings, task, splits, seeds, run))
        write_results(run)
        run.write(BEST_FILE, exported(summary.best, next(run.records("setup"))["setup"]).encode())
        return finish(run, summary)


def _inputs(settings: SearchSettings) -> tuple[Task, Splits, list[Agent]]:
    task = settings.read(settings.data)
    return task, settings.splits(task.examples, settings.seed, settings.repeats), _seeds(settings, task)


def _seeds(settings: SearchSettings, task: Task) -> list[Agent]:
    standard = seed_agents(task.scorer, grids=is_grid_task(task))
    own = [
        Agent.of(agent.name, agent.code, agent.thought)
        for path in settings.seed_agent
        for agent in read_archive(path).select([])
    ]
    if own and settings.strategy == "opro":
        raise InputError("--strategy opro rewrites one instruction, so it takes no --seed-agent.")
    seeds: dict[str, Agent] = {}
    for agent in [*standard[: None if settings.baselines and settings.strategy != "opro" else 1], *own]:
        seeds.setdefault(agent.id, agent)
    return list(seeds.values())


async def _search(settings: SearchSettings, task: Task, splits: Splits, seeds: Sequence[Agent], run: Run) -> Searched:
    async with open_staff(settings, run, WORKER, META, experts=True) as staff:
        setup = Setup.of(task, seed=settings.seed, sandbox=settings.sandbox, experts=experts_of(staff))
        respond = responder(staff.crew, setup)

        async def dry_run(code: str, question: Question, filler: str) -> Response:
            return await rehearse(code, setup, question, filler)

        try:
            course = Search(settings, task, splits, setup, seeds, staff.crew, respond, dry_run, run)
            await _check_own(course, seeds)
            _begin(settings, course, run)
            limits = settings.max_calls or 0, settings.max_tokens or 0
            with staff.budget.holding_back(*(KEPT_FROM_RACES * limit for limit in limits)):
                if settings.actors:
                    from jumar.actors.agent_search import Track

                    staff.hire(WORKER, META)
                    await Track(course, staff.models, respond).run()
                else:
                    await course.run()
            log.info("The search stopped because %s.", course.stopped)
            with staff.budget.holding_back(*(KEPT_FROM_PLAY_OFF * limit for limit in limits)):
                await course.choose()
            log.info("Scoring the winner, %a, on the test split.", course.winner.name)
            return _summary(course, await conclude(course, staff.budget), staff)
        finally:
            close_sandboxes()


async def _check_own(course: Search, seeds: Sequence[Agent]) -> None:
    """The first seed is Jumar's, so if that fails the sandbox is at fault."""
    standard = {agent.id for agent in seed_agents(course.task.scorer, grids=is_grid_task(course.task))[1:]}
    for seed in seeds:
        if seed.id not in standard and (fault := await course.designer.dry_run(seed)):
            raise InputError(f"The seed agent {seed.name!r} cannot run. {fault}")


def _begin(settings: SearchSettings, course: Search, run: Run) -> None:
    splits, role = course.splits, settings.role(WORKER)
    log.info("Questions: %d to learn from, %d to compare on, %d held out. %s", *map(len, splits), course.ascent.reach())
    if agents := sum(1 for _ in run.records("agent")):
        log.info("Resuming: the journal holds %d agents and %d answers.", agents, len(course.results.known))
    if next(run.records("setup"), None) is None:
        sampling = {"temperature": role.temperature, "top_p": role.top_p, "max_tokens": role.reply_tokens}
        setup: dict[str, Any] = course.setup.for_agent() | {
            "instruction": course.task.instruction,
            "model": role.model if isinstance(role.model, str) else "",
            "sampling": {name: value for name, value in sampling.items() if value is not None} | role.extra,
        }
        used = {each.group for each in (*splits.train, *splits.gate)}  # so a question's translations count as seen
        seen = [text_key(each.prompt) for each in course.task.examples if each.group in used]
        run.append("setup", setup=setup, seen=sorted(seen))


def _summary(course: Search, finale: Finale, staff: Staff) -> Searched:
    lineage, tested = course.lineage, {finale.best_seed: finale.before, finale.winner: finale.after}
    rows = [
        Row(**dict(entry), decision=lineage.steps.get(n), gate=lineage.standing(entry.id), test=tested.get(entry.id))
        for n, entry in enumerate(lineage.entries)
    ]
    best = rows[lineage.first[finale.winner if finale.certified else finale.best_seed].number]
    return Searched(
        **dict(finale),
        best=Best(**dict(best)),
        archive=rows,
        play_off=course.stages,
        strategy=course.plan.strategy,
        stopped=course.stopped,
        warnings=course.warnings,
        questions={name: len(part) for name, part in course.splits._asdict().items()},
        calls=staff.budget.total.calls,
        usage=dict(sorted(staff.budget.roles.items())),
    )
