"""The settings and input of `sdag eval`, read and checked before anything is spent."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from jumar.adapters.routing.encoder import open_encoder
from jumar.engine.errors import InputError, unknown_name
from jumar.engine.sdag.evidence import Evidence
from jumar.engine.sdag.panel import ABLATIONS, KINDS, PASSING_TEXT, Method
from jumar.engine.settings import Count
from jumar.engine.task import Example, Task, split
from jumar.experiments.job import Data
from jumar.experiments.sdag.folder import content_of, hold_out
from jumar.experiments.sdag.labelling import Labelling
from jumar.experiments.sdag.roster import Roster
from jumar.experiments.sdag.router import Router, read_trained, stem_of
from jumar.experiments.sdag.settings import CascadeSettings, GradingSettings, TrainedSettings, TrainingSettings
from jumar.store.tasks import read_task

USUAL_BASELINE = "best-single"
ONLY_IF_FREE = ("moe:paper", "moe:random")


class EvalSettings(GradingSettings, TrainingSettings, TrainedSettings, CascadeSettings):
    methods: list[str] = Field(default_factory=list)
    """Any of sdag, cascade, best-single, vote, moe, symbolic-moe, cot, self-refine and debate; by default all of them.
    Also cot:MODEL and the like, sdag:network|labels|full:profile|paper|random, and `ablations` for those nine."""
    baseline: str | None = None
    """The method that gains are measured from. By default best-single, or else the first."""
    test_share: float = Field(default=0.5, gt=0, lt=1)
    """The part of the questions to test on. With a trained router and profile, all that they have not seen is used."""
    test_data: Data = None
    """Test on these questions, and train on all of DATA."""
    limit: Count | None = None
    """The most questions to test on."""
    train_limit: Count | None = None
    """The most questions to train on."""
    profile_limit: Count | None = None
    """The most of the training questions to profile the experts on."""
    repeats: Count = Field(default=1, le=1000)
    """How often each test question is answered."""


@dataclass(frozen=True)
class Study:
    task: Task
    train: list[Example]
    test: list[Example]
    seen: int
    """Test questions that are left out, because they were trained or profiled on."""
    methods: list[Method]
    unsupported: list[str]
    baseline: str
    roster: Roster
    labelling: Labelling
    router: Router | None
    evidence: Evidence | None

    @classmethod
    def read(cls, settings: EvalSettings) -> "Study":
        methods, unsupported = _methods(settings)
        roster = Roster.read(settings, settings.recorded, [method.expert for method in methods if method.expert])
        task = read_task(settings.data, settings.columns, settings.scorer)
        router, evidence = read_trained(settings)
        train, test = _split(settings, task, roster, needs_training=not (router and evidence))
        stems = {*(router.card.stems if router else ()), *(evidence.stems if evidence else ())}
        stems |= set(map(stem_of, train)) if settings.test_data is not None else set()
        used = {example.group for example in test if stem_of(example) in stems} if stems else set()
        fresh = [example for example in test if example.group not in used]
        if not fresh:
            cause = "were all used to train or profile" if test else "are too few to leave any for the test"
            raise InputError(f"The questions {cause}. Give more, or others.")
        if {example.id for example in train} & {example.id for example in fresh}:
            raise InputError("DATA and --test-data use the same id for different questions. Give each its own.")
        subjects = router.card.subjects if router else evidence.subjects if evidence else ()
        return cls(
            *(task, train, fresh, len(test) - len(fresh), methods, unsupported, _baseline(settings, methods), roster),
            labelling=Labelling(settings, train + fresh, subjects),
            router=router,
            evidence=evidence and roster.profiled_in(evidence),
        )

    @property
    def needs_test_labels(self) -> bool:
        return any(method.graph == "labels" for method in self.methods)

    def contents(self, settings: EvalSettings) -> dict[str, Any]:
        return {
            "data": content_of(self.train),
            "test_data": content_of(self.test),
            "labels": self.labelling.content(),
            **dict.fromkeys(("pool", "recorded"), self.roster.content()),
            "encoder": (self.router.encoder if self.router else open_encoder(settings.encoder)).revision,
            "router": self.router and self.router.card,
            "profile": self.evidence,
        }


def _methods(settings: EvalSettings) -> tuple[list[Method], list[str]]:
    """Those to run, and those that recordings cannot support."""
    is_recorded = settings.recorded is not None
    names = settings.methods or [*KINDS, *(ONLY_IF_FREE if is_recorded else ())]
    parsed = dict.fromkeys(
        Method.parse(each) for name in names for each in (ABLATIONS if name == "ablations" else [name])
    )
    unsupported = [method for method in parsed if is_recorded and method.kind in PASSING_TEXT]
    if len(unsupported) == len(parsed):
        raise InputError("These methods pass text between experts, which recorded answers cannot do.")
    return [method for method in parsed if method not in unsupported], [method.name for method in unsupported]


def _baseline(settings: EvalSettings, methods: list[Method]) -> str:
    names = [method.name for method in methods]
    if settings.baseline is None:
        return USUAL_BASELINE if USUAL_BASELINE in names else names[0]
    if (chosen := Method.parse(settings.baseline).name) not in names:
        raise unknown_name("baseline", chosen, names)
    return chosen


def _split(
    settings: EvalSettings, task: Task, roster: Roster, needs_training: bool
) -> tuple[list[Example], list[Example]]:
    def in_order(source: Task) -> list[Example]:
        return split(roster.answerable(source.examples), settings.seed, 1, 0).train

    if settings.test_data is not None:
        other = read_task(settings.test_data, settings.columns, task.scorer)
        return in_order(task) if needs_training else [], in_order(other)
    if needs_training:
        return hold_out(roster.answerable(task.examples), settings.seed, settings.test_share)
    return [], in_order(task)
