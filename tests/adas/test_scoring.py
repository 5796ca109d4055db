"""An agent's answers, graded on the public data sets beside the ADAS authors' definitions, written out afresh here."""

import gzip
import json
import random
import re
import string

import pytest

from jumar.engine.adas.answering import Response, graded
from jumar.engine.adas.plan import Plan
from jumar.store.tasks import read_task


def score(task, example, answer):
    return graded(task, example, Response(answer)).score


def same_number(answer, right):
    return (answer.rstrip("0").rstrip(".") if "." in answer else answer).replace(",", "") == right.replace(",", "")


def drop_tokens(text):
    found = set()
    for token in re.split("[ -]", text.lower()):
        for attempt in (token, "".join(letter for letter in token if letter not in string.punctuation)):
            try:
                found.add(float(attempt))
                break
            except ValueError:
                pass
        else:
            found.update(attempt.split())
    return found - {"a", "an", "the"}


def drop_f1(answer, reference):
    given, right = drop_tokens(answer), drop_tokens(reference)
    numbers = {token for token in right if isinstance(token, float)}
    if numbers and not numbers & given:
        return 0
    return 2 * len(given & right) / (len(given) + len(right)) if given or right else 1


@pytest.mark.parametrize(("path", "count"), [("mgsm", 2750), ("gsm8k", 1319)])
def test_whole_numbers(path, count, shared_data):
    task = read_task(shared_data / path)
    assert len(task.examples) == count
    for example in task.examples:
        number = int(example.answer.replace(",", ""))
        for answer in (str(number), f"{number:,}", f"{number}.00", str(number + 1), f"{number}.5", ""):
            assert score(task, example, answer) == same_number(answer, example.answer)


def test_gsm8k_answers_are_not_cut_at_a_comma(shared_data):
    task = read_task(shared_data / "gsm8k")
    long = [example for example in task.examples if "," in example.answer]
    assert len(long) == 14 and not any(score(task, example, example.answer.split(",")[0]) for example in long)


def test_gsm_hard_takes_fractions_and_is_never_laxer_than_a_tenth(shared_data):
    task = read_task(shared_data / "gsm_hard")
    for example in task.examples:
        right = float(example.answer)
        assert score(task, example, example.answer) == 1
        assert score(task, example, repr(right + max(0.11, abs(right) * 1e-9))) == 0


def test_drop(shared_data):
    path = shared_data / "drop" / "drop_v0_dev_1500.jsonl.gz"
    with gzip.open(path) as file:
        written = {frozenset(map(str.strip, json.loads(line)["ref_text"].split("|"))) - {""} for line in file}
    task, draw = read_task(path), random.Random(0)
    for example in task.examples:
        references = example.references
        assert frozenset(map(str.strip, references)) in written
        words = example.question.split()
        start = draw.randrange(len(words) - 3)
        span = " ".join(words[start : start + 3])
        for answer in (references[-1], span, f"The {references[0]}, {span}", references[0].split()[0]):
            assert score(task, example, answer) == pytest.approx(max(drop_f1(answer, each) for each in references))


def test_multiple_choice_does_not_favour_the_first_letter_named(shared_data):
    task = read_task(shared_data / "mmlu")
    for example in task.examples:
        for letter, option in zip("ABCD", example.options, strict=True):
            for answer in (letter, f"{letter}) {option}", f"Not A) or D). The answer is {letter})"):
                assert score(task, example, answer) == (letter == example.answer), (answer, example.options)


def test_arc(shared_data):
    task = read_task(shared_data / "arc" / "training")
    for example in task.examples:
        grid = json.loads(example.answer)
        assert score(task, example, str(grid)) == 1
        grid[-1][-1] += 1
        assert score(task, example, str(grid)) == 0


def test_no_translation_of_a_gate_problem_is_in_the_test_split(shared_data):
    splits = Plan(gate_questions=128).splits(read_task(shared_data / "mgsm").examples, 0)
    gate, test = ({example.id.rpartition("-")[2] for example in part} for part in (splits.gate, splits.test))
    assert (len(splits.gate), len(splits.test)) == (128, 800) and not gate & test
