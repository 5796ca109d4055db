import json
from pathlib import Path

import numpy as np
import pytest

import jumar

LUCK = np.random.default_rng(0).random(400)
OLD, NEW = (LUCK < 0.5).astype(int), (LUCK < 0.6).astype(int)


def rows(scores, **columns):
    return {"id": [f"q{index}" for index in range(len(scores))], "score": list(scores), **columns}


def save(name, scores, header="id,score"):
    Path(name).write_text(header + "\n" + "".join(f"q{index},{score}\n" for index, score in enumerate(scores)))
    return name


@pytest.mark.parametrize(
    ("old", "new", "flags", "verdict", "status"),
    [
        (OLD, NEW, ["--require", "better"], "better", 0),
        (NEW, OLD, [], "worse", 0),
        (NEW, OLD, ["--lower-is-better"], "better", 0),
        (OLD, OLD, ["--require", "better"], "undecided", 1),
        (OLD, OLD, ["--require", "not-worse"], "undecided", 0),
        (OLD[:10], OLD[:10], ["--require", "not-worse"], "undecided", 1),
        (NEW, OLD, ["--require", "not-worse", "--margin", "0.05"], "worse", 1),
        (NEW, OLD, ["--require", "not-worse", "--margin", "0.2"], "worse", 0),
        (OLD, NEW, ["--require", "better", "--min-gain", "0.1"], "undecided", 1),
    ],
)
def test_verdicts_and_exit_statuses(cli, old, new, flags, verdict, status):
    outcome = cli("compare", save("old.csv", old), save("new.csv", new), *flags, "--json")
    assert (outcome.json["verdict"], outcome.status) == (verdict, status)


def test_row_order_and_file_format_change_nothing(cli):
    old, new = np.random.default_rng(1).random((2, 300)).round(3)
    expected = cli("compare", save("old.csv", old), save("new.csv", new), "--json").json
    shuffled = np.random.default_rng(2).permutation(300)
    Path("old.jsonl").write_text("".join(json.dumps({"id": f"q{i}", "score": old[i]}) + "\n" for i in shuffled))
    Path("new.txt").write_text("Run 7\n\nScore;ID\n" + "".join(f"{new[i]};q{i}\n".replace(".", ",") for i in shuffled))
    assert cli("compare", "old.jsonl", "new.txt", "--json").json == expected


def test_it_is_the_gate_with_one_look():
    gate = jumar.Gate(max_probes=400, batch=400).decide(lambda item: (1 - OLD[item], 1 - NEW[item]))
    assert dict(jumar.compare(rows(OLD), rows(NEW)).gain) == pytest.approx(dict(gate.gain))


def test_a_range_rescales_everything():
    unit, likert = (
        jumar.compare(rows(OLD), rows(NEW)),
        jumar.compare(rows(1 + 4 * OLD), rows(1 + 4 * NEW), range=[1, 5]),
    )
    assert (likert.gain.low, likert.margin) == pytest.approx((4 * unit.gain.low, 0.2))
    assert likert.new.high == pytest.approx(1 + 4 * unit.new.high)


def test_groups_keep_the_error_rate_that_copies_would_break():
    random, wrong = np.random.default_rng(3), {"group": 0, "ignored": 0}
    for _ in range(100):
        sizes = random.integers(5, 15, 30)
        old, new = random.integers(0, 2, (2, 30)).repeat(sizes, axis=1)
        for name in wrong:
            wrong[name] += (
                jumar.compare(rows(old), rows(new, **{name: np.arange(30).repeat(sizes)})).verdict == "better"
            )
    assert wrong["group"] <= 5 < wrong["ignored"]


def test_a_large_group_weighs_as_its_rows_do():
    old, new = [0] * 20 + [1] * 100, [1] * 20 + [0] * 100
    result = jumar.compare(rows(old, group=[*range(20), *["big"] * 100]), rows(new))
    assert (result.verdict, result.groups) == ("undecided", 21)
    assert result.gain.estimate == pytest.approx(-80 / 120)


def test_a_large_group_costs_no_more_than_its_worst_case():
    groups = [*range(370), *["big"] * 30]
    old, new = rows(np.r_[OLD[:370], [1] * 30], group=groups), rows(np.r_[LUCK[:370] < 0.75, [0] * 30].astype(int))
    result = jumar.compare(old, new)
    assert result.verdict == "better"
    assert result.gain.low > result.gain.estimate - 0.1


@pytest.mark.parametrize("groups", [list("a"), list("ab"), list("abcde"), ["a"] * 500])
def test_a_clean_sweep_of_too_few_independent_items_proves_nothing(groups):
    result = jumar.compare(rows([0] * len(groups), group=groups), rows([1] * len(groups)), delta=0.03)
    assert (result.verdict, result.smallest_gain, result.gain.estimate) == ("undecided", None, 1)
    assert 0 <= result.new.low < 0.5


@pytest.mark.parametrize(
    ("new", "flags", "message"),
    [
        ("id,score\nq0,1\nq1,1\nq9,1\n", [], "has the id 'q2'. Only NEW"),
        ("id,score\nq0,1\nq1,1\nq2,1\nq1,0\n", [], "line 5: repeated id 'q1'"),
        ("id,score\na,1\n", [], "no id in common"),
        ("id,score\nq0,1\nq1,nan\nq2,1\n", [], "line 3"),
        ("id,score\nq0,1\nq1,\nq2,1\n", [], "line 3"),
        ("id,score\nq0,1\nq1,85\nq2,1\n", [], "--range"),
        ("id,accuracy\nq0,1\n", [], "no column 'score'"),
        ("id,score\nq0,1\nq1,1\nq2,1\n", ["--group-column", "topic"], "column 'topic'"),
        ("id,score\nq0,1\nq1,1\nq2,1\n", ["--range", "1,0"], "--range"),
        ("id,score\nq0,1\nq1,1\nq2,1\n", ["--margin", "2"], "below 1"),
    ],
)
def test_bad_input_names_its_cause(cli, new, flags, message):
    Path("new.csv").write_text(new)
    outcome = cli("compare", save("old.csv", [0, 0, 1]), "new.csv", *flags)
    assert outcome.status == 2
    assert message in outcome.stderr


def test_the_files_must_agree_on_groups_but_not_on_their_names():
    assert jumar.compare(rows([0, 1, 1], group=list("aab")), rows([0, 1, 1], group=[7, 7, 3])).groups == 2
    with pytest.raises(jumar.InputError, match="'q1' in different groups"):
        jumar.compare(rows([0, 1], group=["a", "a"]), rows([0, 1], group=["a", "b"]))


def test_unmatched_rows_are_left_out_only_on_request_and_ids_stay_text(cli):
    Path("old.csv").write_text("id,score\n<b>x</b>,0\nboth,1\nlost,1\n")
    Path("new.csv").write_text("id,score\n<b>x</b>,1\nboth,1\n")
    outcome = cli("compare", "old.csv", "new.csv", "--allow-unmatched", "--out", "run")
    assert "only OLD has them: 'lost'" in outcome.stdout
    assert "too few to prove any gain" in outcome.stdout
    assert "&lt;b&gt;x" in Path("run/report.html").read_text()
    Path("new.csv").write_text("id,score\n<b>x</b>,0\nboth,1\n")
    assert "holds another job" in cli("compare", "old.csv", "new.csv", "--allow-unmatched", "--out", "run").stderr
