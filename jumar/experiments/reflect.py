"""`jumar reflect`: learn a memory for a task or an agent, keeping only what the gate lets through."""

from jumar.engine.concurrent import run_blocking
from jumar.experiments.estimate import estimated
from jumar.experiments.job import finish, job, running
from jumar.experiments.models import open_staff, resumable
from jumar.experiments.reflecting.costs import plan_calls
from jumar.experiments.reflecting.inputs import Inputs, read_inputs
from jumar.experiments.reflecting.record import record
from jumar.experiments.reflecting.results import Reflected
from jumar.experiments.reflecting.settings import ReflectSettings
from jumar.experiments.reflecting.study import Study
from jumar.store.runs import Run


@job(ReflectSettings)
@estimated(plan_calls)
def reflect(settings: ReflectSettings) -> Reflected:
    """Learn a short memory that improves a task or an agent, and certify the gain on examples kept apart.

    The result is memory.md in the run folder. If no gain is proved, it stays what you started from.
    """
    inputs, settings = read_inputs(settings), settings.with_folder("reflect")
    roles = list(inputs.acting_roles)
    roles += ["reflector"] if settings.rounds and set(settings.arms) != {"no-memory"} else []
    roles += ["judge"] if "self-gated" in settings.arms else []
    for name in roles:
        settings.role(name)  # one with no model fails before a folder is made
    with running("reflect", settings, **settings.deciding_roles(), **inputs.contents) as run, resumable(run):
        return finish(run, run_blocking(_study(settings, inputs, run, roles)))


async def _study(settings: ReflectSettings, inputs: Inputs, run: Run, roles: list[str]) -> Reflected:
    async with open_staff(settings, run, *roles) as staff:
        staff.hire("worker", "verifier", *["orchestrator"] * bool(inputs.team))
        study = Study(settings, inputs, staff, run)
        await study.carry_out()
        return record(study, run)
