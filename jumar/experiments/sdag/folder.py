"""A job's run folder, and the questions that it reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jumar.engine.budget import Budget, Usage
from jumar.engine.errors import InputError, JumarError
from jumar.engine.probes import BudgetSpent
from jumar.engine.task import Example, Task, split
from jumar.experiments.job import running
from jumar.experiments.models import ModelJobSettings, resumable
from jumar.store.replies import CallBook
from jumar.store.runs import Run
from jumar.store.tasks import Columns, read_task


@contextmanager
def running_models(command: str, settings: ModelJobSettings, **contents: Any) -> Iterator[Run]:
    settings = settings.with_folder(command)
    with running(command, settings, **settings.deciding_roles() | contents) as run, resumable(run):
        try:
            yield run
        except BudgetSpent as error:
            raise JumarError(f"{error} Nothing is lost: repeat the command with more, and --out {run.path}") from None


def usage_of(run: Run) -> dict[str, Usage]:
    return dict(sorted(CallBook(run, Budget()).budget.roles.items()))


def content_of(examples: Sequence[Example]) -> list[Any]:
    """For the run's fingerprint, which the order of rows does not change."""
    return sorted((each.id, each.prompt, each.answer, each.references, each.group) for each in examples)


def hold_out(examples: Sequence[Example], seed: int, test_share: float) -> tuple[list[Example], list[Example]]:
    """Train and test. Under one seed a smaller test set lies within a larger one, so these jobs agree on it."""
    train, between, test = split(examples, seed, 1 - test_share, test_share)
    if not train + between:
        raise InputError(f"{len(examples)} questions are too few to leave any for training. Lower --test-share.")
    return train + between, test


def read_questions(question: str | None, data: Any, columns: Columns) -> Task:
    """One typed question, or a file of them."""
    if (question is None) == (data is None):
        raise InputError("Give a question, or --data with a file of them, and not both.")
    if question is not None and not question.strip():
        raise InputError("The question is empty.")
    if question is not None:
        return Task("question", [Example("1", question.encode(errors="replace").decode(), "")])
    return read_task(data, columns, "exact", needs_answers=False)
