import asyncio
import os
import signal

import pytest

from jumar.actors.crew import RayCrew
from jumar.adapters.scripted import ScriptedModel
from jumar.engine.budget import Budget
from jumar.engine.concurrent import gather
from jumar.engine.model import chat
from jumar.engine.probes import BudgetSpent
from jumar.engine.roles import Role
from jumar.store.replies import CallBook, MeteredModel
from jumar.store.runs import Run


def with_crew(script, main, **limits):
    async def run():
        model = ScriptedModel(script)
        crew = RayCrew({"worker": MeteredModel("worker", Role(), model, None, CallBook(Run(), Budget(**limits)))})
        try:
            return await main(crew), model.calls
        finally:
            await crew.close()

    return asyncio.run(run())


def asking():
    async def ask(models, text):  # local, so that it travels by value
        pieces = []
        reply = await models["worker"].complete(chat(text), pieces.append)
        assert pieces == [reply.text]
        return reply.text, os.getpid()

    return ask


def test_a_killed_actor_is_replaced_and_no_call_is_paid_for_twice(ray_cluster):
    seen = []

    async def script(request):
        seen.append(request)
        await asyncio.sleep(0.2)
        return request.messages[0]["content"].upper()

    async def main(crew):
        work = asyncio.ensure_future(gather(crew.run("verifier", asking(), f"q{n}") for n in range(30)))
        while not seen:
            await asyncio.sleep(0.01)
        os.kill(first := crew.pids("verifier")[0], signal.SIGKILL)
        return first, await work

    (first, results), calls = with_crew(script, main)
    assert [text for text, _ in results] == [f"Q{n}" for n in range(30)]
    assert {pid for _, pid in results}.isdisjoint({first, os.getpid()})
    assert calls == 30


def test_one_budget_holds_across_actors_and_errors_come_back(ray_cluster):
    async def broken(models):
        return 1 / 0

    async def main(crew):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            await crew.run("worker", broken)
        work = [crew.run(role, asking(), f"{role} {n}") for role in ("worker", "verifier") for n in range(10)]
        return await asyncio.gather(*work, return_exceptions=True)

    results, calls = with_crew(["ok"], main, max_calls=13)
    assert (calls, sum(isinstance(result, BudgetSpent) for result in results)) == (13, 7)
