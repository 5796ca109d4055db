import csv
import gzip
import json
import random
from collections import Counter

import pyarrow.parquet
import pytest

from jumar.engine.errors import InputError
from jumar.engine.scorers import grade
from jumar.engine.task import LETTERS, split
from jumar.store.tasks import Columns, read_recorded, read_task

ROWS = [{"question": f"Ticket {n}, é", "answer": ["Billing", "bug"][n % 2]} for n in range(40)]


def content(task):
    return sorted((example.id, example.question, example.answer, example.group) for example in task.examples)


def write_csv(path, rows, **style):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **style).writerows(rows)
    return path


def right_option(example):
    return example.options[LETTERS.index(example.answer)]


def test_every_format_gives_the_same_task(tmp_path):
    cells = [list(row.values()) for row in ROWS]
    (tmp_path / "a.json").write_text(json.dumps(ROWS))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, reversed(ROWS))).encode()))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "a.parquet")
    write_csv(tmp_path / "a.csv", [["Export"], [], ["Question", "ANSWER"], *cells, cells[0], ["", ""]], delimiter=";")
    write_csv(tmp_path / "a.tsv", [["question", "answer"], *cells], delimiter="\t")
    expected = read_task(ROWS)
    assert (expected.scorer, expected.labels) == ("exact", ("Billing", "bug"))
    for path in tmp_path.iterdir():
        assert content(read_task(path)) == content(expected), path


@pytest.mark.parametrize("odd", ["1234,5", "1 234", "(3)", "n/a"])
def test_an_odd_cell_among_numbers_is_never_misread(odd):
    rows = [{"question": f"Sum {n}", "answer": answer} for n, answer in enumerate([*"12345", "\u22126.5", odd])]
    assert (read_task(rows[:-1]).scorer, read_task(rows, scorer="exact").scorer) == ("number", "exact")
    with pytest.raises(InputError, match="look like numbers"):
        read_task(rows)
    if odd != "(3)":
        with pytest.raises(InputError, match="cannot read the answer"):
            read_task(rows, scorer="number")


def test_a_column_is_shown_only_when_asked_for():
    rows = [row | {"Long Passage": "Some text."} for row in ROWS]
    assert read_task(rows).examples[0].prompt == "Ticket 0, é"
    assert read_task(rows, show=["long_passage"]).examples[0].prompt == "long_passage: Some text.\n\nTicket 0, é"
    with pytest.raises(InputError, match="Unknown column 'answer'"):
        read_task(rows, show=["answer"])


