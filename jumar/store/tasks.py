"""A task from a user's table, a benchmark's file, or a folder of either."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from jumar.engine.answers import NUMBER, plain, read_grid, read_number
from jumar.engine.errors import InputError, unknown_name
from jumar.engine.settings import Settings
from jumar.engine.task import LETTERS, Example, Task
from jumar.store.benchmarks import LAYOUTS, cell_text, letters_of, read_untabled, subject_of, text_key, texts
from jumar.store.columns import Table, column_key
from jumar.store.tables import read_table

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")
MAX_LABELS, MAX_LABEL_LENGTH = 200, 60
NUMBER_LIKE = re.compile(r"[-+\u2212(]?\d[\d\s.,\uff0e]*[-)]?")
ODD_SHARE = 0.2
NATIVE_ANSWERS = ("cop", "correct answer", "target", "ref_text", "answers_spans")
WORKINGS = ("answer_index", "cot_content", "answer_number", "equation_solution", "explanation", "solution", "rationale")
"""Columns that give the answer away, and so are never shown to an agent."""


class Columns(Settings):
    """The columns of a user's table, where they are not the usual ones."""

    question: str = "question"
    """The column of questions."""
    answer: str = "answer"
    """The column of right answers."""
    options: str | None = None
    """A column of lists of options. By default `options` or `choices`, if there is one."""
    id: str | None = None
    """A column of unique ids. By default `id` or `question_id`, if there is one."""
    group: str | None = None
    """A column whose equal values stay in one split. By default `group`, if there is one."""


def read_task(
    source: Any,
    columns: Columns | None = None,
    scorer: str | None = None,
    *,
    show: Sequence[str] = (),
    needs_answers: bool = True,
) -> Task:
    """`source` is a `Task`, a file, a folder, or anything that `read_table` takes.

    The data suggests `scorer`. The columns in `show` are put before each question.
    """
    if isinstance(source, Task):
        task = replace(source, scorer=scorer or source.scorer)
    else:
        is_path = isinstance(source, str | os.PathLike)
        parts = [
            _read_one(each, columns or Columns(), needs_answers)
            for each in (_files(Path(source)) if is_path else [source])
        ]
        if len({kind for kind, _ in parts}) > 1:
            raise InputError(f"{source} holds different kinds of task. Give one file, or a folder of like files.")
        examples = _join_groups(_distinct([example for _, read in parts for example in read]))
        name = Path(source).name if is_path else "data"
        labels = _labels(examples) if not parts[0][0] and scorer in (None, "exact") else ()
        suggested = (
            scorer or parts[0][0] or (_plain_scorer(name, examples) if needs_answers and not labels else "exact")
        )
        task = Task(name, examples, suggested, labels=labels)
    reader = {"number": _only_number, "grid": read_grid}.get(task.scorer)
    for example in task.examples:
        is_letter = len(example.answer) == 1 and example.answer.upper() in LETTERS
        if (reader and reader(example.answer) is None) or (task.scorer == "choice" and not is_letter):
            raise InputError(
                f"The scorer {task.scorer!r} cannot read the answer {example.answer!r:.40} in {task.name}."
            )
    return replace(task, examples=[_with_shown(example, show) for example in task.examples]) if show else task


def _with_shown(example: Example, names: Sequence[str]) -> Example:
    cells = {column_key(name): cell for name, cell in example.fields.items()}
    if missing := [name for name in names if column_key(name) not in cells]:
        raise unknown_name("column", missing[0], example.fields)
    shown = [f"{name}: {cell_text(cells[column_key(name)])}" for name in names]
    return replace(example, question="\n\n".join([*shown, example.question]))


def read_recorded(source: Any) -> dict[str, dict[str, str | None]]:
    """Each model's answers by question id, from a table with an id column and a column for each model."""
    table = read_table(source, [("question_id", "id")])
    key = "question_id" if "question_id" in table else "id"
    ids = table.labels(key)
    return {
        name: {question: cell_text(cell) or None for question, cell in zip(ids, cells, strict=True)}
        for name, cells in zip(table.names, table.columns, strict=True)
        if column_key(name) != column_key(key)
    }


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    visible = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    if files := [file for file in visible if file.name.lower().removesuffix(".gz").endswith(SUFFIXES)]:
        return files
    raise InputError(f"The folder {path} holds no {', '.join(SUFFIXES)} file.")


def _read_one(source: Any, columns: Columns, needs_answers: bool) -> tuple[str | None, list[Example]]:
    """The scorer that the layout calls for, if any, and the examples."""
    is_usual = columns == Columns()
    wanted = [(columns.question, "input", "context"), (columns.answer, *NATIVE_ANSWERS)]
    try:
        required = wanted if is_usual else [(columns.question,), (columns.answer,)]
        table = read_table(source, required if needs_answers or columns.answer != "answer" else required[:1])
        for layout in LAYOUTS if is_usual else ():
            if all(name in table for name in layout.columns):
                return layout.scorer, layout.read(table)
        table[columns.question], needs_answers and table[columns.answer]
    except InputError as error:
        if found := is_usual and isinstance(source, Path) and read_untabled(source):
            return found
        hint = " Name yours with --columns-question and --columns-answer." * ("has no column" in str(error))
        raise InputError(f"{error}{hint}") from None
    return _read_questions(table, columns, subject_of(source) if isinstance(source, Path) else "")


