"""Finding the answer in a model's reply. Each reader gives None where there is none to find."""

import json
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from jumar.engine.task import LETTERS

TAIL = 20_000
"""Only so many of a reply's last characters are searched."""
CUE = re.compile(r"(?:\banswer[*\"]{0,2}\s{0,3}(?:is\b\s?:?|:)|####)[\s*]{0,9}([^\n]+)", re.IGNORECASE)
BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,99}\}){1,999})\}")
NUMBER = re.compile(
    r"(?:(?<![\w)])(?P<sign>-)[$€£]?)?(?P<digits>(?:\d{1,3}(?:,\d{3}){1,30}(?!\d)|\d{1,99})(?:\.\d{1,99})?|(?<![\w.])\.\d{1,99})"
    r"(?:[eE](?P<power>[+-]?\d{1,3})\b|/(?P<under>[1-9]\d{0,30}))?"
)
GRID = re.compile(r"\[\s*(?:\[[\d\s,]*\]\s*,?\s*)+\]")
WRAPPING = " \t\n\"'`*.\u201c\u201d"


def marked_answer(reply: str) -> str | None:
    """What the reply's last `\\boxed{}`, `Answer:`, `answer is` or `####` marks."""
    marks = [*BOXED.findall(reply[-TAIL:])] or CUE.findall(reply[-TAIL:])
    return (marked_answer(marks[-1][-2000:]) or marks[-1].strip()) if marks else None


def plain(text: str) -> str:
    """Without what never tells two answers apart: letter case, spacing, quotes and a final full stop."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return spaced.lstrip(WRAPPING.replace(".", "")).rstrip(WRAPPING) or spaced


def read_label(reply: str, labels: Sequence[str]) -> str | None:
    """The label that the reply is, or marks, or else the only one that it mentions."""
    known = {plain(label): label for label in labels}
    for text in map(plain, (reply[-TAIL:], marked_answer(reply) or reply[-TAIL:])):
        if text in known:
            return known[text]
    longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    mentioned = set(re.findall(rf"(?<!\w)(?:{longest_first})(?!\w)", text))
    return known[mentioned.pop()] if len(mentioned) == 1 else None


def read_choice(reply: str, options: Sequence[str]) -> str | None:
    """An option's letter. A reply that names several, and marks none, has no answer."""
    letters = LETTERS[: len(options)] or LETTERS
    text = (marked_answer(reply) or reply[-TAIL:]).replace("\\text", "").strip(WRAPPING + "{}$")
    if len(text.strip("()")) == 1 and text.strip("()").upper() in letters:
        return text.strip("()").upper()
    said = plain(text)
    for form in ("{1}", "{0}) {1}", "({0}) {1}", "{0}. {1}"):  # an option's own text may look like others' letters
        for letter, option in zip(letters, options, strict=False):
            if plain(form.format(letter, option)) == said:
                return letter
    if re.match(r"\(?[A-Z]\)? (?:or|and) \(?[A-Z]\b", text):
        return None
    # A bare A or I before a word is the article or the pronoun.
    leading = re.match(rf"(?:[Oo]ption )?\(?([{letters}])(?:[).:,*\n]| [-(]|$|(?<![AI]) | because\b)", text)
    named = set(re.findall(rf"(?:\(|\b)([{letters}])\)", text)) | set(re.findall(rf"[Oo]ption ([{letters}])\b", text))
    if leading and (len(named) < 2 or marked_answer(reply)):
        return leading[1]
    return named.pop() if len(named) == 1 else None


def read_number(reply: str) -> Fraction | None:
    """The first number of the marked answer, or of its result if it is a sum; with no mark, the reply's last."""
    for text, index in (((marked_answer(reply) or "").rpartition("=")[2], 0), (reply[-TAIL:], -1)):
        text = re.sub(r"\\d?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text.replace("\u2212", "-").replace("{,}", ","))
        if found := list(NUMBER.finditer(text)):
            return number_of(found[index])
    return None


def number_of(match: re.Match[str]) -> Fraction:
    written = f"{match['sign'] or ''}{match['digits'].replace(',', '')}e{match['power'] or 0}"
    return Fraction(Decimal(written)) / int(match["under"] or 1)


def read_grid(reply: str) -> list[list[int]] | None:
    """The reply's last list of lists of digits."""
    for written in reversed(GRID.findall(reply[-TAIL:])):
        try:
            return json.loads(re.sub(r",\s*\]", "]", written))
        except ValueError:
            continue
    return None
