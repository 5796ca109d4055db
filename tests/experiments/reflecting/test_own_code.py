import asyncio
import os
import pickle
import re
import runpy
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import jumar
from jumar.adapters.command_scorer import CommandScorer
from jumar.adapters.scripted import ScriptedModel
from jumar.adapters.stand_in import StandInServer
from jumar.engine import user_calls
from jumar.engine.model import ModelOutage
from jumar.engine.task import split
from jumar.store.runs import StoredRun
from jumar.store.tasks import read_task
from jumar.store.user_code import UserCode
from tests.experiments.reflecting.desk import follow, is_reflection, learner, text_of, tickets

EXAMPLES = Path(__file__).parents[3] / "examples" / "reflect"


@pytest.fixture
def reflect(tmp_path):
    def call(script=learner, data=None, **settings):
        fixed = {
            "model": ScriptedModel(script),
            "actors": False,
            "examples": False,
            "audit": 0,
            "out": tmp_path / "run",
        }
        return jumar.reflect(tickets() if data is None else data, **fixed | settings)

    return call


@pytest.fixture
def outside_contacts(monkeypatch):
    """Any name looked up, or address dialled, that is not this machine's loopback. None gets through."""
    hosts = []

    def guard(function, host_of):
        def guarded(*arguments, **options):
            if (host := host_of(arguments)) != "127.0.0.1":
                hosts.append(host)
                raise OSError("tests stay on loopback")
            return function(*arguments, **options)

        return guarded

    monkeypatch.setattr(socket, "getaddrinfo", guard(socket.getaddrinfo, lambda given: given[0]))
    monkeypatch.setattr(socket.socket, "connect", guard(socket.socket.connect, lambda given: given[1][0]))
    return hosts


def test_the_plain_example_learns_on_actors_and_its_trace_is_read(reflect, ray_cluster):
    reflections = []

    def script(request):
        reflections.extend([text_of(request)] * is_reflection(request))
        return learner(request)

    result = reflect(script, agent=f"{EXAMPLES}/plain_agent.py:run", actors=True)
    assert result.certified and result.after.score == 1
    assert "Trace: It took the ticket to be about" in reflections[0]


def test_the_langgraph_example_learns(reflect, outside_contacts):
    result = reflect(agent=f"{EXAMPLES}/langgraph_agent.py:run")
    assert (result.certified, result.after.score, outside_contacts) == (True, 1, [])


def test_the_dspy_example_learns_on_its_own_server(reflect, monkeypatch, tmp_path, outside_contacts):
    def in_dspy_form(request):
        notes, ticket = request.messages[-1]["content"].split("[[ ## ticket ## ]]")
        return f"[[ ## reasoning ## ]]\nBy the notes.\n\n[[ ## team ## ]]\n{follow(notes, ticket)}"

    monkeypatch.delenv("LITELLM_LOCAL_MODEL_COST_MAP", raising=False)
    with StandInServer(in_dspy_form) as server:
        for name, value in {"AGENT_URL": server.url, "AGENT_MODEL": "stand-in", "DSPY_CACHEDIR": tmp_path}.items():
            monkeypatch.setenv(name, str(value))
        result = reflect(agent=f"{EXAMPLES}/dspy_agent.py:run", rounds=1, test_items=30)
    assert result.gain.low > 0 and outside_contacts == []
    assert result.usage["agent"].calls == len(server.requests)


def test_an_agent_sees_no_answer_imports_its_neighbours_and_is_held_to_the_budget(reflect, tmp_path):
    (tmp_path / "desk_neighbour.py").write_text("SEEN = []")
    (tmp_path / "agent.py").write_text(
        "from desk_neighbour import SEEN\n"
        "async def run(example, memory):\n"
        "    SEEN.append(dict(example))\n"
        "    return 'cedar'\n"
    )
    result = reflect(agent=f"{tmp_path}/agent.py:run", max_calls=100)
    seen = sys.modules["desk_neighbour"].SEEN
    assert len(seen) == result.usage["agent"].calls and result.calls <= 100
    assert {name for example in seen for name in example} == {"id", "question", "options", "prompt"}


