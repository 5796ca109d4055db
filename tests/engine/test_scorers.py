import pytest

from jumar.engine.answers import read_choice
from jumar.engine.model import Reply
from jumar.engine.scorers import SCORERS, grade
from jumar.engine.task import Example

OPTIONS = ("Paris", "Rome", "A big city", "Oslo")


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("B", "B"),
        ("(b)", "B"),
        ("B) Rome", "B"),
        ("rome.", "B"),
        ("A big city", "C"),
        ("A) is wrong and C) too. The answer is (D).", "D"),
        ("Answer: A\nNo, wait.\n**Answer:** B", "B"),
        ("The answer is: C. A big city", "C"),
        ("The answer is A because it is.", "A"),
        ('{"answer": "D"}', "D"),
        (r"So \boxed{\text{C}}", "C"),
        ("I would pick option B here", "B"),
        ("A good question.", None),
        ("A) Paris\nB) Rome", None),
        ("Answer: A or B", None),
        ("E", None),
        ("", None),
    ],
)
def test_choice(reply, read):
    result = grade("choice", Example("1", "?", "B", options=OPTIONS), reply)
    assert (result.answer or None, result.kind) == (read, {"B": "right", None: "unparsable"}.get(read, "wrong"))


@pytest.mark.parametrize(
    ("right", "reply", "kind"),
    [
        ("2,125", "It costs $2,125.00.", "right"),
        ("18", "9 * 2 = 18. The answer is 18 dollars, for 9 eggs.", "right"),
        ("18", "Answer: 9 * 2 = 18", "right"),
        ("18", "#### 18", "right"),
        ("10", "100", "wrong"),
        ("3", "10-3", "right"),
        ("-3", "Answer: \u22123", "right"),
        ("-3", "3", "wrong"),
        ("0.5", r"\boxed{\frac{1}{2}}", "right"),
        ("3.3333333", "3.33", "right"),
        ("3.3333333", "3.3", "wrong"),
        ("1e-05", "0", "wrong"),
        ("9007199254740993", "9007199254740992", "wrong"),
        ("18", "উত্তর ১৮", "right"),
        ("18", "答案是18", "right"),
        ("18", "eighteen", "unparsable"),
    ],
)
def test_number(right, reply, kind):
    assert grade("number", Example("1", "?", right), reply).kind == kind


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ('"Not Urgent".', "right"),
        ("This one is not urgent, I think", "right"),
        ("urgent", "wrong"),
        ("Spam? No.\nAnswer: not urgent", "right"),
        ("spam or not urgent", "unparsable"),
        ("spammy", "unparsable"),
    ],
)
def test_labels(reply, kind):
    assert grade("exact", Example("1", "?", "not urgent"), reply, ("urgent", "not urgent", "spam")).kind == kind


@pytest.mark.parametrize(
    ("references", "reply", "score"),
    [
        (("the Ottoman Empire",), "Answer: Ottoman army", 0.5),
        (("12 yards", "12"), "12.0", 1.0),
        (("12 yards",), "13 yards", 0.0),
        (("12-yard",), "a 12 yard pass", 0.8),
    ],
)
def test_drop_f1(references, reply, score):
    assert grade("f1", Example("1", "?", references[0], references=references), reply).score == pytest.approx(score)


def test_an_option_that_looks_like_other_letters_is_read_after_its_own():
    assert read_choice("B) P(B|A) decreases", ("P(A|B) decreases", "P(B|A) decreases")) == "B"


def test_grid_reads_the_last_and_truncation_is_its_own_outcome():
    example = Example("1", "?", "[[1,2],[3,4]]")
    replies = ["From [[0]] I get\n[[1, 2],\n [3, 4],]", "[[1,2]]", "[1,2]", Reply("[[1,2],[3,4]]", truncated=True)]
    assert [grade("grid", example, reply).kind for reply in replies] == ["right", "wrong", "unparsable", "truncated"]


@pytest.mark.parametrize("junk", ["9", "[[1 ", "answer: ", "\\boxed{", " ", "1e999 ", "1,000"])
def test_a_flood_is_graded_as_a_miss(junk):
    for scorer in SCORERS:
        assert grade(scorer, Example("1", "?", "7", options=OPTIONS), junk * 50_000).score == 0
