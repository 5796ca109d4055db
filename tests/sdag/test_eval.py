import json
from pathlib import Path

import pytest
import yaml

import jumar
from jumar.adapters.scripted import ScriptedModel
from jumar.adapters.stand_in import StandInServer
from jumar.engine.model import ModelOutage, Reply, RequestRefused
from jumar.store.routing import read_profile
from jumar.store.runs import StoredRun
from tests.sdag import world

RECIPES = sorted((Path(__file__).parents[2] / "recipes").glob("sdag-*.yaml"))


def without_seconds(summary):
    return {name: each.model_dump(exclude={"seconds"}) for name, each in summary.methods.items()}


def test_every_method_and_ablation_is_compared_on_unseen_questions(profile, pool, tmp_path):
    methods = [
        "ablations",
        "cascade",
        "best-single",
        "vote",
        "moe",
        "symbolic-moe",
        "cot:lawyer",
        "self-refine",
        "debate",
    ]
    given = {"pool": pool, "profile": profile.out, "labels": world.labels(400), "methods": methods}
    summary = jumar.sdag_eval(world.questions(400), **given, out=tmp_path)
    scores, table = summary.methods, StoredRun(tmp_path).table("results")
    assert len(scores) == 17 and summary.seen == profile.questions == 400 - summary.questions
    numbers = [int(question[1:]) for question in set(table["question"])]
    truth = sum(world.own_answer("lawyer", n) == world.right_answer(n) for n in numbers) / len(numbers)
    assert scores["cot:lawyer"].accuracy == pytest.approx(truth)
    assert scores["sdag:labels"].calls == pytest.approx(1 + sum(n % 2 for n in numbers) / len(numbers))
    assert min(scores["sdag"].gain.low, scores["cascade"].gain.low) > 0 and scores["cascade"].calls <= 2.2
    assert scores["sdag:random"].high < scores["sdag"].low and scores["best-single"].gain is None
    assert all(each.seconds is not None for each in scores.values())
    assert summary.calls == sum(model.calls for model in pool["experts"].values()) < sum(table["calls"])
    assert summary.calls <= jumar.sdag_eval(world.questions(400), **given, dry_run=True).most_calls


def test_an_outage_stops_the_run_and_it_continues_to_the_unbroken_result(encoder, pool, tmp_path):
    given = {"data": world.questions(60), "encoder": encoder, "methods": ["sdag", "cascade", "best-single"]}
    unbroken, made = jumar.sdag_eval(pool=pool, **given, out=tmp_path / "a"), []

    def flaky(name, limit):
        def script(request):
            if len(made) >= limit:
                raise ModelOutage("the power is off")
            made.append(name)
            return world.script(name)(request)

        return ScriptedModel(script)

    def attempt(limit):
        experts = {name: flaky(name, limit) for name in world.EXPERTS}
        return jumar.sdag_eval(pool={"experts": experts}, **given, out=tmp_path / "b")

    for limit in (50, unbroken.calls - 10):  # while profiling, and while answering
        with pytest.raises(jumar.JumarError, match="jumar resume"):
            attempt(limit)
    assert without_seconds(attempt(10**6)) == without_seconds(unbroken)
    assert len(made) == unbroken.calls


def test_a_spent_budget_stops_the_run_and_a_larger_one_continues_it(profile, pool, tmp_path):
    given = {"data": world.questions(20, first=1000), "pool": pool, "profile": profile.out, "methods": ["moe"]}
    with pytest.raises(jumar.JumarError, match="Nothing is lost"):
        jumar.sdag_eval(**given, max_calls=5, out=tmp_path)
    assert jumar.sdag_eval(**given, out=tmp_path).calls == sum(model.calls for model in pool["experts"].values()) == 20


def test_wrong_unparsable_truncated_and_failed_are_told_apart(profile, pool, tmp_path):
    def awkward(request):
        number = int(request.item[1:])
        if number % 4 == 0:
            raise RequestRefused("too long")
        right = f"Answer: {world.right_answer(number)}"
        return [None, right, "Who knows?", Reply(right, truncated=True)][number % 4]

    pool["experts"]["odd"] = {"model": ScriptedModel(awkward), "routed": False}
    given = {"pool": pool, "profile": profile.out, "methods": ["cot:odd"], "repeats": 2, "out": tmp_path}
    outcomes = jumar.sdag_eval(world.questions(8, first=1000), **given).methods["cot:odd"].outcomes
    assert outcomes == {"right": 4, "wrong": 0, "unparsable": 4, "truncated": 4, "failed": 4}


def test_recorded_answers_give_the_live_results_of_the_methods_that_they_support(cli, profile, pool, tmp_path):
    world.write_rows(tmp_path / "q.jsonl", world.questions(100, first=1000))
    rows = [{"id": f"q{n}"} | {name: world.own_answer(name, n) for name in world.EXPERTS} for n in range(1000, 1100)]
    world.write_rows(tmp_path / "recorded.jsonl", rows)
    summary = cli("sdag", "eval", "q.jsonl", "--recorded", "recorded.jsonl", "--profile", profile.out, "--json").json
    assert summary["left_out"] == ["sdag", "symbolic-moe", "self-refine", "debate"] and summary["calls"] == 0
    live = jumar.sdag_eval("q.jsonl", pool=pool, profile=profile.out, methods=list(summary["methods"]))
    for name, each in summary["methods"].items():
        assert (each["accuracy"], each["calls"]) == (live.methods[name].accuracy, live.methods[name].calls)
        assert each["seconds"] is None


def test_the_papers_rule_loses_on_real_recorded_answers(shared_data, tmp_path):
    folder = shared_data / "mmlu_pro"
    experts = ["Meta-Llama-3.1-8B-Instruct", "mathstral-7B", "Llama-2-7b-hf"]
    given = {"recorded": folder / "recorded.jsonl.gz", "experts": experts, "limit": 2000, "out": tmp_path}
    summary = jumar.experts_profile(folder / "questions.jsonl.gz", **given)
    for name, published in zip(experts, (0.4363, 0.4193, 0.1837), strict=True):
        assert summary.experts[name].low < published < summary.experts[name].high

    profile = read_profile(tmp_path).profile()
    assert summary.best["Math"] == "mathstral-7B" and "Llama-2-7b-hf" not in summary.best.values()
    assert "Llama-2-7b-hf" in {profile.ranking(subject, "paper")[0] for subject in profile.subjects}


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_each_recipe_runs_on_stand_ins(cli, encoder, tmp_path, recipe):
    assert recipe.read_text().startswith(f"# jumar sdag eval --config recipes/{recipe.name}\n")
    config = yaml.safe_load(recipe.read_text())
    alone = [
        method.partition(":")[2]
        for method in config["methods"]
        if method.startswith(("cot:", "self-refine:", "debate:"))
    ]
    world.write_rows(tmp_path / "q.jsonl", world.questions(24))
    with StandInServer(world.script("lawyer"), models=["a", "b", config["labeller_model"], *alone]) as server:
        (tmp_path / "pool.yaml").write_text(json.dumps([{"model": name, "base_url": server.url} for name in "ab"]))
        small = ["--pool", "pool.yaml", "--base-url", server.url, "--encoder", encoder, "--limit", 2, "--no-cache"]
        summary = cli("sdag", "eval", "q.jsonl", "--config", recipe, *small, "--json").json
    assert len(summary["methods"]) == len(config["methods"])
    assert all(
        sum(each["outcomes"].values()) == 2 * 3 and not each["outcomes"]["failed"]
        for each in summary["methods"].values()
    )
    assert {request["temperature"] for request in server.requests} == {0.7}
