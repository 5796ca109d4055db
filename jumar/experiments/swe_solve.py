"""`jumar swe solve`: repair issues with mini-swe-agent workers under the gate, then run the hidden tests once."""

import json
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from jumar.adapters.swe.host import find_tree, has_uncommitted_changes
from jumar.adapters.swe.mini import run_agent
from jumar.adapters.swe.official import require_swe_extra
from jumar.engine.budget import Usage
from jumar.engine.concurrent import run_blocking
from jumar.engine.errors import InputError
from jumar.engine.roles import Role
from jumar.engine.settings import Count, Whole
from jumar.engine.swe.briefs import Brief
from jumar.engine.swe.environments import Checkout
from jumar.engine.swe.instances import Instance, Issue, Prediction
from jumar.engine.swe.repair import Arm, Solution, Team
from jumar.engine.swe.verdicts import UNGRADED, Tally
from jumar.experiments.estimate import Plan, estimated
from jumar.experiments.job import FilePath, Summary, finish, job, running
from jumar.experiments.models import ModelJobSettings, open_staff
from jumar.experiments.progress import log
from jumar.experiments.swe.grading import Grader, Rules, Verdicts
from jumar.experiments.swe.planning import plan_solving
from jumar.experiments.swe.scoring import Pair, Scored, compare_models, pooled, score_models
from jumar.experiments.swe.settings import Instances, SweSettings, Words, aliases, open_fleet
from jumar.experiments.swe.solving import Checking, Solver
from jumar.store.files import read_text
from jumar.store.runs import Run
from jumar.store.swe_instances import THIS_PYTHON
from jumar.store.swe_results import write_summary_file

OWN_ISSUE = "issue"
SAMPLES_PER_SEED = 10_000


class SweSolveSettings(SweSettings, ModelJobSettings):
    free_to_change: ClassVar[frozenset[str]] = SweSettings.free_to_change | ModelJobSettings.free_to_change

    instances: Instances = Field(default=None, json_schema_extra=aliases("--dataset_name", "-d"))
    """A Hugging Face data set or a file of instances. For a project of your own, give --repo instead."""
    repo: FilePath | None = None
    """A git repository. Its last commit is read, and nothing in it is changed."""
    issue: str = ""
    """With --repo: what is wrong, in words."""
    issue_file: FilePath | None = None
    """With --repo: a file that holds those words."""
    python: str = THIS_PYTHON
    """With --repo: the project's Python version."""
    pip: Words = Field(default=[])
    """With --repo: packages and requirement files to install. By default pytest and what the project declares."""
    test_command: str = ""
    """Runs the existing tests for the gate. By default, test files are picked for each patch."""
    arms: Annotated[list[Arm], AfterValidator(lambda arms: list(dict.fromkeys(arms)))] = Field(
        default=["gated"], min_length=1, json_schema_extra={"flag": "--arm"}
    )
    """gated, free-form (every change is kept) or single (one agent, once)."""
    workers: Count = Field(default=2, le=16)
    """Agents that work on one issue at once."""
    rounds: Count = Field(default=3, le=100)
    """The most rounds of splitting, working and judging."""
    steps: Count = 100
    """The most model calls in one agent's stint."""
    tool_calls: bool = True
    """Commands come as tool calls. Without, they come as bash blocks, for models that have no tools."""
    test_files: Whole = 3
    """Existing test files that the gate picks for each patch."""
    command_timeout: float = Field(default=120.0, gt=0)
    """Seconds for one of an agent's commands."""
    test_timeout: float = Field(default=1800.0, gt=0)
    """Seconds for one run of tests, the gate's or the hidden ones."""
    orchestrator: Role = Role()
    worker: Role = Role()

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.instances is None) == (self.repo is None):
            raise ValueError("Give either --instances, or --repo with --issue.")
        if bool(self.issue.strip()) + bool(self.issue_file) != bool(self.repo):
            raise ValueError("--repo goes with one of --issue and --issue-file.")
        if not self.repo and (self.pip or self.python != THIS_PYTHON):
            raise ValueError("--python and --pip go with --repo. An instance names its own.")
        return self


class Agreement(BaseModel):
    """The gate's verdict on each final patch against the hidden tests'."""

    agreed: int
    of: int
    false_accepts: list[str]
    false_rejects: list[str]


class Result(BaseModel):
    predictions: str
    """The name of a file in the run folder."""
    patched: int
    cost: Usage
    """What this arm would cost by itself. Arms share the requests that they have in common."""


class Solved(Tally, Summary):
    models: dict[str, Scored]
    """The hidden tests' results, by arm."""
    comparisons: list[Pair]
    arms: dict[str, Result]
    agreement: Agreement | None
    unfinished: dict[str, str]
    """Why some issues were given up. They count in no score."""
    cost: dict[str, Usage]
    patch: str | None
    """With a repository of the user's: the first arm's patch."""
    is_verified: bool | None

    @property
    def exit_status(self) -> int:
        return int(bool(self.unfinished or self.ungraded_ids) or self.patch == "")


def _plan(settings: SweSolveSettings) -> Plan:
    statements = [instance.issue.statement for instance in _read(settings)]
    return plan_solving(statements, settings.arms, settings.workers, settings.rounds, settings.steps)


