"""`agents eval`, `list` and `export`, and the estimates of `--dry-run`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import jumar
from examples.search.simulated import reply
from jumar.adapters.scripted import ScriptedModel
from jumar.adapters.stand_in import StandInServer
from jumar.engine.adas.seeds import seed_agents
from jumar.engine.errors import JumarError
from jumar.engine.model import ModelOutage
from tests.adas.world import Meta, models, skilled, solve, sums

EXAMPLES = Path(__file__).parents[2] / "examples" / "search"
MARKUP = "<script>alert(1)</script>"
ARC = {"train": [{"input": [[1, 2]], "output": [[2, 1]]}], "test": [{"input": [[4, 5, 6]], "output": [[6, 5, 4]]}]}


def fitness(low, high, median):
    return f"95% Bootstrap Confidence Interval: ({low}%, {high}%), Median: {median}%"


@pytest.fixture
def published(tmp_path):
    """In the authors' layout, with their repeated names and a median outside its interval."""
    crashing = f"def forward(self, taskInfo):\n    raise ValueError({MARKUP!r})"
    entries = [
        {"name": "Twin", "code": skilled(0.0), "generation": "initial", "test_fitness": fitness(70, 90, 80)},
        {"name": "Twin", "code": skilled(1.0), "generation": 3, "fitness": fitness(60.1, 62.0, 70.7)},
        {"name": MARKUP, "code": crashing, "generation": 3, "fitness": fitness(1, 9, 5), "thought": None},
    ]
    (tmp_path / "archive.json").write_text(json.dumps(entries))
    return tmp_path / "archive.json"


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """Each question has a rewording in its group."""
    rows = [row | {"group": row["id"]} for row in sums(80)]
    rows += [row | {"id": f"again {row['id']}", "question": f"Again: {row['question']}"} for row in rows]
    settings = {"generations": 1, "baselines": False, "actors": False, "gate_questions": 20, "instruction": "Be exact."}
    return jumar.search(rows, **models(Meta([skilled(1.0)])), out=tmp_path_factory.mktemp("search"), **settings)


def evaluate(archive, data, out, worker=solve, **settings):
    return jumar.agents_eval(archive, data, model=ScriptedModel(worker), out=out, **settings)


def run_alone(file, *arguments):
    """With no site-packages, so with no Jumar."""
    return subprocess.run([sys.executable, "-I", "-S", file, *arguments], capture_output=True, text=True)


def test_a_published_archive_is_scored_and_a_crash_costs_only_its_agent(published, cli):
    with StandInServer(solve) as server:
        flags = ("--model", "stand-in", "--base-url", server.url, "--limit", 12, "--no-cache", "--out", "run")
        agents = cli("agents", "eval", published, EXAMPLES / "sums.csv", *flags, "--json").json["agents"]
    assert [(agent["score"], agent["errors"]) for agent in agents] == [(0, 0), (1, 0), (0, 12)]
    assert agents[1]["gain"]["estimate"] == 1
    assert MARKUP not in (page := Path("run/report.html").read_text()) and "alert(1)" in page


def test_the_best_of_a_published_archive_is_chosen_on_validation(published, cli):
    listed = cli("agents", "list", published, "--json").json
    assert listed["best"] == listed["agents"][1]["id"]
    assert listed["agents"][1]["scores"]["fitness"] == {"estimate": 0.707, "low": 0.601, "high": 0.62}
    assert "0.707" in cli("agents", "list", published).stdout
    assert "Choose by number: [0, 1]" in cli("agents", "export", published, "--agent", "twin").stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", "[{]", "is not JSON"),
        ("a.json", "[]", "must be a list of agents"),
        ("a.json", '[{"name": "x"}]', "agent 0 has no `code`"),
        ("a.py", "def forward(:", "SyntaxError"),
        ("a.py", "x = 1", "must define the function forward"),
    ],
)
def test_a_bad_archive_gets_one_message(name, content, message, cli):
    Path(name).write_text(content)
    outcome = cli("agents", "list", name)
    assert outcome.status == 2 and message in outcome.stderr


def test_transfer_leaves_out_what_the_search_saw_and_its_rewordings(searched, tmp_path):
    reworded = [row | {"question": f"Again: {row['question']}"} for row in sums(80)]
    done = evaluate(searched.out, reworded, tmp_path, agent=["best"])
    assert 20 < done.left_out <= 20 + searched.questions["train"] and done.questions == 80 - done.left_out
    assert [(agent.id, agent.score) for agent in done.agents] == [(searched.best.id, 1)]


def test_repeats_are_fresh_samples_that_do_not_narrow_an_interval(tmp_path):
    agent, requests = [{"code": skilled(0.5)}], []
    once = evaluate(agent, sums(12), tmp_path / "once").agents[0]
    thrice = evaluate(agent, sums(12), tmp_path / "thrice", lambda r: requests.append(r) or solve(r), repeats=3)
    assert len({(str(request.messages), request.sample) for request in requests}) == 36
    assert (thrice.agents[0].low, thrice.agents[0].high) == pytest.approx((once.low, once.high))


