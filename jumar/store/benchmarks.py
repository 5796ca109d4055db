"""The benchmarks' own files, as they are published. Each reader takes a table that has its columns."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jumar.engine.answers import NUMBER, plain
from jumar.engine.errors import InputError
from jumar.engine.task import LETTERS, Example, position
from jumar.store.columns import Table
from jumar.store.files import fingerprint
from jumar.store.tables import read_bytes

GPQA_WRONG = ("Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")


class Layout(NamedTuple):
    columns: tuple[str, ...]
    scorer: str
    read: Callable[[Table], list[Example]]


def cell_text(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip().replace("\r\n", "\n")


def texts(table: Table, *names: str) -> list[str]:
    """The first of these columns that the table has, or blanks."""
    return next((list(map(cell_text, table[name])) for name in names if name in table), [""] * len(table))


def text_key(*parts: Any) -> str:
    """An id that comes from content, so that it outlasts a change of row order."""
    return fingerprint([plain(part) if isinstance(part, str) else part for part in parts])[:16]


def letters_of(table: Table, name: str, options: Sequence[Sequence[str]], base: int | None = 0) -> list[str]:
    """An answer column of letters, of options written out, or of indices. `base` settles indices that do not tell."""
    answers = table.labels(name)
    rows = list(zip(answers, options, strict=True))
    if all(len(answer) == 1 and answer.upper() in LETTERS[: len(offered)] for answer, offered in rows):
        return [answer.upper() for answer in answers]
    if all(answer in offered for answer, offered in rows) and not all(type(cell) is int for cell in table[name]):
        return [LETTERS[offered.index(answer)] for answer, offered in rows]
    if not all(answer.isdecimal() for answer in answers):
        row = next((n for n, (a, offered) in enumerate(rows) if a not in (*offered, *LETTERS[: len(offered)])), 0)
        raise InputError(
            f"{table.place(row)}: {name!r} is {answers[row]!r:.40}. Give every answer in one way: as an option's "
            "letter, its text or its index."
        )
    base = 0 if "0" in answers else 1 if any(int(answer) == len(offered) for answer, offered in rows) else base
    if base is None:
        raise InputError(f"{table.origin}: {name!r} could count from 0 or from 1. Give the answers as letters.")
    for row, (answer, offered) in enumerate(rows):
        if int(answer) - base >= len(offered):
            raise InputError(f"{table.place(row)}: {name!r} is {answer}, past the last of {len(offered)} options.")
    return [LETTERS[int(answer) - base] for answer in answers]


def _multiple_choice(
    table: Table, ids: list[str], options: Sequence[tuple[str, ...]], answers: list[str], subjects: list[str]
) -> list[Example]:
    rows = zip(ids, table.labels("question"), options, answers, subjects, strict=True)
    return [
        Example(name or text_key(question, offered), question, answer, text_key(question), offered, subject=subject)
        for name, question, offered, answer, subject in rows
    ]


def _medmcqa(table: Table) -> list[Example]:
    """`cop` counts from 1 in the authors' files, and from 0 on Hugging Face."""
    options = list(zip(*(texts(table, f"op{letter}") for letter in "abcd"), strict=True))
    answers = letters_of(table, "cop", options, base=None)
    return _multiple_choice(table, texts(table, "id"), options, answers, texts(table, "subject_name"))


def _gpqa(table: Table) -> list[Example]:
    """The right option is always the first column, so each question's options get an order of their own."""
    options, answers = [], []
    for question, *offered in zip(*(texts(table, n) for n in ("question", "correct answer", *GPQA_WRONG)), strict=True):
        order = sorted(range(4), key=[position(0, f"{n} {question}") for n in range(4)].__getitem__)
        options.append(tuple(offered[index] for index in order))
        answers.append(LETTERS[order.index(0)])
    return _multiple_choice(table, texts(table, "record id"), options, answers, texts(table, "high-level domain"))


def _gsm_hard(table: Table) -> list[Example]:
    rows = zip(table.labels("input"), table.labels("target"), strict=True)
    return [Example(text_key(question), question, answer) for question, answer in rows]


