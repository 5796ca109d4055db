"""Placement and retries, on pretended nodes."""

import asyncio
import random
import subprocess
import sys
from collections import Counter

import pytest

from jumar.actors.swe import fleet, sandboxed
from jumar.actors.swe.fleet import Fleet
from jumar.engine.concurrent import gather
from jumar.engine.crew import CrewFailure
from jumar.engine.swe.environments import Held, Image, MachineFailure

HELD = Held("same", 0)


class Cluster:
    """The nodes and their crew. A piece of work is a name, and its result is that name."""

    def __init__(self, cores, holding=None, before=lambda cluster, node: None):
        self.alive, self.started, self.busy, self.most = dict(cores), [], Counter(), Counter()
        self._holding, self._before, self._nodes, self._draw = holding or {}, before, {}, random.Random(0)

    def cores(self):
        return dict(self.alive)

    def staff(self, node, role):
        self._nodes[role] = node

    async def run(self, role, work, provider, *arguments):
        node = self._nodes[role]
        if work is sandboxed.survey:
            return {Image(name).key: HELD for name in self._holding.get(node, ())}
        self.started.append((node, arguments[-1]))
        self._before(self, node)
        self.busy[node] += 1
        self.most |= self.busy
        for _ in range(self._draw.randrange(1, 20)):
            await asyncio.sleep(0)
        self.busy[node] -= 1
        if node not in self.alive:
            raise CrewFailure("Its actor died.")
        return HELD, arguments[-1]

    def do(self, work, **options):
        """`work` holds each piece's name, image and length."""

        async def everything():
            async with Fleet(self, self, None, [], **options) as own:
                return await gather(own.run(Image(image), length, None, name) for name, image, length in work)

        return asyncio.run(everything())


def test_the_longest_goes_first():
    lengths = random.Random(1).sample(range(1000), 50)
    (cluster := Cluster({"a": 1})).do([(length, f"image-{length % 3}", length) for length in lengths])
    assert [name for _, name in cluster.started] == sorted(lengths, reverse=True)


def test_work_goes_to_the_node_that_holds_its_environment():
    cluster = Cluster(dict.fromkeys("abc", 2), holding={node: [f"image-{node}"] for node in "abc"})
    done = cluster.do([(node, f"image-{node}", number) for node in "abc" for number in range(100)])
    first_away = next((at for at, (node, home) in enumerate(cluster.started) if node != home), len(done))
    stranger = cluster.started[first_away][0] if first_away < len(done) else "a"
    # A node helps with another's environment only once its own work has all started.
    assert cluster.started[:first_away].count((stranger, stranger)) == 100
    assert cluster.most == dict.fromkeys("abc", 2)


def test_a_lost_node_costs_no_try_and_a_new_one_gets_work(monkeypatch):
    def change(cluster, node):
        if len(cluster.started) == 100:
            del cluster.alive["b"]
            cluster.alive["d"] = 4

    monkeypatch.setattr(fleet, "SECONDS_BETWEEN_LOOKS", 0)
    cluster, failures = Cluster(dict.fromkeys("abc", 4), before=change), []
    work = [(number, f"image-{number % 7}", 1) for number in range(500)]
    done = cluster.do(work, retries=0, on_failure=lambda *failure: failures.append(failure))
    assert [each.result for each in done] == list(range(500))
    assert {node for _, node, _ in failures} == {"b"} and len(cluster.started) == 500 + len(failures)
    assert "d" in {each.node for each in done}


def test_a_node_that_fails_at_everything_is_dismissed():
    def spoil(cluster, node):
        if node == "bad":
            raise MachineFailure("The disk is full.")

    cluster = Cluster({"good": 2, "bad": 2}, before=spoil)
    done = cluster.do([(number, "image", -number) for number in range(100)], retries=1)
    assert {each.node for each in done} == {"good"}
    with pytest.raises(MachineFailure, match="disk is full"):
        (alone := Cluster({"bad": 1}, before=spoil)).do([("only", "image", 1)])
    assert len(alone.started) == 3


def test_an_interrupted_job_does_not_wait_for_a_pull():
    code = """
import asyncio, time, types
from jumar.actors.swe import sandboxed
slow = types.SimpleNamespace(prepare=lambda _: time.sleep(600))
asyncio.run(asyncio.wait_for(sandboxed.inside({}, slow, None, None, print), 0.05))
"""
    assert (
        "TimeoutError" in subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60).stderr.decode()
    )
