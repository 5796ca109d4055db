"""The interface that agents are written against, run in the real sandbox."""

import asyncio
import json
import socket
import textwrap

import psutil
import pytest

from jumar.adapters.agents import process
from jumar.adapters.agents.rehearsal import filling
from jumar.adapters.agents.runner import close_sandboxes, run_question
from jumar.adapters.agents.runtime import read_fields
from jumar.adapters.scripted import ScriptedModel
from jumar.engine.adas.agent import Agent
from jumar.engine.adas.answering import HINTS, Question, Response, SandboxSettings, Setup, graded
from jumar.engine.adas.seeds import seed_agents
from jumar.engine.model import ModelOutage, Reply, RequestRefused
from jumar.engine.sandbox import NoConfinement
from jumar.engine.task import Example, Task

GRIDS = {"train": [{"input": [[1, 2]], "output": [[2, 1]]}, {"input": [[3]], "output": [[3]]}], "input": [[4, 5, 6]]}


def answers(code, texts, model=None, scorer="exact", experts=None, seed=0, **limits):
    """Puts the questions one after another to one sandbox. `code` may be only the body of `forward`."""
    if "def forward" not in code:
        code = "def forward(self, taskInfo):\n" + textwrap.indent(textwrap.dedent(code), "    ")
    setup = Setup(scorer, HINTS[scorer], tuple(experts or ()), seed, SandboxSettings(**limits))
    models = {"worker": model or filling("1", scorer)} | {f"expert {n}": m for n, m in (experts or {}).items()}

    async def main():
        try:
            shown = GRIDS if scorer == "grid" else {}
            return [await run_question(models, code, setup, Question(text, {"text": text, **shown})) for text in texts]
        finally:
            close_sandboxes()

    return asyncio.run(main())


def answer(code, *arguments, **settings):
    return answers(code, ["the question"], *arguments, **settings)[0]


def recording(reply):
    requests = []
    return ScriptedModel(lambda request: requests.append(request) or reply), requests


@pytest.mark.parametrize(
    ("reply", "values"),
    [
        ('{"answer": 7, "thinking": true}', ["True", "7"]),
        ('{"thinking": "a", "extra": "x", "answer": [[1, 2]]}', ["a", "[[1,2]]"]),
        ('{"answer": "b"}', ["", "b"]),
        ('{"reasoning": "a", "result": "b"}', ["a", "b"]),
        ('{"result": "b", "Thinking": "a"}', ["a", "b"]),
        ('Sure, {this}:\n```json\n{"thinking": "two\nlines", "answer": null}\n```', ["two\nlines", ""]),
        ('{"thinking": "cut o', ["", ""]),
        ("[1, 2]", ["", ""]),
        ('{"thinking": "half \\ud83d", "answer": "b"}', ["half ?", "b"]),
    ],
)
def test_fields_come_as_text_in_the_order_asked(reply, values):
    assert read_fields(reply, ["thinking", "answer"]) == values


def test_the_prompt_and_the_returned_infos():
    model, requests = recording('{"final_answer": "B", "thinking": "because"}')
    code = """
        agent = LLMAgentBase(['thinking'], 'Solver', 'poet', temperature=0.3)
        agent.output_fields = ['thinking', 'final_answer']
        first = agent([taskInfo, 'a bare string', ('a', 'plain', 'tuple', 0)], 'Go.', 2)
        agent.query([taskInfo, Info('hint', 'Me', 5, -1)] + first, 'Again.')
        print(self.__repr__())
        assert tuple(taskInfo) == ('task', 'User', 'the question', -1) and not vars(self)
        assert type(first) is list and first[0] == Info('thinking', repr(agent), 'because', 2)
        assert (agent.model, agent.role, len(agent.id)) == ('gpt-3.5-turbo-0125', 'poet', 4)
        return first
    """
    response = answer(code, model, "choice")
    assert (response.error, response.answer, response.calls) == ("", "B", 2)
    (system, first), (_, second) = ([message["content"] for message in each.messages] for each in requests)
    assert "poet" in system and f'"final_answer": "{HINTS["choice"]}"' in system
    assert first == "# Task\nthe question\n\nGo."
    assert "## hint, by Me\n5\n" in second and "## thinking #3, by Solver" in second and "(you)\nbecause" in second
    assert (requests[0].temperature, requests[0].max_tokens) == (0.3, 4096)


def test_parallel_calls_are_in_flight_together_and_are_separate_samples():
    together = asyncio.Barrier(3)

    async def reply(request):
        await asyncio.wait_for(together.wait(), 20)
        return json.dumps({"answer": request.sample})

    code = "return ' '.join(r[0].content for r in parallel([(LLMAgentBase(['answer'], 'A'), [taskInfo], '')] * 3))"
    assert answer(code, ScriptedModel(reply)).answer == "0 1 2"


