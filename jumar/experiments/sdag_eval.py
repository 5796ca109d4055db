"""`jumar sdag eval`: compare the ways of answering with a pool, on questions that nothing was fitted to."""

from collections.abc import Sequence
from dataclasses import fields

from jumar.engine.budget import Usage
from jumar.engine.concurrent import run_blocking
from jumar.engine.errors import InputError
from jumar.engine.sdag.evidence import Evidence
from jumar.engine.sdag.graph import Prediction, graph_of
from jumar.engine.sdag.panel import Panel
from jumar.engine.sdag.questions import Question
from jumar.engine.sdag.targets import Agreement, Targets, agreement
from jumar.engine.task import Example
from jumar.experiments.estimate import Plan, estimated
from jumar.experiments.job import Summary, finish, job
from jumar.experiments.sdag.comparison import Case, MethodScore, Result, compare
from jumar.experiments.sdag.costs import planned_answers, planned_calls
from jumar.experiments.sdag.folder import running_models, usage_of
from jumar.experiments.sdag.labelling import HOW_TO_LABEL, Labelling
from jumar.experiments.sdag.profiling import Exam
from jumar.experiments.sdag.roster import open_team
from jumar.experiments.sdag.router import Router, routes_of
from jumar.experiments.sdag.study import EvalSettings, Study
from jumar.store.routing import save_profile, save_router
from jumar.store.runs import Run


class Compared(Summary):
    methods: dict[str, MethodScore]
    baseline: str
    left_out: list[str]
    """The methods that recorded answers cannot support."""
    questions: int
    repeats: int
    trained_on: int
    profiled_on: int
    seen: int
    """Questions that were kept out of the test, because they had been trained or profiled on."""
    routing: Agreement | None
    """The router against the test questions' labels."""
    is_recorded: bool
    calls: int
    usage: dict[str, Usage]


def _plan(settings: EvalSettings) -> Plan:
    study = Study.read(settings)
    trained, labelling = study.labelling.planned(study.train, settings.train_limit)
    tested, labelling_tests = study.labelling.planned(study.test, settings.limit)
    yield labelling
    if study.needs_test_labels or settings.min_subjects > 1:
        yield labelling_tests
    if study.roster.pool:
        experts, profiled = len(study.roster.routed), min(trained, settings.profile_limit or trained)
        yield planned_calls(settings, "profile", study.train, 0 if study.evidence else profiled * experts)
        count = tested * settings.repeats
        yield from planned_answers(settings, study.methods, study.test, count, experts, settings.call_budget)


@job(EvalSettings)
@estimated(_plan)
def sdag_eval(settings: EvalSettings) -> Compared:
    """Compare S-DAG, the cascade and the baselines. Train a router and profile the experts first, unless given them."""
    study = Study.read(settings)
    roster, labelling = study.roster, study.labelling
    with running_models("sdag eval", settings, **study.contents(settings)) as run, roster.placed(settings) as layout:
        train, test = _select(run, settings, study)
        router = study.router or Router.train(run, settings, labelling, labelling.labelled(train), settings.seed)
        save_router(run, router.card, router.arrays)
        exam = study.evidence or Exam.of(settings, study.task, train[: settings.profile_limit], labelling, router)
        prediction = router.predict_texts([example.prompt for example in test])
        cases = _cases(settings, study, test, prediction)

        async def profile_and_answer() -> tuple[Evidence, dict[str, list[Result]]]:
            async with open_team(settings, run, roster, layout) as team:
                evidence = await exam.sit(team, roster) if isinstance(exam, Exam) else exam
                save_profile(run, evidence)
                panel, label_calls = Panel(evidence, settings.call_budget), settings.rounds * settings.has_labeller
                return evidence, await compare(
                    team, panel, study.task, cases, study.methods, settings.repeats, label_calls
                )

        evidence, results = run_blocking(profile_and_answer())
        _write_tables(run, cases, [result for own in results.values() for result in own])
        groups, usage = {example.id: example.group for example in test}, usage_of(run)
        summary = Compared(
            methods={name: MethodScore.of(own, results[study.baseline], groups) for name, own in results.items()},
            baseline=study.baseline,
            left_out=study.unsupported,
            questions=len(test),
            repeats=settings.repeats,
            trained_on=len(router.card.stems),
            profiled_on=len(evidence.stems),
            seen=study.seen,
            routing=_routing(prediction, labelling, test),
            is_recorded=roster.pool is None,
            calls=sum(role.calls for role in usage.values()),
            usage=usage,
        )
        return finish(run, summary)


def _select(run: Run, settings: EvalSettings, study: Study) -> tuple[list[Example], list[Example]]:
    train = study.labelling.select(run, study.train, settings.train_limit)
    test = study.labelling.select(run, study.test, settings.limit, label=study.needs_test_labels)
    if not test or (study.train and not train):
        raise InputError(f"Too few questions have {settings.min_subjects} subjects to both train and test on.")
    unlabelled = [example.id for example in test if example.id not in study.labelling.labels]
    if study.needs_test_labels and unlabelled and not settings.has_labeller:
        raise InputError(
            f"The graph `labels` needs each test question's subjects, and {unlabelled[0]!r} has none. {HOW_TO_LABEL}"
        )
    return train, test


def _cases(settings: EvalSettings, study: Study, test: Sequence[Example], prediction: Prediction) -> list[Case]:
    labels = study.labelling.labels if study.needs_test_labels else {}
    return [
        Case(
            example,
            Question.of(example, study.task, **settings.sampling()),
            route,
            graph_of(labels[example.id].weights) if example.id in labels else None,
        )
        for example, route in zip(test, routes_of(prediction), strict=True)
    ]


def _routing(prediction: Prediction, labelling: Labelling, test: Sequence[Example]) -> Agreement | None:
    rows = [row for row, example in enumerate(test) if example.id in labelling.labels]
    if not rows:
        return None
    targets = Targets.of([labelling.labels[test[row].id] for row in rows], labelling.subjects)
    return agreement(prediction.only(rows), targets, [test[row].group for row in rows])


def _write_tables(run: Run, cases: Sequence[Case], results: Sequence[Result]) -> None:
    run.write_table(
        "results", {field.name: [getattr(each, field.name) for each in results] for field in fields(Result)}
    )
    graphs = [case.route.graph for case in cases]
    columns = {
        "question": [case.example.id for case in cases],
        "text": [case.example.question[:300] for case in cases],
        "subjects": [list(graph.weights) for graph in graphs],
        "weights": [list(graph.weights.values()) for graph in graphs],
        "edges": [list(map(list, graph.edges)) for graph in graphs],
    }
    run.write_table("graphs", columns)
