"""Grading a reply against an example."""

import json
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from jumar.engine import answers
from jumar.engine.model import Reply
from jumar.engine.task import Example

Kind = Literal["right", "wrong", "unparsable", "truncated", "crashed"]
"""An outage is none of these: it is raised, and never becomes a score."""

PUNCTUATION = str.maketrans("", "", string.punctuation)


@dataclass(frozen=True)
class Grade:
    score: float
    """From 0 to 1."""
    kind: Kind
    answer: str = ""
    """What was read from the reply."""
    diagnostic: str = ""
    """For the reflection to read."""

    @classmethod
    def of(cls, score: float, answer: object, diagnostic: str = "") -> "Grade":
        return cls(float(score), "right" if score == 1 else "wrong", str(answer), diagnostic)


Scorer = Callable[[Example, str, Sequence[str]], Grade]
"""Takes the example, the reply's text and the task's labels."""

UNPARSABLE = Grade(0.0, "unparsable", diagnostic="No answer could be read from the reply.")
TRUNCATED = Grade(0.0, "truncated", diagnostic="The reply was cut off at the token limit.")


def exact(example: Example, text: str, labels: Sequence[str] = ()) -> Grade:
    accepted = set(map(answers.plain, example.references or (example.answer,)))
    if answers.plain(text) in accepted:
        return Grade.of(1, text.strip())
    answer = answers.read_label(text, labels) if labels else answers.marked_answer(text) or text.strip()
    return Grade.of(answers.plain(answer) in accepted, answer) if answer else UNPARSABLE


def choice(example: Example, text: str, labels: Sequence[str] = ()) -> Grade:
    letter = answers.read_choice(text, example.options)
    return Grade.of(letter == example.answer.upper(), letter) if letter else UNPARSABLE


def number(example: Example, text: str, labels: Sequence[str] = ()) -> Grade:
    """A whole answer must be met exactly. A fraction may be rounded, to two decimals and three figures or more."""
    given, right = answers.read_number(text), answers.read_number(example.answer)
    if given is None or right is None:
        return UNPARSABLE
    allowed = 0 if right.denominator == 1 else min(Fraction(1, 200), abs(right) / 200)
    return Grade.of(
        abs(given - right) <= allowed, given if given.denominator == 1 or abs(given) > 1e300 else float(given)
    )


def drop_f1(example: Example, text: str, labels: Sequence[str] = ()) -> Grade:
    """DROP's F1 over sets of words, against the best reference."""
    answer = answers.marked_answer(text) or text.strip()
    references = example.references or (example.answer,)
    return Grade.of(max(_f1(_words(answer), _words(right)) for right in references), answer) if answer else UNPARSABLE


def grid(example: Example, text: str, labels: Sequence[str] = ()) -> Grade:
    cells = answers.read_grid(text)
    return UNPARSABLE if cells is None else Grade.of(cells == answers.read_grid(example.answer), json.dumps(cells))


SCORERS: dict[str, Scorer] = {"exact": exact, "choice": choice, "number": number, "f1": drop_f1, "grid": grid}
FORMATS = {
    "exact": "Reply with the answer alone.",
    "choice": 'End your reply with "Answer:" and the letter of the right option.',
    "number": 'End your reply with "Answer:" and the number.',
    "f1": 'End your reply with "Answer:" and the answer, in as few words as possible.',
    "grid": "End your reply with the output grid, as a JSON list of rows.",
}
"""What to ask of a model so that each scorer can read its reply."""


def grade(scorer: str, example: Example, reply: Reply | str, labels: Sequence[str] = ()) -> Grade:
    """A reply that was cut off is not read: its last number is not its answer."""
    if isinstance(reply, Reply) and reply.truncated:
        return TRUNCATED
    return SCORERS[scorer](example, reply.text if isinstance(reply, Reply) else reply, labels)


def _words(text: str) -> set[str]:
    words = (word if _is_number(word) else word.translate(PUNCTUATION) for word in re.split(r"[\s-]", text.lower()))
    return {str(float(word)) if _is_number(word) else word for word in words} - {"", "a", "an", "the"}


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _f1(given: set[str], right: set[str]) -> float:
    numbers = set(filter(_is_number, right))
    if numbers and not numbers & given:
        return 0.0
    return 2 * len(given & right) / (len(given) + len(right)) if given or right else 1.0