def test_an_outage_is_no_score_and_the_evaluation_goes_on_after_it(tmp_path):
    answered = []

    def worker(request):
        if len(answered) == most:
            raise ModelOutage("The server is down.")
        answered.append(request)
        return solve(request)

    most = 5
    with pytest.raises(JumarError, match="jumar resume"):
        evaluate([{"code": skilled(1.0)}], sums(12), tmp_path, worker)
    most = 12
    assert evaluate([{"code": skilled(1.0)}], sums(12), tmp_path, worker).agents[0].score == 1


def test_a_budget_names_the_agents_that_it_did_not_reach(published, tmp_path):
    done = evaluate(published, sums(10), tmp_path / "run", agent=[1, 0], max_calls=15)
    assert ([agent.number for agent in done.agents], done.unfinished[0].number, done.exit_status) == ([1], 0, 1)


def test_the_exported_file_runs_alone_and_sends_what_the_sandbox_sent(searched, tmp_path):
    file, sent = searched.out / "agent.py", []
    evaluate(file, sums(1), tmp_path, lambda request: sent.append(request) or solve(request), instruction="Be exact.")
    with StandInServer(solve, fault=lambda number: None if number else 503) as server:
        done = run_alone(file, "What is 0 + 7?", "--model", "stand-in", "--base-url", server.url)
        wrong = run_alone(file, "What is 0 + 7?", "--model", "other", "--base-url", server.url)
    assert (done.stdout, server.requests[-1]["messages"]) == ("7\n", sent[0].messages)
    assert wrong.returncode == 1 and "does not exist" in wrong.stderr and "Traceback" not in wrong.stderr


def test_an_exported_grid_agent_asks_before_it_runs_generated_code(tmp_path):
    archive, sent = [{"code": seed_agents("grid", grids=True)[0].code}], []
    solution = json.dumps({"thinking": "", "code": "def transform(grid): return [row[::-1] for row in grid]"})
    (tmp_path / "task.json").write_text(json.dumps(ARC))
    scored = evaluate(archive, tmp_path / "task.json", tmp_path / "run", lambda r: sent.append(r) or solution)
    file = jumar.agents_export(archive, to=tmp_path / "agent.py").file
    with StandInServer(solution) as server:
        flags = (json.dumps(ARC), "--model", "stand-in", "--base-url", server.url)
        assert "--run-generated-code" in run_alone(file, *flags).stderr and not server.requests
        assert run_alone(file, *flags, "--run-generated-code").stdout == "[[6,5,4]]\n"
    assert scored.agents[0].score == 1 and server.requests[0]["messages"] == sent[0].messages


def test_export_keeps_any_code_as_text_and_overwrites_nothing(cli):
    code = "def forward(self, taskInfo):\n    return '''a''' + \"\"\"\\\"\"\"\" + '{setup}'  # \\"
    Path("odd.json").write_text(json.dumps([{"name": 'x\nraise SystemExit("""', "code": code}]))
    assert cli("agents", "export", "odd.json", "--to", "odd.py").status == 0
    assert jumar.agents_list("odd.py").agents[0].code == code and run_alone("odd.py", "--help").returncode == 0
    assert cli("agents", "export", "odd.json", "--to", "odd.json").status == 2
    assert json.loads(Path("odd.json").read_text())[0]["code"] == code


def test_a_dry_run_of_an_evaluation_counts_each_agents_calls(cli):
    files = (EXAMPLES / "second_opinion.py", EXAMPLES / "sums.csv")
    expected = cli("agents", "eval", *files, "--limit", 10, "--dry-run", "--json").json
    assert not list(Path().iterdir())
    assert expected["calls"] == evaluate(*files, "run", limit=10).calls == 20


@pytest.mark.parametrize("strategy", ["race", "paper", "opro"])
def test_a_dry_run_of_a_search_is_near_what_it_then_spends(strategy, tmp_path):
    settings = {"strategy": strategy, "generations": 2, "baselines": False, "actors": False, "repairs": 0}
    expected = jumar.search(sums(16), dry_run=True, **settings)
    nine_calls = "def forward(self, taskInfo):\n    for _ in range(9):\n" + "    {}    return result\n"
    programs = [nine_calls.format(skilled(s).split("\n")[1].replace("return", "result =") + "\n") for s in (0.9, 1.0)]
    meta = Meta(["skill 0.9", "skill 1.0"] if strategy == "opro" else programs)
    spent = jumar.search(sums(16), **models(meta, reply), out=tmp_path, **settings)
    assert expected.roles["meta"].calls == spent.usage["meta"].calls
    assert 0.5 * spent.calls < expected.calls < 2 * spent.calls < expected.most_calls
