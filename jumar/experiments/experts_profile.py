"""`jumar experts profile`: each expert's accuracy in each subject."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from jumar.engine.budget import Usage
from jumar.engine.concurrent import run_blocking
from jumar.engine.errors import InputError
from jumar.engine.scores import score_interval
from jumar.engine.sdag.evidence import Evidence
from jumar.engine.settings import Count
from jumar.engine.task import Example, Task
from jumar.experiments.estimate import Plan, estimated
from jumar.experiments.job import FilePath, Summary, finish, job
from jumar.experiments.sdag.costs import planned_calls
from jumar.experiments.sdag.folder import content_of, hold_out, running_models, usage_of
from jumar.experiments.sdag.labelling import Labelling
from jumar.experiments.sdag.profiling import Exam
from jumar.experiments.sdag.roster import Roster, open_team
from jumar.experiments.sdag.router import Router, read_trained
from jumar.experiments.sdag.settings import GradingSettings, TrainedSettings
from jumar.store.routing import save_profile, save_router
from jumar.store.tasks import read_task


class ProfileSettings(GradingSettings, TrainedSettings):
    profile: FilePath | None = None
    """An earlier profile on the same questions. Only experts that are new or changed are asked."""
    router: FilePath | None = None
    """The folder of `sdag train`. It gives the subjects of questions that have none, and is copied into this run."""
    test_share: float = Field(default=0.2, ge=0, lt=1)
    """The part of the questions that no expert is asked, so that `sdag eval` can test on it."""
    limit: Count | None = None
    """The most questions to ask."""


class ExpertScore(BaseModel):
    accuracy: float
    low: float
    high: float
    subjects: dict[str, float]
    """Its weighted accuracy in each, shrunk toward its mean."""
    outcomes: dict[str, int]


class Profiled(Summary):
    experts: dict[str, ExpertScore]
    best: dict[str, str]
    """The expert for each subject."""
    questions: int
    reused: list[str]
    """The experts whose results came from the earlier profile."""
    is_recorded: bool
    calls: int
    usage: dict[str, Usage]


@dataclass(frozen=True)
class _Inputs:
    task: Task
    train: list[Example]
    roster: Roster
    labelling: Labelling
    router: Router | None
    earlier: Evidence | None


def _read(settings: ProfileSettings) -> _Inputs:
    task, roster = read_task(settings.data, settings.columns, settings.scorer), Roster.read(settings, settings.recorded)
    router, earlier = read_trained(settings)
    train, _ = hold_out(roster.answerable(task.examples), settings.seed, settings.test_share)
    subjects = router.card.subjects if router else earlier.subjects if earlier else ()
    return _Inputs(task, train, roster, Labelling(settings, task.examples, subjects), router, earlier)


def _plan(settings: ProfileSettings) -> Plan:
    given = _read(settings)
    count, labelling = given.labelling.planned(given.train, settings.limit)
    yield labelling
    for name in given.roster.unprofiled(given.earlier) if given.roster.pool else ():
        yield planned_calls(settings, f"expert {name}", given.train, count)


@job(ProfileSettings)
@estimated(_plan)
def experts_profile(settings: ProfileSettings) -> Profiled:
    """Ask every expert the same questions, and measure its accuracy in each subject."""
    given = _read(settings)
    roster, router, labelling = given.roster, given.router, given.labelling
    contents = {
        "data": content_of(given.task.examples),
        "labels": labelling.content(),
        **dict.fromkeys(("pool", "recorded"), roster.content()),
        "router": router and router.card,
        "profile": given.earlier,
    }
    new = roster.only(roster.unprofiled(given.earlier))
    with running_models("experts profile", settings, **contents) as run, new.placed(settings) as layout:
        if not (examples := labelling.select(run, given.train, settings.limit)):
            raise InputError(f"No training question has {settings.min_subjects} subjects.")
        exam = Exam.of(settings, given.task, examples, labelling, router)
        if given.earlier and given.earlier.exam != exam.blank.exam:
            raise InputError(
                "The earlier profile was made on other questions or sampling settings. Repeat the settings of its "
                "command, or leave out --profile."
            )

        async def sit() -> Evidence:
            async with open_team(settings, run, new, layout) as team:
                return await exam.sit(team, new)

        records = (given.earlier.experts if given.earlier else {}) | run_blocking(sit()).experts
        evidence = exam.blank.model_copy(update={"experts": records}).only(roster.routed)
        save_profile(run, evidence)
        if router:
            save_router(run, router.card, router.arrays)
        profile, usage, groups = evidence.profile(), usage_of(run), [example.group for example in exam.examples]
        scores = {
            name: ExpertScore(
                accuracy=(interval := score_interval(record.scores, groups)).estimate,
                low=interval.low,
                high=interval.high,
                subjects=dict(zip(profile.subjects, row.tolist(), strict=True)),
                outcomes=record.kinds,
            )
            for (name, record), row in zip(evidence.experts.items(), profile.accuracy, strict=True)
        }
        summary = Profiled(
            experts=scores,
            best={subject: profile.ranking(subject)[0] for subject in profile.subjects},
            questions=len(exam.examples),
            reused=[name for name in roster.routed if name not in new.routed],
            is_recorded=roster.pool is None,
            calls=sum(role.calls for role in usage.values()),
            usage=usage,
        )
        return finish(run, summary)
