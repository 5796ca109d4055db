import asyncio
import json
import subprocess
import sys

import pytest

import jumar
from jumar.adapters.scripted import ScriptedModel
from jumar.adapters.stand_in import StandInServer
from jumar.engine.model import Reply
from jumar.engine.task import split
from jumar.store.runs import StoredRun
from jumar.store.tasks import read_task
from tests.experiments.reflecting.desk import (
    TEAMS,
    follow,
    is_reflection,
    learner,
    lessons,
    saboteur,
    text_of,
    tickets,
    write_tickets,
)

ARMS = ["grounded", "self-gated", "free-form", "no-memory"]


@pytest.fixture
def reflect(tmp_path):
    def call(script=learner, data=None, out="run", **settings):
        fixed = {"model": ScriptedModel(script), "actors": False, "examples": False, "audit": 0, "out": tmp_path / out}
        return jumar.reflect(tickets() if data is None else data, **fixed | settings)

    return call


def test_a_file_becomes_a_certified_memory_that_serves_without_ray(cli, tmp_path, monkeypatch, ray_cluster):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    with StandInServer(learner, key="sk-very-secret") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        data = write_tickets(tmp_path / "tickets.csv")
        done = cli("reflect", data, "--model", "stand-in", "--no-cache", "--out", "run", "--json")
    summary = done.json
    assert (done.status, summary["certified"], summary["after"]["score"]) == (0, True, 1.0)
    assert summary["before"]["high"] < 0.4 < summary["over_majority"]["low"]
    assert summary["calls"] == len(server.requests) == sum(role["calls"] for role in summary["usage"].values())
    assert summary["stopped"] == "no train example was left to learn from"
    page = (tmp_path / "run/report.html").read_text()
    assert "Send login to birch" in page and "Helpful proposals accepted" in page
    assert not any(b"sk-very-secret" in file.read_bytes() for file in (tmp_path / "run").iterdir())
    serve = "import jumar, sys; print(jumar.Memory.load('run/memory.md').render()); assert 'ray' not in sys.modules"
    notes = subprocess.run([sys.executable, "-c", serve], capture_output=True, text=True, check=True).stdout
    assert {topic: follow(notes, topic) for topic in TEAMS} == TEAMS
    assert cli("fit", "run", "--json").json["runs"] == 1


def test_only_the_gate_keeps_a_harmful_note_out(reflect):
    result = reflect(saboteur, arms=ARMS, rounds=2, audit=32)
    grounded, self_gated, free_form, nothing = result.arms.values()
    assert (grounded.accepted, grounded.acceptance.harmful, grounded.acceptance.harmful_accepted) == (0, 2, 0)
    assert grounded.after == nothing.after == result.before
    assert free_form.after.score == self_gated.after.score == 0 < result.before.score
    assert free_form.acceptance.harmful_accepted == 1
    assert not result.certified and not result.memory.notes


def test_refused_notes_and_held_out_examples_reach_no_prompt_that_they_should_not(reflect):
    requests = []
    reflect(lambda request: requests.append(request) or saboteur(request), rounds=3, examples=True)
    train, gate, test = ({example.question for example in part} for part in split(read_task(tickets()).examples, 0))
    for request in requests:
        lines = {line.removeprefix("Input: ") for line in text_of(request).split("\n")}
        asked = set() if is_reflection(request) else {request.messages[-1]["content"]}
        assert not (lines - asked) & (gate | test)
        assert "Send crash" not in text_of(request) or not asked or asked <= gate
    assert any(set(text_of(request).split("\n")[:-1]) & train for request in requests)


def test_concurrent_proposals_are_judged_against_the_memory_that_they_would_join(reflect):
    def script(request):
        if not is_reflection(request):
            return learner(request)
        # Each helps alone. After the first, the second only does harm.
        return [
            "ADD: Send refund to alder\nADD: Send login to birch",
            "ADD: Send refund to alder.\nADD: Send crash to cedar.\nADD: Send login to cedar",
        ][request.sample]

    result = reflect(script, workers=2, rounds=1)
    assert [change.verdict for change in result.learned.history] == ["accepted", "rejected"]
    assert reflect(lambda r: script(r.__class__(r.messages, sample=1)), rounds=1, out="alone").accepted == 1


