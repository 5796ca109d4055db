"""`jumar tune`: the gate settings that end at the lowest risk within a budget, found on the simulator."""

from typing import TYPE_CHECKING, Any, Literal

import yaml
from pydantic import BaseModel, Field, ValidationError

from jumar.cluster.session import ray_session
from jumar.engine.bout import Step
from jumar.engine.errors import InputError
from jumar.engine.interval import Interval
from jumar.engine.settings import Count, checked
from jumar.engine.world import World, calibrate, informative
from jumar.experiments.job import FilePath, JobSettings, Summary, finish, job, running
from jumar.experiments.processes import Parameters, SimulationSettings
from jumar.experiments.progress import log, progress
from jumar.store.runs import Run, StoredRun

if TYPE_CHECKING:
    from jumar.kernels.noisy import Noisy

CONFIG = "gate.yaml"
FINALISTS = 6
ROUGH_BELOW = 30
BUDGET_SHARES = (1 / 8, 1 / 4, 1 / 2, 1, 2)
Tunable = Literal["climb", "betting", "hoeffding", "hoeffding-adaptive", "fixed"]
RIVALS = ("climb", "betting", "hoeffding-adaptive")


class TuneSettings(JobSettings):
    budget: Count = Field(default=5000, ge=50, le=10**6)
    """The calls that a whole run may make, for proposals and probes together."""
    delta: float = Field(default=0.05, ge=1e-12, le=0.5)
    """The greatest chance of releasing something that is no better."""
    rule: list[Tunable] = Field(default=["climb", "betting"], min_length=1)
    """The rules to choose from: climb, betting, hoeffding, hoeffding-adaptive, fixed. Each ends with a certificate."""
    calibrate: FilePath | None = None
    """Fit the simulator to the decisions in this run folder."""
    params: Parameters = Field(default={}, json_schema_extra={"flag": "--set"})
    """Set the simulator: r0, helpful, gain, harm, shared, proposal_calls, held_out. These win over --calibrate."""
    trials: Count = Field(default=60, le=10_000)
    """How many settings are tried."""
    runs: Count = Field(default=18_000, ge=100, le=10**8)
    """Simulated runs for a trial that is not stopped early."""
    parallel: Count = Field(default=1, le=1000)
    """Trials at once. The search depends on this number, but not on the cluster or on timing."""


class Scored(BaseModel):
    """Settings, and how they did on seeds that played no part in choosing them."""

    arm: str
    gate: dict[str, Any]
    risk: Interval
    """The mean final risk, with a 95% interval."""
    calls: float
    released_no_better: float


class Tuned(Summary):
    best: dict[str, Any]
    """What `gate.yaml` holds under `gate`."""
    world: World
    arms: list[Scored]
    """The winner, then each rule at its defaults, at the budget."""
    frontier: list[Scored]
    """The same at smaller and larger budgets."""
    trials: list[dict[str, Any]]


@job(TuneSettings)
def tune(settings: TuneSettings) -> Tuned:
    """Choose gate settings for a budget of calls, with Ray Tune on simulated runs. Writes gate.yaml for --config."""
    from jumar.kernels.noisy import Noisy

    world = _world(settings)
    base = Noisy(**dict(world), rule=settings.rule[0], delta=settings.delta, budget=settings.budget, certify=True)
    if settings.budget < 2 * world.proposal_calls:
        raise InputError(
            f"A budget of {settings.budget} calls is too small when a proposal costs {world.proposal_calls}."
        )
    with running("tune", settings, calibrate=world) as run, ray_session(settings.address):
        trials = _search(base, settings, run)
        ranked = sorted(trials, key=lambda trial: (-trial["runs"], trial["risk"]))
        gates = [*({"rule": rule} for rule in settings.rule), *(trial["gate"] for trial in ranked[:FINALISTS])]
        finalists = [base.model_copy(update=gate) for gate in gates]
        budgets = [round(settings.budget * share) for share in BUDGET_SHARES]
        heats = [("tuned", _at(budget, finalist)) for budget in budgets for finalist in finalists]
        heat_risks = [scored.risk.estimate for scored in _score(heats, settings, run, stage=1)]
        entries = []
        for index, budget in enumerate(budgets):
            risks = heat_risks[index * len(finalists) : (index + 1) * len(finalists)]
            entries.append(("tuned", _at(budget, finalists[risks.index(min(risks))])))
            for rule in dict.fromkeys((*settings.rule, *RIVALS)):
                entries.append((f"{rule} at its defaults", _at(budget, base.model_copy(update={"rule": rule}))))
        frontier = _score(entries, settings, run, stage=2)
        arms = [scored for scored in frontier if scored.gate["budget"] == settings.budget]
        run.write(CONFIG, yaml.safe_dump({"gate": arms[0].gate}, sort_keys=False).encode())
        return finish(run, Tuned(best=arms[0].gate, world=world, arms=arms, frontier=frontier, trials=trials))


