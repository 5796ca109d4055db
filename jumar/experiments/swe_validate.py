"""`jumar swe validate`: an instance can judge patches only if its real fix passes and no fix fails."""

from jumar.engine.concurrent import run_blocking
from jumar.engine.swe.instances import Prediction
from jumar.engine.swe.verdicts import Verdict
from jumar.experiments.job import Summary, finish, job, running
from jumar.experiments.swe.grading import Rules
from jumar.experiments.swe_eval import GradingSettings, fingerprinted, grade
from jumar.store.results import some
from jumar.store.swe_predictions import GOLD, read_predictions

EMPTY = "empty"


class Validated(Summary):
    total_instances: int
    gold_resolved: int
    unpatched_resolved: int
    valid_ids: list[str]
    broken: dict[str, str]
    """What is wrong with each of the others."""

    @property
    def exit_status(self) -> int:
        return int(bool(self.broken))


@job(GradingSettings)
def swe_validate(settings: GradingSettings) -> Validated:
    """Run each instance with its gold patch and with none, and name those that cannot tell the two apart."""
    instances = {instance.id: instance for instance in settings.read_instances()}
    predictions = read_predictions([GOLD], list(instances.values())) + [
        Prediction(EMPTY, name, "") for name in instances
    ]
    # The question is whether the environments work now, so nothing is taken from other runs.
    rules = Rules(settings.timeout, settings.repeat, cache=False, network=settings.network, runs_empty=True)
    with running("swe validate", settings, instances=fingerprinted(instances), predictions=predictions) as run:
        verdicts, _ = run_blocking(
            grade(settings, run, settings.provider(settings.network), rules, instances, predictions)
        )
        problems = {name: _problem(verdicts[GOLD][name], verdicts[EMPTY][name]) for name in instances}
        summary = Validated(
            total_instances=len(instances),
            gold_resolved=sum(verdict.is_resolved for verdict in verdicts[GOLD].values()),
            unpatched_resolved=sum(verdict.is_resolved for verdict in verdicts[EMPTY].values()),
            valid_ids=sorted(name for name, problem in problems.items() if not problem),
            broken={name: problem for name, problem in problems.items() if problem},
        )
        return finish(run, summary)


def _problem(gold: Verdict, unpatched: Verdict) -> str:
    if gold.outcome in ("broken", "machine"):
        return gold.detail
    if not gold.is_resolved:
        named = (("Failed", gold.failed), ("Missing", gold.missing))
        tests = "".join(f" {kind}: {some(names)}." for kind, names in named if names)
        return f"The gold patch does not resolve it. {gold.detail}{tests}"
    if unpatched.is_resolved or unpatched.is_flaky:
        return f"It is resolved without any patch. {unpatched.detail}".strip()
    return f"Without a patch: {unpatched.detail}" if unpatched.outcome in ("broken", "machine") else ""
