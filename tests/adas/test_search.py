"""Whole searches on simulated models, in the real sandbox."""

import json
import os
import signal

import psutil
import pytest

import jumar
from jumar.engine.errors import InputError, JumarError
from jumar.engine.model import ModelOutage, RequestRefused
from jumar.store.runs import StoredRun
from tests.adas.world import Meta, models, skilled, solve, sums

CLIMB = [skilled(0.1), skilled(0.6), skilled(0.3), skilled(0.85)]


def search(out, meta, worker=solve, questions=200, **settings):
    settings = {"generations": len(meta.programs), "baselines": False, "actors": False, "parallel": 2} | settings
    return jumar.search(sums(questions), **models(meta, worker), out=out, **settings)


def outcome(summary):
    """All but the cost, since a race that runs ahead may waste more calls or fewer."""
    return summary.model_dump(exclude={"calls", "search_calls", "usage"})


@pytest.fixture(scope="module")
def climbed(tmp_path_factory):
    meta = Meta(CLIMB)
    return search(tmp_path_factory.mktemp("search"), meta), meta


def test_the_best_agent_is_found_and_certified(climbed):
    summary, _ = climbed
    assert (summary.best.code, summary.certified) == (skilled(0.85), True)
    assert [row.decision.verdict for row in summary.archive[1:]] == ["rejected", "accepted", "rejected", "accepted"]
    assert summary.before.low < 0.4 < summary.before.high and summary.after.low < 0.85 < summary.after.high
    assert summary.archive[1].gate.questions < summary.questions["gate"] / 2
    assert summary.equal_cost.score == summary.before.score and summary.votes
    assert "Found a better agent: Design 3" in (summary.out / "report.html").read_text()


def test_the_splits_keep_to_their_jobs(climbed):
    summary, meta = climbed
    results = StoredRun(summary.out).table("results")
    split_of = dict(zip(results["question"], results["split"], strict=True))
    assert len(set(zip(results["question"], results["split"], strict=True))) == len(split_of)
    shown = json.dumps([request.messages for request in meta.requests])
    assert {split_of[row["id"]] for row in sums(200) if row["question"] in shown} == {"train"}
    tested = {agent for agent, split in zip(results["agent"], results["split"], strict=True) if split == "test"}
    assert tested == {summary.winner, summary.best_seed}


def test_the_prompt_shows_failures_and_earlier_edits_and_is_reviewed_twice(climbed):
    draft, _, last_review = climbed[1].prompts(3)
    assert "Right answer:" in draft[1]["content"] and "points against Chain-of-Thought" in draft[1]["content"]
    assert len(last_review) == 6


def test_the_prompt_is_bounded(tmp_path):
    meta = Meta([skilled(0.1, f"{number} " + "long " * 400) for number in range(8)])
    search(tmp_path, meta, questions=30, prompt_characters=2000, reflections=0)
    assert max(len(request.messages[1]["content"]) for request in meta.requests) < 2000 + 1200


@pytest.mark.parametrize("restarts", [2, 0])
def test_tune_drives_to_the_same_result_though_a_trial_is_killed(climbed, tmp_path, ray_cluster, monkeypatch, restarts):
    monkeypatch.setattr("jumar.actors.tuning.RESTARTS", restarts)
    killed = []

    def worker(request):
        if "skill 0.6" in request.messages[-1]["content"] and not killed:
            family = psutil.Process().children(recursive=True)
            killed.extend(child.pid for child in family if child.name().startswith("ray::") and _is_trial(child))
            for pid in killed:
                os.kill(pid, signal.SIGKILL)
        return solve(request)

    assert outcome(search(tmp_path, Meta(CLIMB), worker, actors=True)) == outcome(climbed[0])
    assert killed


def _is_trial(process):
    return "Trial" in " ".join(process.cmdline()) or "Trainable" in " ".join(process.cmdline())


@pytest.mark.parametrize(("calls", "actors"), [(25, False), (130, True), (300, False)])
def test_a_stopped_search_resumes_to_the_same_result(calls, actors, climbed, tmp_path, request):
    if actors:
        request.getfixturevalue("ray_cluster")
    answered = []

    def worker(request):
        if len(answered) >= calls and is_down:
            raise ModelOutage("The server is down.")
        answered.append(request)
        return solve(request)

    is_down = True
    with pytest.raises(JumarError, match="server is down"):
        search(tmp_path, Meta(CLIMB), worker, actors=actors)
    assert jumar.agents_list(tmp_path).agents[0].name == "Chain-of-Thought"
    is_down = False
    assert outcome(search(tmp_path, Meta(CLIMB), worker)) == outcome(climbed[0])
    assert len(set(map(repr, answered))) == len(answered)


