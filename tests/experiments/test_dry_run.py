import pytest

import jumar
from jumar.adapters.scripted import ScriptedModel
from jumar.engine.model import Reply
from jumar.engine.task import position
from tests.experiments.reflecting.desk import is_reflection, text_of, tickets, write_tickets
from tests.experiments.test_play_contest import player

ARMS = ["grounded", "self-gated", "free-form", "no-memory"]


def restless(request):
    """Never done learning, so that every round is run. It counts tokens as an estimate does."""
    text = text_of(request)
    if is_reflection(request):
        said = "\n".join(f"ADD: A note of the usual length, number {n} of round {request.sample}." for n in range(6))
    else:
        said = request.choices[int(position(0, text) * len(request.choices))]
    return Reply(said, prompt_tokens=len(text) // 4 + 4 * len(request.messages), reply_tokens=len(said) // 4)


@pytest.mark.parametrize(
    "settings",
    [{}, {"arms": ARMS, "rounds": 2, "workers": 2}, {"audit": 0, "gate": {"rule": "fixed", "stationary": False}}],
)
def test_a_reflection_costs_about_its_estimate_and_never_more_than_the_bound(tmp_path, settings):
    settings = {"model": ScriptedModel(restless), "actors": False, "rounds": 4, "out": tmp_path / "run"} | settings
    estimate = jumar.reflect(tickets(), dry_run=True, **settings)
    assert settings["model"].calls == 0 and not (tmp_path / "run").exists()
    result = jumar.reflect(tickets(), **settings)
    assert all(result.usage[role].calls <= cost.most_calls for role, cost in estimate.roles.items())
    assert 0.5 < estimate.calls / result.calls < 2


def test_where_nothing_is_left_to_chance_an_estimate_is_close(tmp_path):
    settings = {"model": ScriptedModel(restless), "actors": False, "rounds": 0, "audit": 0, "out": tmp_path}
    estimate, result = jumar.reflect(tickets(), dry_run=True, **settings), jumar.reflect(tickets(), **settings)
    assert (estimate.calls, estimate.tokens) == (result.calls, pytest.approx(result.tokens, rel=0.35))


def test_a_contest_costs_about_its_estimate_and_never_more_than_the_bound(tmp_path):
    def unsure(request):
        is_guess = "What is your cap" in text_of(request) and position(request.sample, text_of(request)) < 0.3
        return (
            "keep"
            if "keep or refuse" in text_of(request)
            else str(request.sample % 11)
            if is_guess
            else player(request)
        )

    settings = {"model": ScriptedModel(unsure), "actors": False, "seeds": 2, "out": tmp_path}
    estimate, result = jumar.play_contest(dry_run=True, **settings), jumar.play_contest(**settings)
    assert all(result.usage[role].calls <= cost.most_calls for role, cost in estimate.roles.items())
    assert 0.5 < estimate.calls / result.calls < 2


def test_a_dry_run_needs_no_model_leaves_nothing_and_keeps_to_the_limits(cli, tmp_path):
    write_tickets(tmp_path / "tickets.csv")
    assert "Tokens read" in cli("reflect", "tickets.csv", "--dry-run").stdout
    limits = ["--max-calls", 300, "--reflector-reply-tokens", 5, "--model", "m", "--base-url", "http://127.0.0.1:9/v1"]
    limited = cli("reflect", "tickets.csv", "--dry-run", "--json", *limits).json
    assert limited["calls"] == limited["most_calls"] == 300 and limited["roles"]["reflector"]["reply_tokens"] < 40
    assert "would call no model" in cli("play", "contest", "--dry-run").stdout
    assert cli("reflect", "missing.csv", "--dry-run").status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["tickets.csv"]
