"""`sdag label`, `train`, `route` and `ask`, and `experts profile`."""

import shutil

import pytest
from safetensors.numpy import load_file

import jumar
from jumar.adapters.scripted import ScriptedModel
from jumar.adapters.stand_in import StandInServer
from jumar.engine.model import ModelOutage, RequestRefused
from jumar.store.routing import read_labels
from tests.sdag import world

HOMES = {subject: name for name, subject in world.EXPERTS.items()}


def calls_to(pool):
    return {name: model.calls for name, model in pool["experts"].items()}


def test_labelling_asks_three_times_and_stops_at_enough_questions_of_two_subjects(cli, tmp_path):
    world.write_rows(tmp_path / "q.jsonl", world.questions(200))
    with StandInServer(world.script("labeller")) as server:
        command = ["sdag", "label", "q.jsonl", "--model", "stand-in", "--base-url", server.url, "--no-cache", "--json"]
        summary = cli(*command, "--min-subjects", 2, "--limit", 20, "--out", "run").json
    labels = read_labels(tmp_path / "run")
    assert len(labels) == summary["questions"] == 20
    assert all(weights == pytest.approx(world.weights_of(int(name[1:]))) for name, weights in labels.items())
    assert len(server.requests) == summary["calls"] == 3 * (20 + summary["dropped"]) < 200
    assert "model-labelled" in (tmp_path / "run" / "labels.jsonl").read_text()


def test_users_name_their_own_subjects(tmp_path):
    rows, model = [{"question": "My card was charged twice."}], ScriptedModel(['{"billing": 0.8, "Math": 0.2}'])
    assert jumar.sdag_label(rows, model=model, subjects=["Billing", "Login"], dry_run=True).calls == 3
    summary = jumar.sdag_label(rows, model=model, subjects=["Billing", "Login"], out=tmp_path / "a")
    assert summary.subjects == {"Billing": 1, "Login": 0}
    with pytest.raises(jumar.JumarError, match="No reply of the labeller"):
        jumar.sdag_label(rows, model=ScriptedModel(["Sorry."]), out=tmp_path / "b")


def test_the_network_learns_nodes_and_edges(router):
    assert router.network.top_subject.estimate > 0.95 and router.logistic.top_subject.estimate > 0.9
    assert router.network.node_f1 > 0.9 and router.network.edge_f1 > 0.75 and router.logistic.edge_f1 is not None
    assert router.train + router.test == 400 and 50 < router.test < 110
    assert load_file(router.out / "router.safetensors")["subject"].shape[0] == 15


def test_the_datas_own_categories_serve_as_subjects(encoder, tmp_path):
    rows = [row | {"category": f"<i>{row['category']}"} for row in world.questions(80)]
    trained = jumar.sdag_train(rows, encoder=encoder, out=tmp_path)
    assert trained.subjects == ("<i>biology", "<i>law", "<i>math", "<i>physics")
    assert trained.network.top_subject.estimate > 0.8 and trained.network.edge_f1 is None
    assert "<i>" not in (tmp_path / "report.html").read_text()


def test_the_profile_is_each_experts_true_score_and_finds_the_specialists(profile, router):
    assert {subject: profile.best[subject] for subject in HOMES} == HOMES
    assert profile.questions == router.train and profile.calls == 4 * router.train

    truth = sum(world.own_answer("lawyer", n) == world.right_answer(n) for n in range(400)) / 400
    assert profile.experts["lawyer"].low < truth < profile.experts["lawyer"].high


def test_adding_an_expert_profiles_only_that_expert(profile, pool, tmp_path):
    pool["experts"]["newcomer"] = ScriptedModel(world.script("newcomer"))
    given = {"pool": pool, "profile": profile.out}
    assert jumar.experts_profile(world.questions(400), **given, dry_run=True).calls == profile.questions
    grown = jumar.experts_profile(world.questions(400), **given, out=tmp_path / "a")
    assert calls_to(pool) == dict.fromkeys(world.EXPERTS, 0) | {"newcomer": profile.questions}
    assert grown.experts["lawyer"] == profile.experts["lawyer"] and (tmp_path / "a" / "router.json").exists()
    with pytest.raises(jumar.InputError, match="other questions"):
        jumar.experts_profile(world.questions(300), **given, out=tmp_path / "b")


def test_an_expert_that_refuses_everything_gets_no_score_of_zero(tmp_path):
    def refuse(_):
        raise RequestRefused("max_tokens is too large")

    with pytest.raises(jumar.JumarError, match=r"x refused every question.*max_tokens"):
        jumar.experts_profile(world.questions(10), pool={"experts": {"x": ScriptedModel(refuse)}}, out=tmp_path)


