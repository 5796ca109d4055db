"""`jumar swe eval`: grade patches as the official runner does, on a cluster, with a cache."""

import shutil
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer

from jumar.engine.concurrent import run_blocking
from jumar.engine.errors import InputError
from jumar.engine.settings import Count
from jumar.engine.swe.environments import Provider
from jumar.engine.swe.instances import Instance, Prediction
from jumar.engine.swe.verdicts import UNGRADED, Tally
from jumar.experiments.job import IN_MEMORY, FilePath, Summary, finish, job, running
from jumar.experiments.progress import log
from jumar.experiments.swe.grading import Grader, Rules, Verdicts
from jumar.experiments.swe.scoring import Pair, Scored, compare_models, pooled, score_models
from jumar.experiments.swe.settings import SweSettings, aliases, describe, open_fleet
from jumar.store.results import some
from jumar.store.runs import Run
from jumar.store.swe_predictions import GOLD, read_predictions
from jumar.store.swe_results import OFFICIAL_LOGS, read_baseline, write_summary_file


def _sources(given: Any) -> list[Any]:
    is_many = isinstance(given, list | tuple) and given and all(isinstance(each, str | Path) for each in given)
    return [
        Path(each).absolute() if isinstance(each, str | Path) and each != GOLD else each
        for each in (given if is_many else [given])
    ]


def _described(sources: list[Any]) -> Any:
    return IN_MEMORY if IN_MEMORY in (names := list(map(describe, sources))) else names


class GradingSettings(SweSettings):
    free_to_change: ClassVar[frozenset[str]] = SweSettings.free_to_change | {
        *("timeout", "repeat", "cache", "baseline", "report_dir", "run_id"),
    }

    timeout: float = Field(default=1800.0, gt=0, json_schema_extra=aliases("-t"))
    """Seconds for one run of the tests."""
    repeat: Count = Field(default=1, le=100)
    """Run each patch this often, to find flaky instances. It is resolved only if every run says so."""
    network: bool = False
    """Let containers reach the network, as the official runner does. Some instances' tests need it."""


class SweEvalSettings(GradingSettings):
    predictions: Annotated[list[Any], BeforeValidator(_sources), PlainSerializer(_described)] = Field(
        json_schema_extra=aliases("--predictions_path", "-p")
    )
    """Files of predictions, or `gold`. Each model in them is graded, and the models are compared."""
    run_id: str = Field(default="jumar", pattern=r"^\w[^/\x00]{0,59}$", json_schema_extra=aliases("--run_id", "-id"))
    """Names the official files."""
    report_dir: FilePath | None = Field(default=None, json_schema_extra=aliases("--report_dir"))
    """Also write the official summary and logs/ here."""
    baseline: FilePath | None = None
    """An earlier run's folder, or an official summary. Exit with status 1 if anything is newly broken."""
    cache: bool = True
    """Share test logs with other runs."""


class Changes(BaseModel):
    newly_fixed: list[str]
    newly_broken: list[str]
    """Resolved in the baseline, and now wrong or not submitted."""


class Evaluated(Tally, Summary):
    models: dict[str, Scored]
    comparisons: list[Pair]
    unknown_ids: list[str]
    """Predictions for instances that the data set does not have."""
    baseline: dict[str, Changes]
    executed: int
    reused: int

    @property
    def exit_status(self) -> int:
        return int(bool(self.ungraded_ids) or any(each.newly_broken for each in self.baseline.values()))


@job(SweEvalSettings)
def swe_eval(settings: SweEvalSettings) -> Evaluated:
    """Grade SWE-bench patches, and write the official runner's files into the run folder."""
    return evaluate(settings, settings.provider(settings.network))