def test_an_agent_can_call_any_expert():
    experts = {"law": ScriptedModel('{"answer": "statute"}')}
    ask = "return LLMAgentBase(['answer'], 'A', model={})([taskInfo], '')[0]"
    assert answer(ask.format("EXPERTS[0]"), experts=experts).answer == "statute"
    assert "Did you mean 'law'" in answer(ask.format("'laws'"), experts=experts).error


def test_random_numbers_depend_on_the_seed_and_the_question_alone():
    code = "import random, numpy\nreturn f'{random.random()} {numpy.random.rand()} {hash(taskInfo.content)}'"
    first, other, again = (response.answer for response in answers(code, ["a", "b", "a"]))
    assert first == again and not set(first.split()) & set(other.split())
    assert answers(code, ["a"])[0].answer == first != answers(code, ["a"], seed=1)[0].answer


def test_no_state_passes_between_questions():
    code = "import json\njson.seen = getattr(json, 'seen', 0) + 1\nclass Box: value = json.seen\nreturn Box.value"
    assert [response.answer for response in answers(code, "abc")] == ["1"] * 3


@pytest.mark.parametrize("confined", [True, False])
def test_a_misbehaving_question_costs_only_itself(confined):
    faults = {
        "while True: pass": "more than 2 seconds",
        "bytearray(600 << 20)": "more than 256 MiB",
        "while True: print('x' * 1000)": "printed more than",
        "import os; os._exit(0)": "ended without an answer",
        "raise SystemExit(3)": "SystemExit: 3",
        "1 / 0": "ZeroDivisionError",
        "while True: LLMAgentBase(['a'], 'A')([], '')": "more than 120 model calls",
        "LLMAgentBase(['a'], 'A')([], 'x' * 9_000_000)": "more than 8 MiB",
        "LLMAgentBase(['a'], 'A', temperature=float('nan'))([], '')": "bad message",
    }
    texts = [text for fault in faults for text in (fault, "pass")]
    responses = answers(
        "exec(taskInfo.content)\nreturn 'fine'", texts, seconds=2, memory=256, calls=120, confined=confined
    )
    assert [response.answer for response in responses[1::2]] == ["fine"] * len(faults)
    for response, message in zip(responses[::2], faults.values(), strict=True):
        assert message in response.error


@pytest.mark.parametrize("nonsense", ["None", "{'answer': 1}", "[taskInfo, taskInfo]", "len"])
def test_nonsense_is_an_error_that_says_what_to_return(nonsense):
    assert "must return one Info or a string" in answer(f"return {nonsense}").error


def test_waiting_for_a_model_is_not_the_agents_time():
    async def slow(_):
        await asyncio.sleep(2.5)
        return '{"answer": "late"}'

    assert answer("return LLMAgentBase(['answer'], 'A')([], '')[0]", ScriptedModel(slow), seconds=2).answer == "late"


def test_an_agent_sees_no_file_variable_or_server_of_the_users(tmp_path, monkeypatch):
    (tmp_path / "answers.txt").write_text("42")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-real")
    with socket.create_server(("127.0.0.1", 0)) as server:
        tries = [
            f"open({str(tmp_path / 'answers.txt')!r}).read()",
            f"open({__file__!r}).read()",
            f"__import__('socket').create_connection({server.getsockname()!r})",
            "__import__('os').environ['OPENAI_API_KEY']",
            "__import__('jumar')",
        ]
        errors = [r.error.splitlines()[-1].split(":")[0] for r in answers("return str(eval(taskInfo.content))", tries)]
    assert errors == ["FileNotFoundError"] * 2 + ["ConnectionRefusedError", "KeyError", "ModuleNotFoundError"]


def test_a_sandbox_that_the_machine_kills_does_not_lower_a_score():
    samples, earlier = [], psutil.Process().children()

    def reply(request):
        if not samples:
            (sandbox,) = (child for child in psutil.Process().children() if child not in earlier)
            sandbox.kill()
        samples.append(request.sample)
        return '{"answer": "ok"}'

    code = "import time\nresult = LLMAgentBase(['answer'], 'A')([], '')[0]\ntime.sleep(1)\nreturn result"
    response = answer(code, ScriptedModel(reply))
    assert (response.answer, response.calls, samples) == ("ok", 1, [0, 0])


def test_a_python_that_cannot_start_is_not_an_agents_crash(monkeypatch):
    monkeypatch.setattr(process, "bundle", lambda _: "import a_missing_library")
    with pytest.raises(NoConfinement, match=r"(?s)cannot start in the sandbox.*a_missing_library"):
        answer("return 'fine'")


