import asyncio
import selectors
import time

import numpy as np
import pytest

from jumar.adapters.scripted import ScriptedModel
from jumar.engine.model import ModelOutage, RequestRefused
from jumar.engine.sdag import team as team_module
from jumar.engine.sdag.cascade import Queue
from jumar.engine.sdag.context import tokens_in
from jumar.engine.sdag.evidence import Evidence, Record
from jumar.engine.sdag.graph import Graph
from jumar.engine.sdag.panel import Method, Panel, Route
from jumar.engine.sdag.profiles import Profile
from jumar.engine.sdag.questions import Question
from jumar.engine.sdag.team import Consultation, Member

SUBJECTS = ("a", "b", "c", "d")
DIAMOND = Graph({"a": 0.4, "b": 0.3, "c": 0.2, "d": 0.1}, (("d", "b"), ("b", "a"), ("c", "a")))
ROUTE = Route(np.array([0.7, 0.1, 0.1, 0.1]), DIAMOND)


def evidence_of(answers):
    """`answers` holds each expert's, and "0" is right."""
    count = len(next(iter(answers.values())))
    records = {
        name: Record(fingerprint=None, answers=list(map(str, own)), scores=[float(a == 0) for a in own], kinds={})
        for name, own in answers.items()
    }
    weights = np.eye(4)[np.arange(count) % 4].tolist()
    return Evidence(
        subjects=SUBJECTS, exam="", stems=[""] * count, options=[10] * count, weights=weights, experts=records
    )


@pytest.fixture
def panel():
    """The expert A is always right in the subject a, and so on. In other subjects, A is the best and D the worst."""
    draw = np.random.default_rng(0)
    home = np.arange(400) % 4
    return Panel(
        evidence_of(
            {
                name: np.where((home == n) | (draw.random(400) < 0.6 - 0.15 * n), 0, draw.integers(1, 10, 400))
                for n, name in enumerate("ABCD")
            }
        )
    )


def answer(panel, method, scripts, context=None, text="Why?"):
    members = {name: Member(ScriptedModel(scripts.get(name, [f"{name} says. Answer: 0"])), context) for name in "ABCD"}
    consultation = Consultation(members, Question(text))
    return asyncio.run(panel.reply(Method.parse(method), consultation, ROUTE)), consultation


def down(_):
    raise ModelOutage("no route to host")


def echo(request):
    return request.messages[-1]["content"]


def test_each_expert_reads_the_question_and_only_its_own_sources(panel):
    reply, consultation = answer(
        panel, "sdag", {"A": echo, "B": lambda request: f"B read D: {'D says' in echo(request)}"}
    )
    assert {(step.expert, step.part) for step in consultation.steps} == {
        *(("A", "dominant"), ("B", "supporting"), ("C", "expert"), ("D", "expert"))
    }
    assert reply.text.startswith("Why?")
    assert "from b:\nB read D: True" in reply.text and "from c:\nC says" in reply.text and "D says" not in reply.text


