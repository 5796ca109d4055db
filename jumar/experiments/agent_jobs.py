"""What `search` and `agents eval` share: reading the task, and running agents on it."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from jumar.adapters.agents.runner import run_question
from jumar.adapters.sandbox.bubblewrap import require_bubblewrap
from jumar.engine.adas.answering import WORKER, Question, Respond, Response, SandboxSettings, Setup, expert_role
from jumar.engine.crew import Crew
from jumar.engine.roles import Role
from jumar.engine.sandbox import NoConfinement
from jumar.engine.settings import Count
from jumar.engine.task import Task
from jumar.experiments.models import ModelJobSettings, Staff
from jumar.experiments.progress import log
from jumar.store.runs import Run
from jumar.store.tasks import Columns, read_task

ScorerName = Literal["exact", "choice", "number", "f1", "grid"]
RESULT_COLUMNS = {"score": 0.0, "outcome": "", "answer": "", "error": "", "calls": 0, "tokens": 0}


class AgentJobSettings(ModelJobSettings):
    columns: Columns = Columns()
    scorer: ScorerName | None = None
    """How answers are graded. By default, what the data suggests."""
    instruction: str | None = None
    """Text to put before every question."""
    show: list[str] = Field(default_factory=list)
    """More columns to show with the question, such as a passage. Agents see no others."""
    repeats: Count = Field(default=1, le=100)
    """Times that each question is asked, with fresh samples. Intervals still count it once."""
    worker: Role = Role()
    sandbox: SandboxSettings = SandboxSettings()
    concurrency: Count | None = 128
    """Requests in flight to one model on a server."""

    def read(self, data: Any) -> Task:
        """Also refuses now, before anything is spent, if agents cannot be confined."""
        task = read_task(data, self.columns, self.scorer, show=self.show)
        if not self.dry_run:
            self.role(WORKER)
        if not self.sandbox.confined:
            log.warning("Agents' code will run with no confinement: it can read your files and reach the network.")
        else:
            try:
                require_bubblewrap()
            except NoConfinement as error:
                raise NoConfinement(f"{error} For code that you have read, there is --no-sandbox-confined.") from None
        return replace(task, instruction=self.instruction or task.instruction)


def task_content(task: Task) -> list[Any]:
    """For the run's fingerprint, which the order of rows does not change."""
    rows = [(each.id, each.prompt, each.answer, each.references, each.group) for each in task.examples]
    return [task.scorer, task.instruction, task.labels, sorted(rows)]


def experts_of(staff: Staff) -> tuple[str, ...]:
    prefix = expert_role("")
    return tuple(role.removeprefix(prefix) for role in staff.models if role.startswith(prefix))


def responder(crew: Crew, setup: Setup) -> Respond:
    async def respond(code: str, question: Question) -> Response:
        return await crew.run(WORKER, run_question, code, setup, question)

    return respond


def write_results(run: Run) -> None:
    """Every agent's every answer, as `results.parquet`."""
    records = list(run.records("result"))
    columns = {"agent": "", "split": "", "question": "", **RESULT_COLUMNS}
    run.write_table("results", {name: [each.get(name, blank) for each in records] for name, blank in columns.items()})