def test_an_unproved_memory_is_saved_apart_and_the_users_prompt_stays(reflect, tmp_path):
    prompt = "You route tickets.\n\nHouse rules:\n" + "\n".join(f"Send {t} to {TEAMS[t]}" for t in list(TEAMS)[:5])
    (tmp_path / "prompt.txt").write_text(prompt)
    result = reflect(data=tickets(40), memory=tmp_path / "prompt.txt")
    assert result.accepted and not result.certified and result.after.score == 1
    assert jumar.Memory.load(result.out).render() == prompt
    assert "Not certified" in (result.out / "uncertified.md").read_text()
    assert "Send email to birch" in jumar.Memory.load(result.out / "uncertified.json").render()


def test_a_wrong_line_of_a_prompt_is_rewritten(reflect, tmp_path):
    (tmp_path / "prompt.md").write_text("Be brief.\n\nSend crash to alder")
    result = reflect(
        lambda r: "REWRITE 2: Send crash to cedar\nREMOVE 1" if is_reflection(r) else learner(r),
        memory=tmp_path / "prompt.md",
        rounds=1,
    )
    assert result.memory.render() == "Send crash to cedar"


def test_a_continued_memory_keeps_its_history_and_is_not_scored_on_what_it_quotes(reflect):
    first = reflect(arms=["free-form"], examples=True, rounds=2)
    quoted = {note.text for note in first.learned.notes if note.answer}
    second = reflect(memory=first.out, seed=1, out="second")
    assert len(quoted) == 32 and not quoted & set(StoredRun(second.out).table("test")["question"])
    assert second.memory.history[:4] == first.memory.history and second.before.score > 0.6


@pytest.mark.parametrize("limit", [{"max_calls": 3}, {"max_calls": 40}, {"max_calls": 150}, {"max_tokens": 5000}])
def test_a_budget_ends_the_run_cleanly_with_the_best_so_far(reflect, limit):
    model = ScriptedModel(learner)
    result = reflect(model=model, **limit)
    assert model.calls == result.calls <= limit.get("max_calls", 1e9) and result.tokens <= limit.get("max_tokens", 1e9)
    assert result.stopped == "the budget was reached"
    assert result.certified or limit != {"max_calls": 150}
    assert result.after or limit == {"max_calls": 3}
    again = reflect(model=model, **limit)
    assert (again.model_dump(), model.calls) == (result.model_dump(), result.calls)


def test_arms_share_a_budget_evenly(reflect):
    result = reflect(arms=ARMS, max_calls=700)
    assert result.calls <= 700 and all(result.arms[arm].certified for arm in ARMS[:3])


def test_wrong_unparsable_and_truncated_are_told_apart(reflect):
    replies = {"refund": "alder", "login": "cedar", "crash": "No idea.", "slow": Reply("hazel", truncated=True)}
    result = reflect(lambda request: replies.get(text_of(request).split()[-1], "hazel"), rounds=0)
    assert result.outcomes.keys() == {"right", "wrong", "unparsable", "truncated"}
    assert result.after.score == result.outcomes["right"] / result.splits["test"]


def test_a_models_text_stays_text_in_the_report(reflect):
    def script(request):
        return "\n".join(f"{line} <script>alert(1)</script>" for line in lessons(request)) or learner(request)

    page = (reflect(script).out / "report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_in_a_notebook_with_no_folder_named_the_run_is_still_kept(tmp_path, monkeypatch):
    async def cell():
        return jumar.reflect(model=ScriptedModel(["north"]), actors=False, rounds=0, audit=0)

    monkeypatch.chdir(tmp_path)
    result = asyncio.run(cell())
    assert result.task == "warehouse" and result.out.parent == tmp_path / "jumar-runs"
    assert json.loads((result.out / "summary.json").read_text())["accepted"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "The worker has no model"),
        (["missing.csv", "--model", "m"], "Cannot read"),
        (["few.csv", "--model", "m"], "too few"),
        (["--model", "m", "--scorer", "fuzzy"], "Unknown scorer 'fuzzy'"),
        (["--model", "m", "--memory", "few.json"], "not a Jumar memory"),
        (["--model", "m", "--train-share", "0.7"], "leave something for the gate"),
        (["--model", "m", "--base-url", "localhost:8000"], "is not a URL"),
        (["--model", "m", "--base-url", "http://me:hunter2@127.0.0.1/v1"], "may not hold a password"),
        (["--model", "m", "--key-variable", "sk-hunter2"], "not the key"),
        (["--model", "./no/such/folder"], "neither a folder nor"),
    ],
)
def test_bad_input_gets_one_message(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    write_tickets(tmp_path / "few.csv", 2)
    (tmp_path / "few.json").write_text("[1]")
    done = cli("reflect", *arguments)
    assert (done.status, message in done.stderr, "hunter2" in done.stderr) == (2, True, False), done.stderr
