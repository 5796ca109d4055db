"""A question as experts are given it, and how their answers to it are read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jumar.engine.answers import plain
from jumar.engine.model import Message, Reply
from jumar.engine.scorers import FORMATS, grade
from jumar.engine.task import LETTERS, Example, Task

REPLY_TOKENS = 1024
OPTION = re.compile(r"^[ \t]{0,8}\(?([A-Z])[).:][ \t]{1,8}(.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Question:
    text: str
    id: str | None = None
    options: tuple[str, ...] = ()
    scorer: str = "exact"
    labels: Sequence[str] = ()
    is_marked: bool = True
    """Whether a reply is asked to mark its answer, so that it can be read."""
    history: Sequence[Message] = ()
    temperature: float = 0.0
    reply_tokens: int = REPLY_TOKENS
    sample: int = 0
    seed: int = 0

    @classmethod
    def of(cls, example: Example, task: Task, **settings: Any) -> "Question":
        text = f"{task.instruction}\n\n{example.prompt}".strip()
        return cls(text, example.id, example.options, task.scorer, task.labels, **settings)

    @classmethod
    def typed(cls, text: str, **settings: Any) -> "Question":
        """From free text. Lines such as `A) ...` and `B) ...` make it multiple choice."""
        options: list[str] = []
        for letter, option in OPTION.findall(text):
            options = [] if letter == "A" else options
            options += [option.strip()] * (LETTERS.index(letter) == len(options))
        if len(options) < 2:
            return cls(text, **settings)
        return cls(text, options=tuple(options), scorer="choice", **settings)

    def closing(self, instruction: str) -> str:
        """An instruction to give the final answer."""
        if not self.is_marked:
            return instruction
        if self.labels:
            return f'{instruction} End your reply with "Answer:" and one of: {", ".join(self.labels)}.'
        return f"{instruction} {FORMATS['f1' if self.scorer == 'exact' else self.scorer]}"  # both leave room to reason

    def shown(self, reply: Reply) -> str | None:
        """The answer that a reply gives. The right one is not known here."""
        found = grade(self.scorer, Example("", "", "0", options=self.options), reply, self.labels)
        return found.answer if found.kind in ("right", "wrong") else None

    def read(self, reply: Reply) -> str | None:
        """The same, in a form that is equal for equal answers."""
        return None if (answer := self.shown(reply)) is None else plain(answer)
