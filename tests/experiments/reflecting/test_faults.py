import json
import os
import random
import signal
import subprocess
import sys
from collections import Counter

import pytest

import jumar
from jumar.adapters import openai_server
from jumar.adapters.stand_in import StandInServer
from jumar.experiments.reflecting.settings import ReflectSettings
from tests.experiments.reflecting.desk import learner, tickets, write_tickets

DECIDED = ("before", "after", "certified", "accepted", "proposals", "calls", "acceptance")


def decided(summary):
    return {name: summary[name] for name in DECIDED}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(openai_server, "FIRST_PAUSE", 0.002)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with StandInServer(learner) as server:
        return reflect(server, tmp_path_factory.mktemp("unbroken"))


def reflect(server, out, **settings):
    fixed = {"model": "stand-in", "base_url": server.url, "cache": False, "actors": False, "audit": 4, "rounds": 3}
    return jumar.reflect(tickets(), out=out, **fixed | settings)


def test_a_driver_killed_at_random_resumes_to_the_same_result_and_repeats_only_calls_in_flight(tmp_path, unbroken):
    data, concurrency = write_tickets(tmp_path / "tickets.csv"), 4
    points = sorted(random.Random(0).sample(range(5, unbroken.calls), 3))
    drivers = []

    def kill_at_points(number):
        if number in points:
            drivers[-1].kill()

    with StandInServer(learner, fault=kill_at_points) as server:
        first = ["reflect", data, "--model", "stand-in", "--base-url", server.url, "--no-cache", "--no-actors"]
        first += ["--audit", "4", "--rounds", "3", "--concurrency", str(concurrency), "--out", tmp_path / "run"]
        for command in (first, ["resume", tmp_path / "run"], first):
            drivers.append(subprocess.Popen([sys.executable, "-m", "jumar", *command], stderr=subprocess.DEVNULL))
            assert drivers[-1].wait() == -signal.SIGKILL
        resumed = jumar.resume(tmp_path / "run")
    assert decided(resumed.model_dump()) == decided(unbroken.model_dump())
    assert resumed.memory == unbroken.memory
    # Replies on their way back, with the requests that took their places at the server.
    assert unbroken.calls < len(server.requests) <= unbroken.calls + len(points) * concurrency


def test_killed_workers_and_verifiers_are_replaced(tmp_path, ray_cluster, unbroken):
    def run(example, memory, model):
        for role, point in (("a", "Ticket 7 "), ("b", "Ticket 8 "), ("c", "Ticket 9 "), ("d", "Ticket 10 ")):
            if example.question.startswith(point) and not (tmp_path / role).exists():
                (tmp_path / role).write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
        return model(memory.messages(example.question, "Reply with one of: alder, birch, cedar, hazel."))

    with StandInServer(learner) as server:
        result = reflect(server, tmp_path / "run", actors=True, agent=run)
    assert len({file.read_text() for file in tmp_path.glob("?")} - {str(os.getpid())}) >= 2
    assert decided(result.model_dump()) == decided(unbroken.model_dump())
    assert max(Counter(map(json.dumps, server.requests)).values()) == 1


def test_a_flaky_server_changes_nothing(tmp_path, unbroken):
    faults = {3: 429, 11: 500, 17: "empty", 23: "drop", 29: "garbled"}
    with StandInServer(learner, fault=lambda n: "hang" if n == 100 else faults.get(n % 31)) as server:
        result = reflect(server, tmp_path, timeout=2)
    assert decided(result.model_dump()) == decided(unbroken.model_dump())


@pytest.mark.parametrize("answered", [30, 100])
def test_an_outage_stops_the_run_and_never_becomes_a_score(tmp_path, unbroken, answered):
    failing = StandInServer(learner, fault=lambda n: 503 if n >= answered else None)
    with failing as server, pytest.raises(jumar.JumarError, match=r"(?s)HTTP 503.*jumar resume"):
        reflect(server, tmp_path, worker={"retries": 1}, reflector={"retries": 1})
    with StandInServer(learner) as moved:
        result = reflect(moved, tmp_path)
    assert decided(result.model_dump()) == decided(unbroken.model_dump())
    assert len(moved.requests) < unbroken.calls


def test_a_wrong_key_url_or_name_says_which_and_leaves_the_folder_free(cli, monkeypatch):
    with StandInServer(["north"], key="right") as server:

        def run(key="right", url=server.url, model="stand-in"):
            monkeypatch.setenv("OPENAI_API_KEY", key)
            return cli("reflect", "--model", model, "--base-url", url, "--no-actors", "--rounds", 0, "--out", "run")

        failures = {
            "refused the key in OPENAI_API_KEY": run(key="wrong"),
            "Check the URL": run(url=f"{server.url}/v2"),
            "has no model 'typo'": run(model="typo"),
        }
        assert all(done.status == 2 and message in done.stderr for message, done in failures.items()), failures
        assert run().status == 0


def test_a_served_name_is_not_taken_for_a_folder_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "llama").mkdir()
    (tmp_path / "llama/config.json").touch()
    roles = {"judge": {"model": "llama"}, "reflector": {"model": "llama", "base_url": "embedded"}}
    settings = ReflectSettings(model="llama", base_url="http://127.0.0.1:9/v1", **roles)
    assert [settings.role(name).model for name in ("worker", *roles)] == ["llama", "llama", str(tmp_path / "llama")]


def test_one_servers_key_is_not_sent_to_another(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "first")
    with StandInServer(learner, key="first") as server, StandInServer(learner, key="first") as other:
        with pytest.raises(jumar.InputError, match="needs a key"):
            reflect(server, tmp_path, reflector={"base_url": other.url})
        result = reflect(server, tmp_path, reflector={"base_url": other.url, "key_variable": "OPENAI_API_KEY"})
    assert len(other.requests) == result.usage["reflector"].calls > 0


def test_a_second_run_is_answered_by_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE", str(tmp_path / "cache"))
    with StandInServer(learner) as server:
        first, second = (reflect(server, tmp_path / name, cache=True) for name in "ab")
    assert len(server.requests) == first.calls == sum(usage.cached for usage in second.usage.values())
    assert second.memory == first.memory