def test_bad_candidates_cost_only_themselves(tmp_path):
    bodies = [
        "while True: pass",
        "bytearray(2 << 30)",
        "while 1: print('x' * 999)",
        "raise SystemExit",
        "return {}",
        "(",
    ]
    programs = [f"def forward(self, taskInfo):\n    {body}\n" for body in bodies]
    renamed = skilled(0.9).replace("taskInfo", "task") + "# the same\n"
    meta = Meta([*programs, skilled(0.9), renamed])
    summary = search(tmp_path, meta, questions=100, repairs=0, parallel=8, sandbox={"seconds": 3})
    causes = ["3 seconds", "MemoryError", "printed more", "SystemExit", "must return", "SyntaxError", None, "same code"]
    for row, cause in zip(summary.archive[1:], causes, strict=True):
        assert cause in row.fault if cause else row.fault is None
    assert summary.best.name == "Design 6" and "same code as 'Design 6'" in summary.archive[-1].fault


def test_repair_reads_the_traceback_and_is_bounded(tmp_path):
    broken = "def forward(self, taskInfo):\n    return missing_{}\n"
    meta = Meta([broken.format(0), broken.format(1), broken.format(2), broken.format(3), skilled(0.9)])
    summary = search(tmp_path, meta, questions=100, generations=2, parallel=1)
    assert [(row.generation, row.repairs) for row in summary.archive[1:]] == [(1, 0), (1, 1), (1, 2), (2, 0), (2, 1)]
    assert "line 2, in forward\n    return missing_3" in meta.prompts(4)[0][-1]["content"]
    assert summary.best.parent == summary.archive[-2].id


def test_a_crash_that_only_real_replies_cause_is_repaired(tmp_path):
    brittle = "def forward(self, taskInfo):\n    return int(LLMAgentBase(['sure'], 'A')([taskInfo], '')[0].content)\n"
    summary = search(tmp_path, meta := Meta([brittle, skilled(0.9)]), questions=100, generations=1)
    assert summary.archive[1].fault is None and summary.best.repairs == 1
    assert "ValueError" in meta.prompts(1)[0][-1]["content"]


def test_the_paper_strategy_shows_the_whole_archive_and_scores_everyone_in_full(tmp_path):
    meta = Meta([skilled(0.0), skilled(0.9), skilled(0.2)], seeds=7)
    summary = search(tmp_path, meta, questions=50, strategy="paper", baselines=True, generations=2)
    assert {row.gate.questions for row in summary.archive} == {summary.questions["gate"]}
    assert [(row.generation, row.repairs) for row in summary.archive[7:]] == [(1, 0), (1, 1), (2, 0)]
    prompt = meta.prompts(2)[0][1]["content"]
    assert "skill 0.9" in prompt and "skill 0.0" not in prompt and prompt.count('"fitness"') == 8
    assert summary.winner == summary.archive[8].id


def test_opro_changes_only_the_instruction(tmp_path):
    summary = search(tmp_path, meta := Meta(["skill 0.2", 'skill 0.9 """\n']), questions=100, strategy="opro")
    assert summary.certified and summary.best.gate.calls == 1 and summary.best.thought == 'skill 0.9 """\n'
    assert "%: skill 0.2" in meta.prompts(1)[0][1]["content"]


@pytest.mark.parametrize("reply", ["I cannot help.", '{"code": 5}', RequestRefused("too long")])
def test_a_meta_agent_that_writes_nothing_ends_cleanly(reply, tmp_path):
    def meta(_):
        if isinstance(reply, Exception):
            raise reply
        return reply

    summary = jumar.search(sums(30), **models(meta), out=tmp_path, generations=2, baselines=False, actors=False)
    assert (summary.best.name, summary.certified) == ("Chain-of-Thought", False)
    assert "0 were fit to race" in (tmp_path / "report.html").read_text()


def test_the_users_seed_is_the_one_to_beat_and_saturation_is_flagged(tmp_path):
    (tmp_path / "mine.py").write_text("import re\n\n" + skilled(1.0))
    summary = search(tmp_path / "run", Meta([skilled(0.8)], 2), questions=80, seed_agent=[tmp_path / "mine.py"])
    assert (summary.best.name, summary.certified) == ("mine", False)
    assert "already scores 100.0%" in summary.warnings[0]


def test_a_broken_seed_and_too_few_questions_are_refused_before_any_call(tmp_path):
    (tmp_path / "mine.py").write_text("def forward(self, taskInfo):\n    return nothing\n")
    with pytest.raises(InputError, match=r"(?s)'mine' cannot run.*NameError"):
        search(tmp_path / "run", Meta([]), pytest.fail, seed_agent=[tmp_path / "mine.py"])
    with pytest.raises(InputError, match="Too few"):
        search(tmp_path / "run", Meta([]), pytest.fail, questions=3)


@pytest.mark.parametrize("calls", [3, 260])
def test_a_budget_is_kept_and_leaves_enough_to_certify(calls, tmp_path):
    summary = search(tmp_path, Meta([skilled(0.95, n) for n in range(30)]), max_calls=calls, parallel=1)
    assert summary.calls <= calls and summary.stopped == "the budget was spent"
    assert summary.certified == (calls > 3)
    assert outcome(search(tmp_path, Meta([""] * 30), pytest.fail, max_calls=calls, parallel=1)) == outcome(summary)
