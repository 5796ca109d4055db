"""A memory as a file. Loading and serving one needs no Ray."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from jumar.engine.errors import InputError
from jumar.engine.interval import Interval
from jumar.engine.model import Message
from jumar.engine.notes import INDENT, Level, Memories, MemoryText, Note, Notes, conversation, render
from jumar.store.files import read_text, write_atomically

FORMAT = 1
MAX_BYTES = 4 << 20
LABEL = re.compile(r"\A<!-- Jumar memory, format (\d+)\. (?:Certified as written, (\w+)|Not certified)\b.*?-->\n*")
STRATEGY = "<!-- Strategy -->"
EXAMPLE = re.compile(r"- Input: (.*?)\n- Output: (.*)", re.DOTALL)
PARAGRAPH_BREAK = re.compile(r"\n\n(?!\n*    )")


class Change(BaseModel):
    """One proposal, kept or refused."""

    round: int
    level: Level
    diff: str
    verdict: str
    reason: str
    gain: Interval | None = None


class Memory(BaseModel):
    format: int = FORMAT
    notes: Notes = ()
    strategy: Notes = ()
    """The orchestrator's notes, where there was a team."""
    certified: bool = False
    statement: str = ""
    """What is guaranteed about it."""
    task: str = ""
    """What the user said the task is."""
    instruction: str = ""
    """That, with the form of answer that Jumar's own worker asked for."""
    turns: bool = False
    """Whether its examples were measured as turns of the chat."""
    history: list[Change] = []

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From a run folder, a memory's JSON or Markdown, or any prompt, whose paragraphs become the notes."""
        file = Path(path, "memory.json") if Path(path).is_dir() else Path(path)
        if file.is_file() and file.stat().st_size > MAX_BYTES:
            raise InputError(f"{file} is over the limit of {MAX_BYTES >> 20} MiB for a memory.")
        text = read_text(file)
        try:
            fields = from_json(text) if file.suffix.lower() == ".json" else _read_markdown(text)
            if fields["format"] <= FORMAT:
                return cls.model_validate(fields)
        except (ValidationError, ValueError, LookupError, TypeError):
            raise InputError(f"{file} is not a Jumar memory. Give a prompt as a .txt or .md file.") from None
        raise InputError(f"{file} was written by a newer Jumar (format {fields['format']}). Upgrade Jumar.")

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, with its history, if the name ends in .json; otherwise as Markdown."""
        file = Path(path)
        text = self.model_dump_json(indent=2) if file.suffix.lower() == ".json" else self.markdown()
        write_atomically(file, text.encode())

    def render(self) -> MemoryText:
        """The text for a prompt. It is what `run(example, memory)` was given."""
        return MemoryText.of(self.notes)

    def messages(self, question: str) -> list[Message]:
        """The chat that Jumar's own worker sent, and so the one that was measured."""
        return conversation(self.notes, question, self.instruction, self.turns)

    def markdown(self) -> str:
        strategy = [STRATEGY, render(self.strategy)] if self.strategy else []
        body = "\n\n".join(filter(None, [render(self.notes), *strategy]))
        status = f"Certified as written, {_digest(body)}" if self.certified else "Not certified"
        return f"<!-- Jumar memory, format {FORMAT}. {status}. -->\n\n{body}".rstrip("\n") + "\n"

    @property
    def memories(self) -> Memories:
        return Memories(self.notes, self.strategy)


def _read_markdown(text: str) -> dict[str, Any]:
    label = LABEL.match(text)
    if label is None:
        return {"format": FORMAT, "notes": [Note(part, given=True) for part in _paragraphs(text)]}
    body = "\n".join(line.rstrip(" \t") for line in text[label.end() :].split("\n"))  # editors add and trim these
    notes, _, strategy = body.partition(f"\n{STRATEGY}\n")
    if notes.startswith(STRATEGY):
        notes, strategy = "", notes.removeprefix(STRATEGY)
    fields = {"format": int(label[1]), "certified": label[2] == _digest(body)}
    return fields | {"notes": list(map(_note, _paragraphs(notes))), "strategy": list(map(_note, _paragraphs(strategy)))}


def _digest(body: str) -> str:
    """A certificate is about the words that were measured, so an edit ends it."""
    return hashlib.sha256(" ".join(body.split()).encode()).hexdigest()[:12]


def _paragraphs(text: str) -> list[str]:
    return [part for part in PARAGRAPH_BREAK.split(text.strip("\n")) if part.strip()]


def _note(paragraph: str) -> Note:
    example = EXAMPLE.fullmatch(paragraph)
    return Note(example[1].replace(INDENT, "\n"), example[2].replace(INDENT, "\n")) if example else Note(paragraph)