def test_neighbours_reach_a_node_that_lacks_their_folder_and_count_as_the_agents_code(tmp_path):
    (tmp_path / "mine/desk_package").mkdir(parents=True)
    (tmp_path / "mine/desk_package/__init__.py").write_text("from .words import TEAM")
    (tmp_path / "mine/agent.py").write_text("def run():\n    from desk_package import TEAM\n    return TEAM")
    versions = []
    for team in ("alder", "birch"):
        (tmp_path / "mine/desk_package/words.py").write_text(f"TEAM = {team!r}")
        versions.append(UserCode.of(f"{tmp_path}/mine/agent.py:run"))
    assert versions[0].content() != versions[1].content()
    shutil.rmtree(tmp_path / "mine")
    node = [sys.executable, "-c", "import pickle, sys; print(pickle.load(sys.stdin.buffer).function()())"]
    environment = os.environ | {"JUMAR_CACHE": str(tmp_path / "cache")}
    assert subprocess.check_output(node, input=pickle.dumps(versions[1]), env=environment) == b"birch\n"


def test_an_agent_that_hangs_is_tried_again_and_then_stops_the_run_unscored(reflect, monkeypatch):
    monkeypatch.setattr(user_calls, "RETRY_WAITS", (0.001, 0.001))
    released, tries = threading.Event(), []

    def run(example, memory):
        if example.question.startswith(stuck) and not released.is_set():
            tries.append(example.id)
            released.wait()
        return "cedar"

    stuck = split(read_task(tickets()).examples, 0).test[0].question
    try:
        with pytest.raises(jumar.JumarError, match=r"(?s)no answer in 1 s.*jumar resume"):
            reflect(agent=run, rounds=0, code_timeout=1, test_items=4)
    finally:
        released.set()
    assert len(tries) == 2
    assert "crashed" not in reflect(agent=run, rounds=0, test_items=4).outcomes


def test_waiting_for_the_model_is_no_hang():
    async def slow(request):
        await asyncio.sleep(0.3)
        return "cedar"

    async def run(model):
        return await model("Which team?")

    model = user_calls.AgentModel({"worker": ScriptedModel(slow)}, "worker", 0)
    assert asyncio.run(user_calls.call_user(run, patience=0.05, model=model)) == "cedar" and model.calls == 1


@pytest.mark.parametrize("fail", [lambda key: int(key), sys.exit, lambda key: next(iter(()))])
def test_any_failure_of_an_agent_is_a_crash_that_quotes_no_key(reflect, monkeypatch, fail):
    monkeypatch.setenv("SEARCH_API_KEY", "sk-very-secret")
    result = reflect(
        data=tickets(60), agent=lambda example, _: fail("sk-very-secret") if "slow" in example.question else "cedar"
    )
    assert result.outcomes["crashed"]
    assert not any(b"sk-very-secret" in file.read_bytes() for file in result.out.iterdir())


def test_a_command_that_runs_on_scores_0_and_leaves_no_process(tmp_path):
    scorer = CommandScorer("sh -c 'sleep 600 & echo $! > pid; wait'", str(tmp_path), seconds=1)
    assert asyncio.run(scorer({}, "")) == (0.0, "Scoring this output took over 1 s.")
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        while child.status() != psutil.STATUS_ZOMBIE:  # the suite's time limit ends a wait for one that lives on
            time.sleep(0.01)


def test_a_crash_costs_one_example_and_a_busy_server_none(reflect, monkeypatch):
    monkeypatch.setattr(user_calls, "RETRY_WAITS", (0.001,))
    tried = set()

    class RateLimitError(Exception):
        pass

    def run(example, memory):
        if (example.id, memory) not in tried:
            tried.add((example.id, memory))
            raise RateLimitError
        return {}["oops"] if "slow" in example.question else follow(memory, example.question)

    result = reflect(agent=run)
    table = StoredRun(result.out).table("test")
    assert result.certified and result.outcomes.keys() == {"right", "crashed"}
    assert ["slow" in question for question in table["question"]] == [kind == "crashed" for kind in table["kind"]]


def test_an_outage_that_the_agent_swallows_still_stops_the_run(reflect):
    def down(request):
        raise ModelOutage("The server is down.")

    def run(example, memory, model):
        try:
            return model(example.question)
        except Exception:
            return "cedar"

    with pytest.raises(jumar.JumarError, match="The server is down"):
        reflect(down, agent=run)