def _read_questions(table: Table, columns: Columns, file_subject: str) -> tuple[str | None, list[Example]]:
    def column(chosen: str | None, *usual: str) -> list[str]:
        name = chosen or next((name for name in usual if name in table), None)
        return _filled(table, name) if name and chosen else texts(table, *usual)

    questions, options = _filled(table, columns.question), _options(table, columns.options)
    answers = [""] * len(table)
    if columns.answer in table:
        answers = letters_of(table, columns.answer, options) if options else _filled(table, columns.answer)
    scorer = "choice" if options else None
    if "answer_number" in table:  # MGSM on Hugging Face
        scorer, answers = "number", _filled(table, "answer_number")
    elif all("\n#### " in answer for answer in answers):  # GSM8K: the working, then the number
        scorer, answers = "number", [answer.rpartition("####")[2].strip() for answer in answers]
    ids, groups = column(columns.id, "id", "question_id"), column(columns.group, "group")
    subjects = (
        column(None, "subject", "category") if column_key(columns.answer) not in ("subject", "category") else None
    )
    hidden = set(map(column_key, (columns.question, columns.answer, *WORKINGS, "")))
    others = [
        (name, cells) for name, cells in zip(table.names, table.columns, strict=True) if column_key(name) not in hidden
    ]
    return scorer, [
        Example(
            ids[row] or text_key(questions[row], options[row] if options else (), answers[row]),
            questions[row],
            answers[row],
            f"group {groups[row]}" if groups[row] else text_key(questions[row]),
            options[row] if options else (),
            subject=(subjects[row] if subjects else "") or file_subject,
            fields={name: cells[row] for name, cells in others},
        )
        for row in range(len(table))
    ]


def _filled(table: Table, name: str) -> list[str]:
    cells = list(map(cell_text, table[name]))
    if "" in cells and "answer_number" not in table:
        raise InputError(f"{table.place(cells.index(''))}: {name!r} is empty. Fill it in, or remove the row.")
    return cells


def _options(table: Table, chosen: str | None) -> list[tuple[str, ...]]:
    """From a column of lists, or from the columns `choice0`, `choice1`... or `A`, `B`..."""
    name = chosen or next((name for name in ("options", "choices") if name in table), None)
    if name is None:
        for series in ([f"choice{number}" for number in range(len(LETTERS))], LETTERS):
            present = series[: next((n for n, name in enumerate(series) if name not in table), len(series))]
            if len(present) > 2 or (len(present) == 2 and series is not LETTERS):
                return list(zip(*(texts(table, name) for name in present), strict=True))
        return []
    options = []
    for row, cell in enumerate(table[name]):
        try:
            offered = json.loads(cell) if isinstance(cell, str) else cell
        except ValueError:
            offered = None
        if not isinstance(offered, list | tuple) or not 2 <= len(offered) <= len(LETTERS):
            raise InputError(f'{table.place(row)}: {name!r} must be a list of 2 to 26 options, such as ["yes", "no"].')
        options.append(tuple(map(cell_text, offered)))
    return options


def _distinct(examples: Sequence[Example]) -> list[Example]:
    """A row that is repeated counts once. Different rows under one id are told apart by their content."""
    by_content = {(each.id, each.prompt, each.answer, each.references, str(each.fields)): each for each in examples}
    uses = Counter(content[0] for content in by_content)
    return [
        each if uses[each.id] == 1 else replace(each, id=f"{each.id}-{text_key(content)[:8]}")
        for content, each in by_content.items()
    ]


def _join_groups(examples: list[Example]) -> list[Example]:
    """Groups that share a question are one, or its answer would be learnt in one split and scored in another."""
    parents: dict[str, str] = {}

    def root(group: str) -> str:
        while group in parents:
            parents[group] = parents.get(parents[group], parents[group])
            group = parents[group]
        return group

    first_groups: dict[str, str] = {}
    for example in examples:
        low, high = sorted(map(root, (example.group, first_groups.setdefault(plain(example.question), example.group))))
        if low != high:
            parents[high] = low
    return [replace(each, group=root(each.group)) if each.group in parents else each for each in examples]


def _labels(examples: Sequence[Example]) -> tuple[str, ...]:
    """The answers, if they are short and each recurs. Numbers are classes only when there are very few."""
    spellings = Counter(example.answer for example in examples)
    labels = {plain(answer): answer for answer in sorted(spellings, key=lambda answer: (spellings[answer], answer))}
    most = 5 if all(map(NUMBER.fullmatch, labels)) else MAX_LABELS
    are_few = 2 <= len(labels) <= min(most, len(examples) / 3) and max(map(len, labels)) <= MAX_LABEL_LENGTH
    return tuple(sorted(labels.values())) if are_few else ()


def _plain_scorer(name: str, examples: Sequence[Example]) -> str:
    """One odd cell in a column of numbers must not quietly turn 12.0 into a wrong answer to 12."""
    odd = [each.answer for each in examples if not NUMBER.fullmatch(each.answer.replace("\u2212", "-"))]
    if odd and sum(not NUMBER_LIKE.fullmatch(answer) for answer in odd) <= ODD_SHARE * len(examples):
        raise InputError(
            f"The answers in {name} look like numbers, but {odd[0]!r:.40} is not written like -1234.5. "
            "Mend it, or give --scorer exact."
        )
    return "exact" if odd else "number"


def _only_number(answer: str) -> Fraction | None:
    """A unit may stand beside it. A decimal comma makes two numbers, of which the scorer would take the second."""
    return read_number(answer) if len(NUMBER.findall(answer)) == 1 else None