def _world(settings: TuneSettings) -> World:
    fitted = {}
    if settings.calibrate:
        records = StoredRun(settings.calibrate).records("decision")
        try:
            latest = {(step.ascent, step.split, step.number): step for step in map(Step.model_validate, records)}
        except ValidationError:
            raise InputError(f"The journal in {settings.calibrate} holds a damaged decision.") from None
        steps = list(latest.values())
        fitted, count = dict(calibrate(steps)), len(informative(steps))
        log.info("Fitted to %d decisions.%s", count, " With so few, the fit is rough." * (count < ROUGH_BELOW))
    world = checked(World, fitted | settings.params, "parameter")
    log.info("Simulating a world with %s.", world)
    return world


def _search(base: "Noisy", settings: TuneSettings, run: Run) -> list[dict[str, Any]]:
    """A stopped search starts over, and finds in the journal every instalment that it had simulated."""
    from jumar.actors.gate_search import Search, search_gates

    for record in run.records("search"):
        return record["trials"]
    known = {record["key"]: record["risk"] for record in run.records("instalment")}
    recorded = set(known)

    def keep(result: dict[str, Any]) -> None:
        if result["key"] not in recorded:  # a lost trial reports its instalments again
            recorded.add(result["key"])
            run.append("instalment", key=result["key"], risk=result["instalment"])

    with progress("Searching", settings.trials) as advance:
        search = Search(base, settings.rule, settings.runs, settings.seed, known)
        trials = search_gates(search, settings.trials, settings.parallel, keep, lambda: advance(1))
    run.append("search", trials=trials)
    return trials


def _at(budget: int, process: "Noisy") -> "Noisy":
    return process.model_copy(update={"budget": budget})


def _score(entries: list[tuple[str, "Noisy"]], settings: TuneSettings, run: Run, stage: int) -> list[Scored]:
    """Each stage has seeds of its own, and more runs than the last."""
    from jumar.experiments.ensembles import Plan, Simulator

    plans = [Plan(process, stage * settings.runs, (process.horizon(),), "step") for _, process in entries]
    with Simulator(SimulationSettings(seed=(settings.seed + stage) % 2**63), run) as simulator:
        results = simulator.simulate(plans, "Scoring on fresh seeds")
    scores = []
    for (arm, process), (_, tally) in zip(entries, results, strict=True):
        mean = {name: float(moments.mean[0]) for name, moments in tally.moments.items()}
        reach = 1.96 * float(tally.moments["risk"].stderr[0])
        risk = Interval(estimate=mean["risk"], low=max(mean["risk"] - reach, 0), high=mean["risk"] + reach)
        observed = {name: mean[name] for name in ("calls", "released_no_better")}
        scores.append(Scored(arm=arm, gate=_gate(process), risk=risk, **observed))
    return scores


def _gate(process: "Noisy") -> dict[str, Any]:
    """Defaults are spelt out, so that a config means the same in a later release."""
    gate = process.model_dump(include={"rule", "delta", "budget", "certify_share"}) | {"max_probes": process.cap()}
    if process.rule in ("climb", "betting"):
        gate["give_up"] = process.give_up_level
    return gate | ({"screen": process.screen} if process.rule == "climb" else {})
