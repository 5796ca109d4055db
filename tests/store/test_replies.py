import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from jumar.adapters.scripted import RecordedModel, ScriptedModel
from jumar.engine.budget import Budget
from jumar.engine.concurrent import gather, run_blocking
from jumar.engine.model import Reply, RequestRefused, chat
from jumar.engine.probes import BudgetSpent
from jumar.engine.roles import Role
from jumar.store.replies import CallBook, MeteredModel, ReplyCache, request_key
from jumar.store.runs import FolderRun, Run


async def slow_echo(request):
    await asyncio.sleep(0.001)
    return f"{request.messages[-1]['content']} {request.sample}"


def metered(model, book, identity="weights@1", name="worker", **role):
    return MeteredModel(name, Role(**role), model, identity, book)


def test_equal_requests_are_paid_for_once_and_samples_stay_apart():
    model, book = ScriptedModel(slow_echo), CallBook(Run(), Budget())
    requests = [chat("a"), chat("a"), chat("a", sample=1), chat("a", temperature=0.5)]
    replies = asyncio.run(gather(map(metered(model, book).complete, requests)))
    assert [reply.text for reply in replies] == ["a 0", "a 0", "a 1", "a 0"]
    assert model.calls == book.budget.roles["worker"].calls == 3
    assert (book.budget.total.prompt_tokens, book.budget.total.reply_tokens) == (3, 6)


def test_runs_share_replies_only_for_the_same_weights_and_sampling(tmp_path):
    model = ScriptedModel(slow_echo)

    def run(**settings):
        book = CallBook(Run(), Budget(), ReplyCache(tmp_path))
        asyncio.run(metered(model, book, **settings).complete(chat("a")))
        return book.budget.total.calls, book.budget.total.cached

    assert [run(), run(), run(name="judge")] == [(1, 0), (1, 1), (1, 1)]
    assert [run(identity="weights@2"), run(temperature=0.3), run(identity=None), run(identity=None)] == [(1, 0)] * 4


def test_the_journal_alone_answers_a_resumed_run_even_with_its_budget_spent(tmp_path):
    model = ScriptedModel(slow_echo)
    for _ in range(2):
        book = CallBook(FolderRun(tmp_path), Budget(max_calls=1))
        assert asyncio.run(metered(model, book).complete(chat("a"))).text == "a 0"
        assert (model.calls, book.budget.total.calls) == (1, 1)


def test_stored_keys_do_not_change():
    assert request_key("weights@1", chat("a", temperature=0.0, sample=2)) == "f927e92891af4d738fe444dfbae6215e"


@pytest.mark.parametrize("limit", [{"max_calls": 17}, {"max_tokens": 500}])
def test_budgets_hold_with_many_calls_in_flight(limit):
    model, book = ScriptedModel(slow_echo), CallBook(Run(), Budget(**limit))

    async def flood():
        calls = [metered(model, book).complete(chat(f"a b c d {n}", max_tokens=8)) for n in range(200)]
        return await asyncio.gather(*calls, return_exceptions=True)

    results = asyncio.run(flood())
    assert {type(result) for result in results} == {Reply, BudgetSpent}
    assert model.calls == book.budget.total.calls == sum(isinstance(result, Reply) for result in results)
    assert model.calls == 17 if "max_calls" in limit else 350 < book.budget.total.tokens <= 500


def test_concurrent_jobs_share_one_cache(tmp_path):
    def fill(job):
        cache = ReplyCache(tmp_path)
        for n in range(50):
            cache.put(f"{job}-{n}", Reply(str(n)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    cache = ReplyCache(tmp_path)
    assert all(cache.get(f"{job}-{n}") == Reply(str(n)) for job in range(4) for n in range(50))


def test_recorded_answers_are_found_by_item_even_inside_a_running_loop():
    model = RecordedModel("old", {"7": "B", "8": None})

    async def notebook():
        return [run_blocking(model.complete(chat("any", item=item))).text for item in ("7", "8")]

    assert asyncio.run(notebook()) == ["B", ""]
    with pytest.raises(RequestRefused, match="'9'"):
        asyncio.run(model.complete(chat("any", item="9")))
