"""`jumar sdag ask`: answer questions through a pool."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from jumar.engine.budget import Usage
from jumar.engine.concurrent import run_blocking
from jumar.engine.errors import InputError
from jumar.engine.model import RequestRefused
from jumar.engine.sdag.batches import in_parallel
from jumar.engine.sdag.panel import Answer, Method, Panel
from jumar.engine.sdag.questions import Question
from jumar.engine.sdag.team import Consultation
from jumar.engine.task import Task
from jumar.experiments.estimate import Plan, estimated
from jumar.experiments.job import Data, Summary, finish, job
from jumar.experiments.progress import progress
from jumar.experiments.sdag.costs import planned_answers
from jumar.experiments.sdag.folder import content_of, read_questions, running_models, usage_of
from jumar.experiments.sdag.roster import Roster, open_team
from jumar.experiments.sdag.router import Router, require_trained, routes_of
from jumar.experiments.sdag.settings import AskingSettings, CascadeSettings, TrainedSettings
from jumar.store.routing import save_profile
from jumar.store.tasks import Columns


class AskSettings(AskingSettings, TrainedSettings, CascadeSettings):
    question: str | None = Field(default=None, kw_only=False)
    """The question."""
    data: Data = None
    """A table of questions, in place of one."""
    columns: Columns = Columns()
    method: str = "sdag"
    """How to answer: sdag, cascade, or any other method of `sdag eval`."""


class Answered(Answer):
    id: str
    question: str
    answer: str | None
    """What the text marks as its answer."""


class Refused(BaseModel):
    id: str
    reason: str


class Answers(Summary):
    answers: list[Answered]
    refused: list[Refused]
    """Questions that no expert would take."""
    calls: int
    usage: dict[str, Usage]

    @property
    def exit_status(self) -> int:
        return int(bool(self.refused))


@dataclass(frozen=True)
class _Inputs:
    task: Task
    method: Method
    roster: Roster
    router: Router
    panel: Panel


def _read(settings: AskSettings) -> _Inputs:
    task, method = read_questions(settings.question, settings.data, settings.columns), Method.parse(settings.method)
    if method.graph == "labels":
        raise InputError(f"{method.name} needs labelled questions, so only `sdag eval` runs it.")
    if settings.model is not None:
        raise InputError("Questions go to the pool's experts. For one model, give --method cot:MODEL and no --model.")
    roster = Roster.read(settings, named=[method.expert] if method.expert else [])
    router, evidence = require_trained(settings)
    return _Inputs(task, method, roster, router, Panel(roster.profiled_in(evidence), settings.call_budget))


def _plan(settings: AskSettings) -> Plan:
    given = _read(settings)
    examples, experts = given.task.examples, len(given.roster.routed)
    yield from planned_answers(settings, [given.method], examples, len(examples), experts, settings.call_budget)


@job(AskSettings)
@estimated(_plan)
def sdag_ask(settings: AskSettings) -> Answers:
    """Answer a question, or a file of them, with the right few experts of a pool."""
    given = _read(settings)
    roster, method, examples = given.roster, given.method, given.task.examples
    trained = {"router": given.router.card, "profile": given.panel.evidence}
    with (
        running_models("sdag ask", settings, data=content_of(examples), pool=roster.content(), **trained) as run,
        roster.placed(settings) as layout,
    ):
        routes = routes_of(given.router.predict_texts([example.prompt for example in examples]))

        async def answer_all() -> list[Answered | Refused]:
            async def answer(row: int) -> Answered | Refused:
                example = examples[row]
                question = Question.typed(example.prompt, **settings.sampling())
                consultation = Consultation(team.members, question)
                try:
                    reply = await given.panel.reply(method, consultation, routes[row])
                except RequestRefused as refusal:
                    return Refused(id=example.id, reason=str(refusal))
                finally:
                    advance(1)
                told = Answer.of(reply, consultation, method, routes[row])
                return Answered(id=example.id, question=example.prompt, answer=question.shown(reply), **dict(told))

            async with open_team(settings, run, roster, layout) as team:
                with progress("Answering", len(examples)) as advance:
                    return await in_parallel(answer, range(len(examples)), team.width)

        results, usage = run_blocking(answer_all()), usage_of(run)
        answers = [result for result in results if isinstance(result, Answered)]
        save_profile(run, given.panel.evidence)
        run.write_table("answers", {name: [getattr(a, name) for a in answers] for name in ("id", "answer", "text")})
        summary = Answers(
            answers=answers,
            refused=[result for result in results if isinstance(result, Refused)],
            calls=sum(role.calls for role in usage.values()),
            usage=usage,
        )
        return finish(run, summary)