def test_other_columns_by_name():
    rows = [{"text": f"t{n}", "team": "ab"[n % 2], "customer": n // 2, "tier": "gold"} for n in range(8)]
    with pytest.raises(InputError, match=r"'text', 'team'.*--columns-question"):
        read_task(rows)
    examples = read_task(rows, Columns(question="text", answer="team", group="customer")).examples
    assert len({example.group for example in examples}) == 4
    assert examples[0].fields == {"customer": 0, "tier": "gold"}


@pytest.mark.parametrize(
    ("rows", "scorer", "message"),
    [
        ([*ROWS, {"question": "q", "answer": " "}], None, "row 41: 'answer' is empty"),
        (ROWS, "number", "cannot read the answer 'Billing'"),
        ([{"question": "q", "answer": "Z", "options": ["x", "y"]}], None, "row 1: 'answer' is 'Z'"),
        ([{"question": "q", "answer": "A", "options": "x, y"}], None, "must be a list"),
        ([{"question": "q", "cop": 2, "opa": "a", "opb": "b", "opc": "c", "opd": "d"}], None, "from 0 or from 1"),
    ],
)
def test_bad_data_is_refused_with_its_cause(rows, scorer, message):
    with pytest.raises(InputError, match=message):
        read_task(rows, scorer=scorer)


def test_splits_keep_groups_and_repeated_questions_whole_and_ignore_row_order():
    chance = random.Random(0)
    rows = [{"question": f"q{chance.randrange(2000)}", "answer": n, "group": chance.randrange(900)} for n in range(600)]
    splits = split(read_task(rows).examples, seed=3)
    for key in (lambda example: example.question, lambda example: example.fields["group"]):
        seen = [set(map(key, part)) for part in splits]
        assert sum(map(len, seen)) == len(set.union(*seen))
    assert [len(part) / 600 for part in splits] == pytest.approx([0.3, 0.3, 0.4], abs=0.08)
    assert split(read_task(rows[::-1]).examples, seed=3) == splits != split(read_task(rows).examples, seed=4)


def test_new_rows_move_no_example():
    fewer, more = (split(read_task(rows).examples, seed=0) for rows in (ROWS[:25], ROWS))
    assert all(example in later for earlier, later in zip(fewer, more, strict=True) for example in earlier)


def test_published_layouts_that_have_no_sample_here(tmp_path):
    mmlu = read_task(write_csv(tmp_path / "law_test.csv", [["Why,\nthen?", "None", "b", "c", "d", "A"]])).examples[0]
    assert (mmlu.question, right_option(mmlu), mmlu.subject) == ("Why,\nthen?", "None", "law")
    hub = read_task([{"question": "q", "subject": "s", "choices": ["2", "1", "0", "3"], "answer": 2}]).examples[0]
    assert right_option(hub) == "0"
    header = ["Question", "Correct Answer", *(f"Incorrect Answer {n}" for n in (1, 2, 3)), "Explanation", "Record ID"]
    rows = [[f"q{n}", "yes\n", "no", "nay", "never", "because", f"r{n}"] for n in range(200)]
    gpqa = read_task(write_csv(tmp_path / "gpqa_main.csv", [header, *rows])).examples
    assert {right_option(example) for example in gpqa} == {"yes"}
    assert min(Counter(example.answer for example in gpqa)[letter] for letter in "ABCD") > 30
    answer = {"number": "", "spans": [], "date": {"day": "3", "month": "May", "year": ""}}
    pair = {"question": "When?", "query_id": "x", "answer": answer, "validated_answers": [answer | {"number": "3"}]}
    (tmp_path / "drop.json").write_text(json.dumps({"history_1": {"passage": "P", "qa_pairs": [pair]}}))
    assert read_task(tmp_path / "drop.json").examples[0].references == ("3 May", "3")


@pytest.mark.parametrize(
    ("path", "scorer", "count", "groups", "first"),
    [
        ("mgsm", "number", 2750, 250, "18"),
        ("gsm8k/GSM8k_test.jsonl", "number", 1319, 1319, "18"),
        ("gsm_hard/gsmhardv2.jsonl", "number", 1319, 1319, "-9867630"),
        ("medmcqa/dev_sample.jsonl", "choice", 2000, None, "A"),
        ("mmlu", "choice", 1992, None, None),  # three rows are repeats
        ("mmlu_pro/questions.jsonl.gz", "choice", 11856, None, "I"),
        ("drop/drop_v0_dev_1500.jsonl.gz", "f1", 1481, None, "crack"),  # and nineteen here
        ("arc/evaluation", "grid", None, 6, None),
    ],
)
def test_published_files(shared_data, path, scorer, count, groups, first):
    task = read_task(shared_data / path)
    examples = task.examples
    assert task.scorer == scorer
    assert len({example.id for example in examples}) == len(examples) == (count or len(examples))
    assert groups in (None, len({example.group for example in examples}))
    assert first in (None, examples[0].answer)
    assert all(grade(scorer, example, f"Answer: {example.answer}").score == 1 for example in examples)


def test_recorded_answers_score_as_published(shared_data):
    examples = read_task(shared_data / "mmlu_pro/questions.jsonl.gz").examples
    answers = read_recorded(shared_data / "mmlu_pro/recorded.jsonl.gz")["Meta-Llama-3.1-70B-Instruct"]
    right = sum(grade("choice", example, answers[example.id] or "").score for example in examples)
    assert round(100 * right / len(examples), 2) == 62.85