def test_a_question_takes_as_long_as_its_critical_path(panel, monkeypatch):
    now = [0.0]

    class Skipping(selectors.DefaultSelector):
        def select(self, timeout=None):
            now[0] += timeout or 0
            return super().select(0)

    def taking(seconds):
        return Member(ScriptedModel(lambda _: asyncio.sleep(seconds, "Answer: 0")))

    monkeypatch.setattr(team_module, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    loop = asyncio.SelectorEventLoop(Skipping())
    loop.time = lambda: now[0]
    consultation = Consultation({"A": taking(1), "B": taking(4), "C": taking(5), "D": taking(2)}, Question("Why?"))
    loop.run_until_complete(panel.reply(Method("sdag"), consultation, ROUTE))
    loop.close()
    assert now[0] == consultation.seconds == 2 + 4 + 1


@pytest.mark.parametrize(
    ("method", "calls"),
    [
        *{"sdag": 4, "sdag:full:random": 4, "moe": 1, "best-single": 1, "vote": 3, "symbolic-moe": 4}.items(),
        *{"cot:D": 1, "self-refine": 3, "debate:C": 5}.items(),
    ],
)
def test_each_method_makes_its_number_of_calls(panel, method, calls):
    steps = answer(panel, method, {})[1].steps
    assert len(steps) == calls
    assert not method[-1].isupper() or {step.expert for step in steps} == {method[-1]}


def test_two_weaker_experts_outvote_the_best(panel):
    assert answer(panel, "vote", {"A": ["Answer: 1"], "B": ["Answer: 2"], "C": ["Answer: 2."]})[0].text == "Answer: 2"
    assert answer(panel, "vote", {"A": ["Answer: 1"], "B": ["Answer: 2"], "C": ["Answer: 3"]})[0].text == "Answer: 1"


@pytest.mark.parametrize("method", ["sdag", "cascade", "moe"])
def test_a_failed_expert_falls_to_the_next_best_and_the_answer_says_so(panel, method):
    reply, consultation = answer(panel, method, {"A": down})
    assert reply.text.startswith("B says")
    assert consultation.fallbacks[0].startswith("A failed, so B answered") and "no route" in consultation.fallbacks[0]


def test_with_every_expert_down_there_is_an_outage_and_no_answer(panel):
    with pytest.raises(ModelOutage):
        answer(panel, "sdag", dict.fromkeys("ABCD", down))


def test_long_analyses_are_cut_to_the_context_and_keep_their_conclusions(panel):
    def strict(request):
        assert tokens_in(echo(request)) + request.max_tokens <= 1000
        return echo(request)

    long = {name: ["blah " * 3000 + f"So says {name}."] for name in "BC"}
    reply, consultation = answer(panel, "sdag", long | {"A": strict}, context=1000)
    assert "So says B." in reply.text and "So says C." in reply.text and consultation.steps[-1].was_cut


def test_analyses_are_cut_further_when_a_server_of_unknown_context_refuses(panel):
    def small(request):
        if len(echo(request)) > 2500:
            raise RequestRefused("too long")
        return "fits"

    assert answer(panel, "sdag", {"A": small, "B": ["blah " * 1500]})[0].text == "fits"


def test_the_papers_rule_picks_a_weak_specialist_and_ours_does_not():
    weights = np.eye(2)[[0] * 100 + [1] * 100]
    scores = np.column_stack([np.arange(200) % 10 > 0, np.arange(200) < 10, np.zeros(200)]).astype(float)
    profile = Profile.of(("law", "math"), ("strong", "weak", "useless"), weights, scores, np.ones((200, 3)))
    assert profile.accuracy[1] == pytest.approx([(10 + 20 * 0.05) / 120, 20 * 0.05 / 120])
    assert (profile.ranking("law")[0], profile.ranking("law", "paper")[0]) == ("strong", "weak")


def simulated_answers(draw, count):
    """Six experts of equal skill. The first three are copies of each other, and so err together."""
    own = np.where(draw.random((4, count)) < 0.6, 0, draw.integers(1, 10, (4, count)))
    return dict(zip("ABCDEF", own[[0, 0, 0, 1, 2, 3]], strict=True))


@pytest.mark.parametrize("budget", [1.0, 2.0, 3.5])
def test_the_cascade_keeps_to_its_budget_on_new_questions_and_gains_from_it(budget):
    draw = np.random.default_rng(1)
    panel = Panel(evidence_of(simulated_answers(draw, 1000)), budget)
    new = np.column_stack(list(simulated_answers(draw, 4000).values()))
    queue = Queue.of(panel.profile, np.eye(4)[np.arange(4000) % 4], np.full(4000, 10))
    votes, calls, chosen = np.take_along_axis(new, queue.experts, 1), np.zeros(4000), np.zeros(4000)
    for asked in range(1, 7):
        tally = panel.cascade.tally(queue, votes[:, :asked])
        stops = (calls == 0) & panel.cascade.is_clear(queue, tally)
        calls[stops], chosen[stops] = asked, votes[np.arange(4000), tally.leader][stops]
    assert calls.mean() <= budget * 1.05
    assert (chosen == 0).mean() > {1.0: 0.57, 2.0: 0.62, 3.5: 0.7}[budget]


def test_copies_of_one_expert_do_not_outvote_two_independent_ones():
    panel = Panel(evidence_of(simulated_answers(np.random.default_rng(2), 1000)))
    queue = Queue.of(panel.profile, np.eye(4)[:1], np.array([10]))
    votes = np.array([[1, 1, 1, 2, 2, 3]])[:, queue.experts[0]]
    assert votes[0, panel.cascade.tally(queue, votes).leader[0]] == 2


def test_a_resting_expert_is_not_waited_for_again(panel):
    failing = ScriptedModel(down)
    members = {name: Member(ScriptedModel(["Answer: 0"])) for name in "BCD"} | {"A": Member(failing)}
    for _ in range(3):
        asyncio.run(panel.reply(Method("moe"), Consultation(members, Question("Why?")), ROUTE))
    assert failing.calls == 1 and members["A"].resting_until > time.monotonic()