def test_a_broken_agent_is_named_and_can_be_mended_in_the_same_folder(reflect, tmp_path):
    for source, message in {
        "def run(example): pass": r"must be like run\(example, memory\)",
        "def run(example, memory):\n    return example.text": "agent.py, line 2: AttributeError: .* no 'text'",
    }.items():
        (tmp_path / "agent.py").write_text(source)
        with pytest.raises(jumar.InputError, match=message):
            reflect(agent=f"{tmp_path}/agent.py:run")
    (tmp_path / "agent.py").write_text("def run(example, memory): return 'cedar'")
    assert reflect(agent=f"{tmp_path}/agent.py:run", rounds=0).outcomes.keys() == {"right", "wrong"}


@pytest.mark.parametrize(
    "scorer",
    [{"scorer": f"{EXAMPLES}/scorer.py:score"}, {"scorer_command": f"{sys.executable} -S {EXAMPLES}/scorer.py"}],
)
def test_a_scorer_gives_partial_credit_and_a_diagnostic(reflect, scorer):
    reflections = []

    def script(request):
        reflections.extend([text_of(request)] * is_reflection(request))
        return "" if is_reflection(request) else "cedar; or $(touch pwned)"

    result = reflect(script, tickets(30), rounds=1, **scorer)
    table = StoredRun(result.out).table("test")
    assert table["after"] == [0.5 * (answer == "cedar") for answer in table["answer"]]
    assert "Feedback: This ticket belongs to alder." in reflections[0]


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        ({"scorer": lambda example, output: 7}, "gave the score 7"),
        ({"scorer": lambda example, output: 1 / 0}, "The scorer failed.*ZeroDivisionError"),
        ({"scorer_command": "false"}, "printed no score"),
    ],
)
def test_a_scorers_fault_is_never_a_low_score(reflect, scorer, message):
    with pytest.raises(jumar.JumarError, match=message):
        reflect(data=[{"question": row["question"]} for row in tickets(30)], **scorer)


def scheduler(request):
    if is_reflection(request):
        found = re.findall(r"audience for (\w+) came in the (\w+)", text_of(request))
        return "\n".join(f"ADD: {topic} goes best at {slot}" for topic, slot in dict(found).items())
    known = dict(re.findall(r"(\w+) goes best at (\w+)", text_of(request)))
    return ", ".join(known.get(topic, "noon") for topic in re.findall(r" on (\w+)", request.messages[-1]["content"]))


def test_the_example_team_learns_on_the_decomposition_with_no_coupling(reflect, ray_cluster):
    rows = runpy.run_path(str(EXAMPLES / "conference_team.py"))["conferences"]()
    team = f"{EXAMPLES}/conference_team.py:Conference"
    result = reflect(scheduler, rows, agent=team, actors=True, rounds=1, batch=6)
    assert result.certified and result.after.score > 0.9 > 0.4 > result.before.score
    assert (result.team.workers, result.team.kappa, result.team.d_max) == (2, 0, 0)
    by_talk = next(StoredRun(result.out).records("attempt"))["result"]["couplings"][0]
    assert (by_talk["workers"], by_talk["d_max"], by_talk["kappa"]) == (4, 1, pytest.approx(0.5 / 4))
    # The team's `decompose` ignores its strategy, so the gate finds no gain in the orchestrator's notes.
    assert [(change.level, change.verdict) for change in result.memory.history] == [
        ("execution", "accepted"),
        ("strategy", "rejected"),
    ]
    assert "Coupling" in (result.out / "report.html").read_text()


def test_an_orchestrator_learns_a_strategy_on_the_slow_timescale(reflect):
    class Team:
        def decompose(self, example, strategy):
            return [["whole"] if "whole" in strategy else ["half"]]

        def respond(self, subtask, workboard, memory):
            return subtask

        def value(self, example, work):
            return sum(0.9 if output == "whole" else 0.2 for _, output in work)

    result = reflect(["ADD: Keep it whole."], tickets(60), agent=Team, rounds=4, slow=3)
    history = [(change.round, change.verdict) for change in result.memory.history if change.level == "strategy"]
    assert history == [(1, "accepted"), (4, "rejected")]
    assert ([note.text for note in result.memory.strategy], result.memory.notes) == (["Keep it whole."], ())
    assert jumar.Memory.load(result.out / "memory.md").strategy == result.memory.strategy
