"""Labelled questions, and their split into train, gate and test."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any, NamedTuple

LETTERS = ascii_uppercase


@dataclass(frozen=True)
class Example:
    id: str
    question: str
    """Without its options."""
    answer: str
    """For multiple choice, the letter."""
    group: str = ""
    """Examples of one group are not independent, and stay in one split. By default each is its own."""
    options: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    """Every accepted answer, where there are several."""
    subject: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """What else an agent may see: a table's other columns, or an ARC task's `train` pairs and `input`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "group", self.group or self.id)

    @property
    def prompt(self) -> str:
        """The question as a model reads it."""
        return "\n".join([self.question, *(f"{LETTERS[n]}) {option}" for n, option in enumerate(self.options))])


@dataclass(frozen=True)
class Task:
    name: str
    examples: Sequence[Example]
    scorer: str = "exact"
    """A name in `scorers.SCORERS`."""
    instruction: str = ""
    labels: tuple[str, ...] = ()
    """All the answers, where they are a few classes."""


class Splits(NamedTuple):
    train: list[Example]
    gate: list[Example]
    test: list[Example]


def position(seed: int, name: str) -> float:
    """Uniform in [0, 1), and the same on every machine and release."""
    return (int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest()[:8]) >> 11) / 2**53


def split(examples: Sequence[Example], seed: int, train: float = 0.3, test: float = 0.4) -> Splits:
    """A group's split depends on the seed and its id alone, so adding or reordering rows moves no example.

    Each split comes in a random order of that same kind, with a group's examples together.
    """
    places = {group: position(seed, group) for group in {example.group for example in examples}}
    splits = Splits([], [], [])
    for example in sorted(examples, key=lambda example: (places[example.group], example.id)):
        place = places[example.group]
        (splits.train if place < train else splits.test if place >= 1 - test else splits.gate).append(example)
    return splits


def shuffled(examples: Sequence[Example], seed: int) -> list[Example]:
    """An order that does not depend on the present one."""
    return sorted(examples, key=lambda example: position(seed, f"order {example.id}"))
