"""Grade predictions: each distinct patch is run once, its raw log is kept, and its verdict is read from that log."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from jumar.actors.swe.fleet import Fleet
from jumar.adapters.swe.official import grade, official_log, overruled
from jumar.engine.concurrent import gather
from jumar.engine.swe.environments import BrokenEnvironment, MachineFailure
from jumar.engine.swe.instances import Instance, Prediction
from jumar.engine.swe.patches import only, sections, touched
from jumar.engine.swe.scripts import APPLY
from jumar.engine.swe.verdicts import UNGRADED, Verdict
from jumar.engine.swe.workspace import Execution, execute
from jumar.experiments.progress import progress
from jumar.store.files import cache_folder, fingerprint
from jumar.store.runs import Run
from jumar.store.swe_results import add_durations, executions, read_durations, write_instance_files

SECONDS_PER_UNTIMED_TEST = 0.05
NOT_RUN = Execution(applied=False)

Verdicts = dict[str, dict[str, Verdict]]
"""By model, then by instance."""


@dataclass(frozen=True)
class Rules:
    timeout: float
    repeat: int = 1
    cache: bool = True
    network: bool = False
    run_id: str = "jumar"
    runs_empty: bool = False
    """Run the tests on an empty patch too, to see them fail."""


class Grader:
    """Verdicts are never stored, only logs: a new grader or a corrected test list then takes effect at no cost."""

    def __init__(self, fleet: Fleet, run: Run, rules: Rules) -> None:
        self.executed = self.reused = 0
        self._fleet, self._run, self._rules = fleet, run, rules
        self._own = executions(run.path) if run.path else None
        self._shared = executions(cache_folder("swe")) if rules.cache else None
        self._durations, self._timed = read_durations(), dict[str, float]()

    async def grade_all(self, instances: Mapping[str, Instance], predictions: Sequence[Prediction]) -> Verdicts:
        verdicts: Verdicts = {prediction.model: {} for prediction in predictions}
        alike = defaultdict[tuple[str, str, str], list[Prediction]](list)
        for prediction in predictions:
            alike[prediction.id, prediction.patch, prediction.fault].append(prediction)

        async def grade_alike(same: list[Prediction]) -> None:
            instance = instances[same[0].id]
            verdict, execution = await self._judge(instance, same[0])
            for prediction in same:
                verdicts[prediction.model][instance.id] = replace(verdict, report=None)
                if self._run.path and verdict.outcome != "empty":
                    logs = execution.apply_log, official_log(execution, self._rules.timeout)
                    files = self._run.path, self._rules.run_id, prediction, instance, verdict, *logs
                    await asyncio.to_thread(write_instance_files, *files)
            advance(1)

        try:
            with progress("Grading", len(alike)) as advance:
                await gather(map(grade_alike, alike.values()))
        finally:
            add_durations(self._timed)
        columns = ("outcome", "detail", "seconds", "is_flaky", "is_false_pass", "failed", "missing")
        rows = [verdicts[each.model][each.id] for each in predictions]
        named = {"model": [each.model for each in predictions], "instance_id": [each.id for each in predictions]}
        self._run.write_table("verdicts", named | {name: [getattr(row, name) for row in rows] for name in columns})
        return verdicts

    async def _judge(self, instance: Instance, prediction: Prediction) -> tuple[Verdict, Execution]:
        if prediction.fault:
            return Verdict("invalid", prediction.fault), NOT_RUN
        if not (prediction.patch or self._rules.runs_empty):
            return Verdict("empty"), NOT_RUN
        if instance.fault:
            return Verdict("broken", instance.fault), NOT_RUN
        tries = await gather(self._try(instance, prediction.patch, draw) for draw in range(self._rules.repeat))
        # The first that speaks against the patch, else one that could not be graded, else a pass.
        verdict, execution = min(tries, key=lambda each: (each[0].is_resolved, each[0].outcome in UNGRADED))
        if len({each.is_resolved for each, _ in tries if each.outcome not in UNGRADED}) > 1:
            passes = sum(each.is_resolved for each, _ in tries)
            verdict = replace(
                verdict, is_flaky=True, detail=f"Resolved in {passes} of {len(tries)} runs. {verdict.detail}"
            )
        return await self._confirmed(instance, prediction.patch, verdict) if verdict.is_resolved else verdict, execution

    async def _confirmed(self, instance: Instance, patch: str, verdict: Verdict) -> Verdict:
        """A patch that changes how tests run must also pass without that change, unless the real fix made one too."""
        suspects = {path for part in sections(patch) if part.configures_tests for path in part.paths}
        if not suspects or not (suspects := suspects.difference(touched(instance.gold), touched(instance.test_patch))):
            return verdict
        plain, _ = await self._try(instance, only(patch, lambda part: suspects.isdisjoint(part.paths)), 0)
        names = ", ".join(sorted(suspects))
        if plain.is_resolved:
            return replace(verdict, detail=f"It changes {names}, and passes without that too.")
        return plain if plain.outcome in UNGRADED else overruled(verdict, f"It passes only with its change to {names}.")

    async def _try(self, instance: Instance, patch: str, draw: int) -> tuple[Verdict, Execution]:
        environment, rules = instance.issue.environment, self._rules
        key = fingerprint([instance.id, instance.script, APPLY, patch, environment.key, rules.network, draw])[:32]
        if execution := self._stored(key, environment.key):
            self.reused += 1
            return await asyncio.to_thread(grade, instance, execution, rules.timeout), execution
        guess = 1 + SECONDS_PER_UNTIMED_TEST * (len(instance.fail_to_pass) + len(instance.pass_to_pass))
        length = self._durations.get(instance.id, guess)
        try:
            done = await self._fleet.run(environment, length, execute, patch, instance.script, rules.timeout)
        except (MachineFailure, BrokenEnvironment) as error:
            return Verdict("machine" if isinstance(error, MachineFailure) else "broken", str(error)), NOT_RUN
        self.executed += 1
        execution = replace(done.result, identity=done.held.identity)
        if execution.applied and not execution.exceeded:
            self._timed[instance.id] = round(execution.seconds, 2)
        verdict = await asyncio.to_thread(self._grade_and_keep, key, instance, execution)
        timing = {"started": done.started, "slot_seconds": done.seconds, "test_seconds": execution.seconds}
        self._run.append("execution", key=key, instance=instance.id, outcome=verdict.outcome, node=done.node, **timing)
        return verdict, execution

    def _grade_and_keep(self, key: str, instance: Instance, execution: Execution) -> Verdict:
        """A run that hit a limit is never kept, and one that hints at a faulty machine is not shared."""
        verdict = grade(instance, execution, self._rules.timeout)
        if self._own and not execution.exceeded:
            self._own.put(key, execution)
        if self._shared and not execution.exceeded and not (verdict.suspicion and verdict.suspicion[1]):
            with suppress(OSError):
                self._shared.put(key, execution)
        return verdict

    def _stored(self, key: str, environment: str) -> Execution | None:
        if self._own and (execution := self._own.get(key)):
            return execution
        if not (self._shared and (execution := self._shared.get(key))) or execution.seconds > self._rules.timeout:
            return None
        identities = {held[environment].identity for held in self._fleet.holdings.values() if environment in held}
        if identities and execution.identity not in identities:  # the name now stands for another build
            return None
        if self._own:
            self._own.put(key, execution)
        return execution
