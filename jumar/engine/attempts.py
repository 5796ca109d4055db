"""One try at one example: by Jumar's own worker or the user's agent, and graded by a scorer or the user's function."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from jumar.engine import scorers
from jumar.engine.errors import InputError, JumarError
from jumar.engine.model import Models, Request, RequestRefused
from jumar.engine.notes import MemoryText, Notes, conversation
from jumar.engine.scorers import Grade
from jumar.engine.task import Example
from jumar.engine.user_calls import AgentModel, Code, Crashed, call_user

KEPT_CHARACTERS = 4000


@dataclass(frozen=True)
class Attempt:
    grade: Grade
    output: str = ""
    trace: str = ""
    calls: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class Answer:
    """An attempt before it is graded."""

    output: str
    trace: str
    calls: int
    tokens: int
    failure: Grade | None = None


class Shown(dict[str, Any]):
    """An example as a user's code sees it: `example.question` or `example["question"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The example has no {name!r}. It has: {', '.join(self)}.")
        return self[name]


def show(example: Example, *, with_answer: bool = False) -> Shown:
    own = {"id": example.id, "question": example.question, "options": list(example.options), "prompt": example.prompt}
    return Shown({**example.fields, **own, **({"answer": example.answer} if with_answer else {})})


def as_text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(text).encode(errors="replace").decode()


def clipped(text: str, limit: int) -> str:
    """The beginning and the end, which is where a question and an answer are."""
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-(limit // 2) :]}"


def read_score(result: Any, source: str, highest: float = 1.0) -> tuple[float, str]:
    """A score, `(score, diagnostic)`, or a mapping with those keys."""
    if isinstance(result, Mapping):
        result = result.get("score"), result.get("diagnostic", result.get("feedback"))
    score, diagnostic = result if isinstance(result, tuple | list) and len(result) == 2 else (result, None)
    number = float(score) if hasattr(score, "__float__") else math.nan
    if not (math.isfinite(number) if highest == math.inf else 0 <= number <= highest):
        raise InputError(f"{source} gave the score {score!r:.60}. It must be a number from 0 to 1.")
    return number, clipped(as_text(diagnostic), KEPT_CHARACTERS)


@dataclass(frozen=True)
class Grader:
    scorer: str | Code
    labels: tuple[str, ...] = ()

    async def grade(self, example: Example, answer: Answer) -> Attempt:
        grade = answer.failure or await self._read(example, answer.output)
        output, trace = (clipped(text, KEPT_CHARACTERS) for text in (answer.output, answer.trace))
        return Attempt(replace(grade, answer=clipped(grade.answer, 200)), output, trace, answer.calls, answer.tokens)

    async def _read(self, example: Example, text: str) -> Grade:
        if isinstance(self.scorer, str):
            return scorers.grade(self.scorer, example, text, self.labels)
        try:
            shown = show(example, with_answer=True)
            result = await call_user(self.scorer.function(), shown, text, patience=self.scorer.patience)
        except Crashed as error:  # the scorer's fault is not the agent's
            raise JumarError(f"The scorer failed on example {example.id}: {error}") from None
        score, diagnostic = read_score(result, f"On example {example.id} the scorer")
        return Grade.of(score, text, diagnostic)


@dataclass(frozen=True)
class Solo:
    """One worker and no decomposition. With no `agent`, it is one call to the worker's model."""

    instruction: str = ""
    labels: tuple[str, ...] = ()
    turns: bool = False
    agent: Code | None = None

    async def attempt(self, models: Models, grader: Grader, notes: Notes, example: Example, draw: int) -> Attempt:
        return await grader.grade(example, await self.answer(models, notes, example, draw))

    async def answer(self, models: Models, notes: Notes, example: Example, draw: int) -> Answer:
        model = AgentModel(models, "worker", draw)
        try:
            output, trace = await self._ask(model, notes, example)
        except (Crashed, RequestRefused) as error:
            return Answer("", "", model.calls, model.tokens, Grade(0.0, "crashed", diagnostic=str(error)))
        failure = scorers.TRUNCATED if model.was_truncated and not self.agent else None
        return Answer(output, trace, model.calls, model.tokens, failure)

    async def _ask(self, model: AgentModel, notes: Notes, example: Example) -> tuple[str, str]:
        if self.agent is None:
            messages = conversation(notes, example.prompt, self.instruction, self.turns)
            return (await model.complete(Request(messages, choices=self.labels, item=example.id))).text, ""
        given = show(example), MemoryText.of(notes)
        result = await call_user(self.agent.function(), *given, patience=self.agent.patience, model=model)
        if isinstance(result, Mapping) and "answer" in result:
            result = result["answer"], result.get("trace")
        answer, trace = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        return as_text(answer), as_text(trace)