def _flat_drop(table: Table) -> list[Example]:
    examples = []
    for context, written in zip(table.labels("context"), table.labels("ref_text"), strict=True):
        references = tuple(dict.fromkeys(filter(str.strip, written.split("|")))) or (written,)
        question, passage = context.removesuffix("Answer:").strip(), context.rpartition("\nQuestion:")[0]
        group = text_key(passage or context)
        examples.append(Example(text_key(context), question, references[0], group, references=references))
    return examples


def _drop_question(name: str, passage: str, question: str, references: list[str]) -> Example:
    accepted = tuple(dict.fromkeys(filter(None, references))) or ("",)
    text = f"Passage: {passage}\nQuestion: {question}"
    return Example(name or text_key(text), text, accepted[0], text_key(passage), references=accepted)


def _hub_drop(table: Table) -> list[Example]:
    rows = zip(
        *(texts(table, name) for name in ("query_id", "passage", "question")), table["answers_spans"], strict=True
    )
    return [_drop_question(name, passage, question, spans["spans"]) for name, passage, question, spans in rows]


def _original_drop(document: dict[str, Any]) -> list[Example]:
    def written(answer: dict[str, Any]) -> str:
        return str(answer["number"]) or ", ".join(answer["spans"]) or " ".join(filter(None, answer["date"].values()))

    return [
        _drop_question(
            pair["query_id"],
            section["passage"],
            pair["question"],
            [written(answer) for answer in (pair["answer"], *pair.get("validated_answers", ()))],
        )
        for section in document.values()
        for pair in section["qa_pairs"]
    ]


def _arc(name: str, task: dict[str, Any]) -> list[Example]:
    """One example for each test pair."""

    def shown(cells: Any) -> str:
        return json.dumps(cells, separators=(",", ":"))

    pairs = "".join(f"Input: {shown(pair['input'])}\nOutput: {shown(pair['output'])}\n\n" for pair in task["train"])
    return [
        Example(
            f"{name}-{number}" if number else name,
            f"One rule turns each input grid into its output.\n\n{pairs}Input: {shown(pair['input'])}\nOutput:",
            shown(pair["output"]),
            name,
            fields={"train": task["train"], "input": pair["input"]},
        )
        for number, pair in enumerate(task["test"])
    ]


LAYOUTS = (
    Layout(("question", "opa", "opb", "opc", "opd", "cop"), "choice", _medmcqa),
    Layout(("question", "correct answer", *GPQA_WRONG), "choice", _gpqa),
    Layout(("input", "code", "target"), "number", _gsm_hard),
    Layout(("context", "ref_text"), "f1", _flat_drop),
    Layout(("passage", "question", "answers_spans"), "f1", _hub_drop),
)


def read_untabled(path: Path) -> tuple[str, list[Example]] | None:
    """The scorer and examples of a file that is no table with a header: ARC, DROP, MGSM or MMLU. None for any other."""
    name = path.name.removesuffix(".gz").rpartition(".")[0]
    try:
        text = read_bytes(path).decode("utf-8-sig")
        if text.lstrip().startswith("{"):
            document = json.loads(text)
            return ("grid", _arc(name, document)) if "train" in document else ("f1", _original_drop(document))
        # MGSM's quotes are not CSV's.
        lines = [line.strip().split("\t") for line in re.split(r"[\r\n]", text) if line.strip()]
        if lines and all(len(cells) == 2 and NUMBER.fullmatch(cells[1].strip()) for cells in lines):
            translated = name.startswith("mgsm")  # line n is one problem in every language
            return "number", [
                Example(f"{name}-{n}" if translated else text_key(q), q.strip(), a.strip(), f"mgsm-{n}" * translated)
                for n, (q, a) in enumerate(lines)
            ]
        rows = [row for row in csv.reader(io.StringIO(text, newline="")) if row]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error):
        return None
    if not rows or not all(len(row) == 6 and row[5] in tuple("ABCD") for row in rows):
        return None
    return "choice", [
        Example(
            text_key(question, options), question, answer, text_key(question), tuple(options), subject=subject_of(path)
        )
        for question, *options, answer in ([cell.strip() for cell in row] for row in rows)
    ]


def subject_of(path: Path) -> str:
    """MMLU names a subject only in its file's name."""
    match = re.fullmatch(r"(.+)_(?:test|val|dev)\.csv", path.name)
    return match[1] if match else ""
