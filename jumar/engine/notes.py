"""What a memory holds: rules and worked examples, and the edits that change them."""

import difflib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from jumar.engine.model import Message

Level = Literal["strategy", "execution"]
INDENT = "\n    "


@dataclass(frozen=True)
class Note:
    """A rule; or, with an answer, a worked example."""

    text: str
    answer: str | None = None
    given: bool = False
    """From the user's own prompt. An edit may change it, but it takes no room under the cap."""

    @property
    def size(self) -> int:
        return 0 if self.given else len(self.text) + len(self.answer or "")

    def render(self) -> str:
        if self.answer is None:
            return self.text
        question, answer = (part.replace("\n", INDENT) for part in (self.text, self.answer))
        return f"- Input: {question}\n- Output: {answer}"


Notes = tuple[Note, ...]


@dataclass(frozen=True)
class Edit:
    """It names notes by content, so it keeps its meaning when another edit is accepted first."""

    add: Notes = ()
    rewrite: tuple[tuple[Note, Note], ...] = ()
    remove: Notes = ()
    level: Level = "execution"
    topic: str = ""
    """The notes added take the place of any that begin with this."""

    def __bool__(self) -> bool:
        return bool(self.add or self.rewrite or self.remove)

    def applied(self, notes: Notes, cap: int) -> Notes:
        """Past `cap` characters the oldest notes go, examples before rules. The gate judges what is left."""
        rewritten = dict(self.rewrite)
        if self.topic:
            rewritten |= {note: self.add[0] for note in notes if note.text.startswith(self.topic)}
        removed = set(self.remove)
        kept = [rewritten.get(note, note) for note in notes if note not in removed]
        result = list(dict.fromkeys([*kept, *(new for _, new in self.rewrite), *self.add]))
        excess = sum(note.size for note in result) - cap
        for note in sorted(result, key=lambda note: note.answer is None) if excess > 0 else ():
            if excess > 0 and note.size:
                result.remove(note)
                excess -= note.size
        return tuple(result)


@dataclass(frozen=True)
class Memories:
    """The workers' memory and the orchestrator's. They climb as one candidate, since they are used together."""

    execution: Notes = ()
    strategy: Notes = ()

    def at(self, level: Level) -> Notes:
        return self.strategy if level == "strategy" else self.execution

    def joined(self, edit: Edit, cap: int) -> "Memories":
        notes = edit.applied(self.at(edit.level), cap)
        if notes == self.at(edit.level):
            return self
        return replace(self, strategy=notes) if edit.level == "strategy" else replace(self, execution=notes)

    @cached_property
    def key(self) -> str:
        content = [[(note.text, note.answer) for note in notes] for notes in (self.execution, self.strategy)]
        return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def render(notes: Notes) -> str:
    """Markdown: the rules, then the examples. A prompt that was read as notes comes back as it was."""
    return "\n\n".join(note.render() for note in sorted(notes, key=lambda note: note.answer is not None))


def conversation(notes: Notes, question: str, instruction: str = "", turns: bool = False) -> list[Message]:
    """What is shared comes first, for a server's prefix cache. With `turns`, examples are earlier turns of the chat."""
    examples = [note for note in notes if turns and note.answer is not None]
    system = "\n\n".join(filter(None, [instruction, render(tuple(note for note in notes if note not in examples))]))
    messages: list[Message] = [{"role": "system", "content": system}] if system else []
    for note in examples:
        messages += [{"role": "user", "content": note.text}, {"role": "assistant", "content": note.answer}]
    return [*messages, {"role": "user", "content": question}]


def diff(old: Sequence[Note], new: Sequence[Note]) -> str:
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    return "\n".join(
        f"{sign} {line}"
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes()
        if tag != "equal"
        for sign, notes in (("-", old[old_from:old_to]), ("+", new[new_from:new_to]))
        for note in notes
        for line in (note.text if note.answer is None else f"{note.text} => {note.answer}").splitlines()
    )


class MemoryText(str):
    """What an agent is given: the rendered notes, ready for a prompt, with the notes themselves at hand."""

    notes: Notes

    @classmethod
    def of(cls, notes: Notes) -> "MemoryText":
        text = cls(render(notes))
        text.notes = notes
        return text

    def render(self) -> str:
        return str(self)

    def messages(self, question: str, instruction: str = "", turns: bool = True) -> list[Message]:
        return conversation(self.notes, question, instruction, turns)