@job(SweSolveSettings)
@estimated(_plan)
def swe_solve(settings: SweSolveSettings) -> Solved:
    """Repair SWE-bench instances, or an issue in your own repository. A change is kept only if tests show it better."""
    settings, instances = settings.with_folder("swe solve"), _read(settings)
    seen = [(each.id, each.issue.statement, each.issue.environment.key) for each in instances]
    with running("swe solve", settings, **settings.deciding_roles(), instances=seen, issue_file=None, repo=None) as run:
        return finish(run, run_blocking(_solve(settings, run, instances)))


def _read(settings: SweSolveSettings) -> list[Instance]:
    instances = [_own_instance(settings, settings.repo)] if settings.repo else settings.read_instances()
    if silent := [each.id for each in instances if not each.issue.statement.strip()]:
        raise InputError(f"{silent[0]} has no problem statement.")
    return instances


def _own_instance(settings: SweSolveSettings, repo: Path) -> Instance:
    require_swe_extra()
    if settings.backend not in ("auto", "local"):
        raise InputError("--repo runs on the local back end. For an image, write an instance with `image`.")
    environment = Checkout(str(repo), find_tree(repo, "HEAD"), settings.python, tuple(settings.pip) or None)
    if has_uncommitted_changes(repo):
        log.warning("%s has uncommitted changes. The patch will be against its last commit, without them.", repo)
    statement = read_text(settings.issue_file) if settings.issue_file else settings.issue
    return Instance(Issue(OWN_ISSUE, "", statement, environment), fault="There are no hidden tests.")


async def _solve(settings: SweSolveSettings, run: Run, instances: list[Instance]) -> Solved:
    assert run.path
    issues = [instance.issue for instance in instances]
    graded = {instance.id: instance for instance in instances if not instance.fault}
    brief = Brief(
        "", "", settings.steps, settings.command_timeout, settings.tool_calls, settings.seed * SAMPLES_PER_SEED
    )
    environments = [issue.environment for issue in issues] * settings.workers
    async with (
        open_staff(settings, run, "orchestrator", "worker") as staff,
        open_fleet(settings, run, settings.provider(), environments, staff.crew) as fleet,
    ):
        team = Team(settings.workers, settings.rounds, brief, run_agent, staff.models["orchestrator"])
        checking = Checking(settings.test_timeout, settings.test_files, settings.test_command)
        await (solver := Solver(fleet, run.path, team, checking, settings.arms)).solve_all(issues)
        solutions = solver.solutions
        results = {arm: _write_solutions(run, arm, own) for arm, own in solutions.items()}
        finals = [
            Prediction(arm, name, each.patch) for arm, own in solutions.items() for name, each in sorted(own.items())
        ]
        # An unfinished issue's patch is kept but not scored: only the lucky ones among them have any.
        scored = [final for final in finals if final.id in graded and final.id not in solver.unfinished]
        grader = Grader(fleet, run, Rules(settings.test_timeout, cache=settings.cache))
        verdicts = await grader.grade_all(graded, scored)
    for arm, tally in (models := score_models(graded, verdicts)).items():
        write_summary_file(run.path, Rules.run_id, arm, tally)
    own = solutions[settings.arms[0]].get(OWN_ISSUE, Solution()) if settings.repo else None
    return Solved(
        **pooled(graded, verdicts),
        models=models,
        comparisons=compare_models(dict(reversed(verdicts.items()))),  # the first arm is the one on trial
        arms=results,
        agreement=_agreement(solutions["gated"], verdicts) if "gated" in verdicts else None,
        unfinished=solver.unfinished,
        cost=staff.budget.roles,
        patch=own.patch if own else None,
        is_verified=own.is_verified if own else None,
    )


def _write_solutions(run: Run, arm: str, solutions: dict[str, Solution]) -> Result:
    ordered = dict(sorted(solutions.items()))
    rows = [
        {"instance_id": name, "model_name_or_path": arm, "model_patch": each.patch} for name, each in ordered.items()
    ]
    run.write(f"predictions.{arm}.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows).encode())
    run.write(f"solutions.{arm}.json", json.dumps({name: each.model_dump() for name, each in ordered.items()}).encode())
    if OWN_ISSUE in ordered:
        run.write(f"{arm}.diff", ordered[OWN_ISSUE].patch.encode())
    totals: dict[str, Any] = {
        key: sum(getattr(each.cost, key) for each in ordered.values()) for key in Usage.model_fields
    }
    patched = sum(bool(each.patch) for each in ordered.values())
    return Result(predictions=f"predictions.{arm}.jsonl", patched=patched, cost=Usage(**totals))


def _agreement(solutions: dict[str, Solution], verdicts: Verdicts) -> Agreement:
    """An empty patch is left out: both must reject it."""
    hidden = {
        name: each.is_resolved for name, each in verdicts["gated"].items() if each.outcome not in ("empty", *UNGRADED)
    }
    wrong = sorted(name for name, is_resolved in hidden.items() if solutions[name].is_verified != is_resolved)
    return Agreement(
        agreed=len(hidden) - len(wrong),
        of=len(hidden),
        false_accepts=[name for name in wrong if not hidden[name]],
        false_rejects=[name for name in wrong if hidden[name]],
    )