def test_route_gives_the_graph_and_its_experts(cli, profile):
    main, second = world.weights_of(1001)
    (route,) = cli("sdag", "route", world.prompt(1001), "--profile", profile.out, "--json").json["routes"]
    assert [(node["subject"], node["expert"]) for node in route["nodes"]] == [
        (main, HOMES[main]),
        (second, HOMES[second]),
    ]
    assert route["edges"] == [[second, main]]
    assert f"{second} -> {main}" in cli("sdag", "route", world.prompt(1001), "--profile", profile.out).stdout


def test_ask_answers_a_file_through_the_right_experts(profile, pool, tmp_path):
    rows = [{name: row[name] for name in ("id", "question", "options")} for row in world.questions(40, first=1000)]
    rows[0]["question"] += " <script>alert(1)</script>"
    summary = jumar.sdag_ask(data=rows, pool=pool, profile=profile.out, out=tmp_path)
    expected = [world.own_answer(HOMES[next(iter(world.weights_of(n)))], n) for n in range(1000, 1040)]
    assert sum(each.answer == letter for each, letter in zip(summary.answers, expected, strict=True)) >= 38
    assert summary.calls == sum(calls_to(pool).values()) == sum(len(each.graph.nodes) for each in summary.answers)
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page and page.count("<img") == 40 + 1


def test_ask_says_which_expert_stood_in(profile, pool, tmp_path):
    def down(_):
        raise ModelOutage("it is down")

    first = HOMES[next(iter(world.weights_of(1000)))]
    pool["experts"][first] = ScriptedModel(down)
    (answer,) = jumar.sdag_ask(world.prompt(1000), pool=pool, profile=profile.out, out=tmp_path).answers
    assert answer.fallbacks[0].startswith(f"{first} failed") and answer.graph.nodes[0].expert != first


def test_a_profile_must_be_of_these_experts(profile, pool):
    asked = {"question": "Why?", "profile": profile.out}
    with pytest.raises(jumar.InputError, match="stranger is not in the profile"):
        jumar.sdag_ask(pool={"experts": pool["experts"] | {"stranger": ScriptedModel(["?"])}}, **asked)
    pool["experts"]["lawyer"] = {"model": pool["experts"]["lawyer"], "revision": "retrained"}
    with pytest.raises(jumar.InputError, match="lawyer has other settings"):
        jumar.sdag_ask(pool=pool, **asked)


@pytest.mark.parametrize("name", ["router.json", "router.safetensors", "profile.json"])
def test_a_damaged_file_is_named(cli, profile, tmp_path, name):
    file = shutil.copytree(profile.out, tmp_path / "copy") / name
    file.write_bytes(file.read_bytes()[:-9] + b"\1" * 9)
    outcome = cli("sdag", "route", "Why?", "--profile", "copy")
    assert outcome.status == 2 and "damaged" in outcome.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sdag route Why?", "Give --router"),
        ("sdag route --router .", "Give a question"),
        ("sdag route Why? --router .", "holds no router.json"),
        ("sdag ask Why?", "no experts"),
        ("sdag ask Why? --pool cpu", "Give --profile"),
        ("sdag ask Why? --pool cpu --method cascad", "Did you mean 'cascade'"),
        ("sdag label q.jsonl", "has no model"),
        ("sdag train q.jsonl --subjects Law,law", "each of them once"),
        ("sdag train q.jsonl --min-subjects 2", "needs subject weights"),
        ("sdag train q.jsonl --labels other.jsonl", "None of the labels' ids"),
        ("sdag train q.jsonl --labels labels.jsonl --subjects Law,Math", "Unknown subject"),
        ("sdag train q.jsonl --labels negative.jsonl", "row 1"),
        ("experts profile q.jsonl --pool cpu --experts huge", "Unknown expert"),
        ("experts profile q.jsonl --recorded other.jsonl", "None of the recorded ids"),
        ("sdag eval q.jsonl --recorded labels.jsonl --methods sdag", "cannot do"),
        ("sdag eval q.jsonl --pool cpu --methods sdag:full:labels", "two settings"),
        ("sdag eval q.jsonl --pool cpu --test-data q.jsonl", "all used to train"),
        ("experts serve cpu --host 0.0.0.0", "needs a key"),
        ("experts serve cpu --key-variable UNSET_KEY", "not set"),
        ("experts serve gpu", "no pool file"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_folder(cli, tmp_path, monkeypatch, command, message):
    monkeypatch.delenv("JUMAR_API_KEY", raising=False)
    world.write_rows(tmp_path / "q.jsonl", world.questions(20))
    world.write_rows(tmp_path / "labels.jsonl", world.labels(20))
    world.write_rows(tmp_path / "other.jsonl", [{"id": "z", "subjects": {"Law": 1}}])
    world.write_rows(tmp_path / "negative.jsonl", [{"id": "q1", "subjects": {"Law": -1}}])
    outcome = cli(*command.split())
    assert outcome.status == 2 and message in outcome.stderr, outcome.stderr
    assert not (tmp_path / "jumar-runs").exists()
