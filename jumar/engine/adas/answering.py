"""What travels to an agent and back, and how that is graded. The right answer never travels."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self
from weakref import WeakSet

from pydantic import BaseModel, Field

from jumar.engine.attempts import clipped
from jumar.engine.model import Model, Reply, Request, RequestRefused
from jumar.engine.scorers import TRUNCATED, UNPARSABLE, Grade, Kind, grade
from jumar.engine.settings import Count, Settings
from jumar.engine.task import Example, Task

WORKER, META = "worker", "meta"
HINTS = {
    "number": "the final number alone, with no units or words",
    "choice": "the letter of the right option alone",
    "f1": "the answer alone, in as few words as possible",
    "exact": "the answer alone",
    "grid": "the output grid, written as a list of rows",
}
REPLY_TOKENS, GRID_REPLY_TOKENS = 4096, 1024
ANSWER_CHARACTERS, KEPT_CHARACTERS, MOST_SPANS = 20_000, 600, 100


class SandboxSettings(Settings):
    confined: bool = True
    """Confine agents' code. Turn this off only for code that you have read."""
    seconds: float = Field(default=30.0, gt=0)
    """An agent's own time on one question. Waiting for a model does not count."""
    memory: Count = Field(default=1024, ge=256, le=1 << 20)
    """MiB for one question. All of an agent's questions together get four times that."""
    calls: Count = Field(default=256, le=100_000)
    """Model calls on one question."""
    questions: Count = Field(default=128, le=512)
    """Questions that one agent works on at once, on each node."""


@dataclass(frozen=True)
class Setup:
    """What is the same for every question of a task."""

    scorer: str
    hint: str
    """What a field whose name holds `answer` should contain."""
    experts: tuple[str, ...] = ()
    seed: int = 0
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)

    @classmethod
    def of(cls, task: Task, **rest: Any) -> Self:
        return cls(
            task.scorer, f"exactly one of: {', '.join(task.labels)}" if task.labels else HINTS[task.scorer], **rest
        )

    @property
    def reply_tokens(self) -> int:
        return GRID_REPLY_TOKENS if self.scorer == "grid" else REPLY_TOKENS

    def for_agent(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("scorer", "hint", "experts", "seed", "reply_tokens")}


@dataclass(frozen=True)
class Repeat(Example):
    """A question asked again, for fresh samples. It stays in its group, so intervals do not take it for a new one."""

    number: int = 0


def repeated(examples: Sequence[Example], times: int) -> list[Example]:
    renamed = ((replace(each, id=f"{each.id}#{n}"), n) for n in range(1, times) for each in examples)
    again = [Repeat(**vars(each), number=n) for each, n in renamed]
    return [*examples, *again]


@dataclass(frozen=True)
class Question:
    id: str
    """For the reply cache. It stays outside the sandbox."""
    shown: dict[str, Any]

    @classmethod
    def of(cls, task: Task, example: Example) -> Self:
        shown: dict[str, Any] = {"text": "\n\n".join(filter(None, [task.instruction, example.prompt]))}
        if is_grid_task(task):
            shown |= {name: example.fields[name] for name in ("train", "input")}
        return cls(example.id, shown | {"repeat": example.number} if isinstance(example, Repeat) else shown)


@dataclass(frozen=True)
class Response:
    answer: str | list[str] = ""
    error: str = ""
    last_reply: str = ""
    truncated: bool = False
    """Some reply was cut off at the token limit."""
    calls: int = 0
    tokens: int = 0

    @classmethod
    def clipped(cls, answer: str | list[str], error: str, last_reply: str, *rest: Any) -> Self:
        if isinstance(answer, str):
            answer = clipped(answer, ANSWER_CHARACTERS)
        else:
            answer = [clipped(span, KEPT_CHARACTERS) for span in answer[:MOST_SPANS]]
        return cls(answer, clipped(error, 4 * KEPT_CHARACTERS), clipped(last_reply, KEPT_CHARACTERS), *rest)


class Result(BaseModel):
    """One agent on one question. The cost is the agent's own, whether or not the cache spared it."""

    score: float
    outcome: Kind
    answer: str = ""
    error: str = ""
    last_reply: str = ""
    """Kept where the answer was not right."""
    calls: int = 0
    tokens: int = 0


Respond = Callable[[str, Question], Awaitable[Response]]
"""Runs an agent's code on a question."""


def graded(task: Task, example: Example, response: Response) -> Result:
    mark = Grade(0.0, "crashed") if response.error else _grade(task, example, response.answer)
    if response.truncated and mark.kind == "unparsable":
        mark = TRUNCATED
    written = response.answer if isinstance(response.answer, str) else json.dumps(response.answer, ensure_ascii=False)
    return Result(
        score=mark.score,
        outcome=mark.kind,
        answer=clipped(written, KEPT_CHARACTERS),
        error=response.error,
        last_reply="" if mark.kind == "right" else response.last_reply,
        calls=response.calls,
        tokens=response.tokens,
    )


def _grade(task: Task, example: Example, answer: str | Sequence[str]) -> Grade:
    """Of several spans the best is paired with the reference, and the others score nothing."""
    if isinstance(answer, str):
        return grade(task.scorer, example, answer, task.labels)
    scores = [grade(task.scorer, example, span, task.labels).score for span in answer]
    return Grade.of(max(scores) / len(scores), answer) if scores else UNPARSABLE


def is_grid_task(task: Task) -> bool:
    return task.scorer == "grid" and "train" in task.examples[0].fields


def expert_role(name: str) -> str:
    return f"expert {name}"


_without_schemas: WeakSet[Model] = WeakSet()


async def complete_json(model: Model, request: Request) -> Reply:
    """The prompt asks for JSON too, so a server that takes no schema can do without."""
    if model not in _without_schemas:
        try:
            return await model.complete(request)
        except RequestRefused as refusal:
            if not any(word in str(refusal) for word in ("response_format", "json_schema")):
                raise
            _without_schemas.add(model)
    return await model.complete(replace(request, schema=None))