def test_an_outage_cannot_be_caught_and_a_refusal_can():
    def failing(error):
        def reply(_):
            raise error

        return ScriptedModel(reply)

    code = "try: LLMAgentBase(['answer'], 'A')([], '')\nexcept BaseException as error: return str(error)"
    assert answer(code, failing(RequestRefused("too long"))).answer == "too long"
    with pytest.raises(ModelOutage):
        answer(code, failing(ModelOutage("down")))


def test_a_server_that_takes_no_schema_is_asked_without():
    def reply(request):
        if request.schema:
            raise RequestRefused("This response_format type is unavailable")
        return '{"answer": "ok"}'

    assert answer("return LLMAgentBase(['answer'], 'A')([], '')[0]", ScriptedModel(reply)).answer == "ok"


def test_the_grid_helpers():
    code = """
        good = 'import numpy\\ndef flip(g): return numpy.fliplr(g)\\ndef transform(grid): return flip(grid)'
        spoiling = 'def transform(grid):\\n    grid[0][0] = 3\\n    return grid'
        feedback, solved, failed = self.run_examples_and_get_feedback(Info('code', 'Me', spoiling, 0))
        assert (feedback.name, solved, failed) == ('feedback', self.examples[1:], self.examples[:1])
        assert '[[3,2]]' in feedback.content and self.examples[0]['input'] == [[1, 2]]
        assert len(self.run_examples_and_get_feedback(good)[1]) == 2 and self.test_iuput == [[4, 5, 6]]
        feedback, solved, failed = self.run_examples_and_get_feedback('def transform(g): return [[g[0][1], 1]]')
        assert 'IndexError' in feedback.content and (len(solved), len(failed)) == (1, 0)
        assert 'SyntaxError' in self.get_test_output_from_code('def').content
        assert 'no function' in self.get_test_output_from_code('x = 1').content
        assert '[[' not in self.get_test_output_from_code('def transform(g): raise ValueError(g)').content
        assert 'did not finish' in self.get_test_output_from_code('while True: pass').content
        return self.get_test_output_from_code(good)
    """
    response = answer(code, scorer="grid")
    assert (response.error, response.answer) == ("", "[[6,5,4]]")


@pytest.mark.parametrize(
    ("scorer", "calls"),
    [
        ("number", [1, 5, 11, 7, 2, 5, 2]),
        ("choice", [1, 5, 11, 9, 2, 5, 2]),
        ("f1", [1, 6, 11, 7, 2, 5, 2]),
        ("grid", [1, 6, 4, 5, 4]),
    ],
)
def test_the_seeds_make_the_papers_numbers_of_calls(scorer, calls):
    responses = [answer(seed.code, scorer=scorer) for seed in seed_agents(scorer, grids=scorer == "grid")]
    assert [(response.error, response.calls) for response in responses] == [("", count) for count in calls]


def test_self_consistency_takes_the_majority():
    model = ScriptedModel(lambda request: json.dumps({"answer": ["3", "", "1,000", "", "$1000"][request.sample]}))
    assert answer(seed_agents("number")[1].code, model, "number").answer == "1,000"


def test_outcomes_are_told_apart():
    task = Task("t", [Example("1", "q", "7")], "number")
    cut = answer(seed_agents("number")[0].code, ScriptedModel([Reply('{"thinking": "7', truncated=True)]), "number")
    responses = [Response("7.0"), Response("8"), Response(""), cut, Response(error="boom")]
    outcomes = [graded(task, task.examples[0], response).outcome for response in responses]
    assert outcomes == ["right", "wrong", "unparsable", "truncated", "crashed"]


def test_extra_spans_dilute_the_score():
    task = Task("t", [Example("1", "q", "Red Sox")], "f1")
    assert graded(task, task.examples[0], answer("return ['Mets', 'the Red Sox']", scorer="f1")).score == 0.5


def test_an_id_ignores_only_what_cannot_matter():
    def id_of(code):
        return Agent.of("", code).id

    plain = "def forward(self, taskInfo):\n    a, b = 1, 2\n    return str(a - b)"
    dressed = 'def forward(me, task):\n  """Doc."""\n  (x, y) = 1, 2  # note\n\n  return str(x-y)\n'
    assert id_of(plain) == id_of(dressed) != id_of(plain.replace("a - b", "b - a"))
    keyworded = "def forward(s, t):\n    def f({}): return {}\n    return f(a=1, b=2)"
    assert id_of(keyworded.format("a, b", "a")) != id_of(keyworded.format("b, a", "b"))
