"""`jumar sdag route`: a question's graph and experts, with no expert called."""

from pydantic import Field

from jumar.engine.errors import InputError
from jumar.engine.sdag.panel import Plan
from jumar.experiments.job import Data, JobSettings, Summary, finish, job, running
from jumar.experiments.sdag.folder import content_of, read_questions
from jumar.experiments.sdag.router import read_trained
from jumar.experiments.sdag.settings import TrainedSettings
from jumar.store.routing import save_profile
from jumar.store.tasks import Columns


class RouteSettings(JobSettings, TrainedSettings):
    question: str | None = Field(default=None, kw_only=False)
    """The question."""
    data: Data = None
    """A table of questions, in place of one."""
    columns: Columns = Columns()


class Routed(Plan):
    id: str
    question: str


class Routes(Summary):
    routes: list[Routed]


@job(RouteSettings)
def sdag_route(settings: RouteSettings) -> Routes:
    """Show the subjects that a question needs, how they feed each other and, given a profile, who would answer."""
    examples = read_questions(settings.question, settings.data, settings.columns).examples
    router, evidence = read_trained(settings)
    if router is None:
        raise InputError("Give --router, the folder of `jumar sdag train`, or a --profile that was made with one.")
    with running("sdag route", settings, data=content_of(examples), router=router.card, profile=evidence) as run:
        prediction = router.predict_texts([example.prompt for example in examples])
        profile = evidence.profile() if evidence else None
        routes = [
            Routed(id=example.id, question=example.prompt, **dict(Plan.of(prediction.graph(row), profile)))
            for row, example in enumerate(examples)
        ]
        if evidence and run.path:
            save_profile(run, evidence)
        return finish(run, Routes(routes=routes))