def evaluate(settings: SweEvalSettings, provider: Provider) -> Evaluated:
    instances = {instance.id: instance for instance in settings.read_instances()}
    given = read_predictions(settings.predictions, list(instances.values()))
    predictions = [each for each in given if each.id in instances]
    unknown = [] if settings.instance_ids else sorted({each.id for each in given}.difference(instances))
    if not predictions:
        raise InputError(f"No prediction is for any of these instances. They are for {some([p.id for p in given])}.")
    if all(instances[each.id].fault for each in predictions):
        raise InputError(f"No instance can be graded. {predictions[0].id}: {instances[predictions[0].id].fault}")
    if unknown:
        log.warning("The data set has no instance %s. Those predictions are not graded.", some(unknown))
    earlier = _matched_baseline(settings.baseline, predictions) if settings.baseline else {}
    if settings.report_dir and not settings.out:
        raise InputError("report_dir is filled from the run folder, so give `out` too.")
    rules = Rules(settings.timeout, settings.repeat, settings.cache, settings.network, settings.run_id)
    with running("swe eval", settings, instances=fingerprinted(instances), predictions=predictions) as run:
        verdicts, grader = run_blocking(grade(settings, run, provider, rules, instances, predictions))
        models = score_models(instances, verdicts)
        if run.path:
            _write_official_files(run.path, settings, models)
        summary = Evaluated(
            **pooled(instances, verdicts),
            models=models,
            comparisons=compare_models(verdicts),
            unknown_ids=unknown,
            baseline={model: _changes(earlier[model], model, verdicts, instances) for model in earlier},
            executed=grader.executed,
            reused=grader.reused,
        )
        return finish(run, summary)


def fingerprinted(instances: dict[str, Instance]) -> list[Any]:
    """Without the lists of tests: a run may be graded again under corrected ones."""
    return [(each.id, each.script, each.issue.environment.key) for each in instances.values()]


async def grade(
    settings: SweSettings,
    run: Run,
    provider: Provider,
    rules: Rules,
    instances: dict[str, Instance],
    predictions: list[Prediction],
) -> tuple[Verdicts, Grader]:
    environments = [instances[each.id].issue.environment for each in predictions]
    async with open_fleet(settings, run, provider, environments) as fleet:
        grader = Grader(fleet, run, rules)
        return await grader.grade_all(instances, predictions), grader


def _write_official_files(folder: Path, settings: SweEvalSettings, models: dict[str, Scored]) -> None:
    try:
        if settings.report_dir and settings.report_dir != folder:
            (logs := folder / OFFICIAL_LOGS / settings.run_id).mkdir(parents=True, exist_ok=True)
            shutil.copytree(logs, settings.report_dir / OFFICIAL_LOGS / settings.run_id, dirs_exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {settings.report_dir}: {error}") from None
    for root in {folder, settings.report_dir or folder}:
        for model, scored in models.items():
            write_summary_file(root, settings.run_id, model, scored)


def _matched_baseline(path: Path, predictions: list[Prediction]) -> dict[str, dict[str, bool]]:
    """Models are matched by name. A baseline of one model serves for all, since a nightly build's name changes."""
    earlier, models = read_baseline(path), list(dict.fromkeys(each.model for each in predictions))
    if len(earlier) == 1:
        return dict.fromkeys(models, *earlier.values())
    if earlier.keys().isdisjoint(models):
        raise InputError(f"The baseline has the models {some(list(earlier))}, and none of these: {some(models)}.")
    return {model: earlier[model] for model in models if model in earlier}


def _changes(before: dict[str, bool], model: str, verdicts: Verdicts, instances: dict[str, Instance]) -> Changes:
    now = dict.fromkeys(instances, False) | {name: verdict.is_resolved for name, verdict in verdicts[model].items()}
    ungraded = {name for name, verdict in verdicts[model].items() if verdict.outcome in UNGRADED}
    changed = sorted(name for name in before.keys() & now.keys() - ungraded if before[name] != now[name])
    return Changes(
        newly_fixed=[name for name in changed if now[name]], newly_broken=[name for name in changed if before[name]]
    )
