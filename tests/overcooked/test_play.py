import base64
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import jumar
from benchmarks.kitchen_agreement import in_overcooked_ai
from jumar.engine.overcooked.layout import GRIDS, Layout
from jumar.engine.overcooked.situations import UNDECIDED, situations
from jumar.experiments.overcooked.tables import solved_kitchen
from jumar.experiments.overcooked.teams import episode_keys
from jumar.store.runs import StoredRun

CRAMPED = Layout(GRIDS["cramped_room"])
SMALL = {"rounds": 3, "gate_episodes": 8, "test_episodes": 16}


def unguided(draws, error):
    orders = np.full((len(draws), len(situations(CRAMPED))), UNDECIDED, np.uint8)
    return solved_kitchen(CRAMPED, 200).play(orders, episode_keys(0, draws), error)


def test_macros_are_legal_moves_that_both_cooks_make_at_once():
    trace = unguided(range(8), 0.5)
    assert np.array_equal(in_overcooked_ai(CRAMPED, trace.actions)[..., -1], 20 * trace.served)
    assert trace.served.sum() > 8 and ((trace.actions // 6 < 4) & (trace.actions % 6 < 4)).mean() > 0.05


def test_simulated_cooks_err_at_the_stated_rate():
    trace, playbook = unguided(range(200), 0.3), solved_kitchen(CRAMPED, 200).arrays["playbook"]
    has_choice = np.array([len(each.menu) > 1 for each in situations(CRAMPED)] + [False])[trace.situations]
    assert (trace.macros != playbook[trace.situations])[has_choice].mean() == pytest.approx(0.3, abs=0.02)


def test_an_episode_does_not_depend_on_its_company():
    assert np.array_equal(unguided([7], 0.3).actions[0], unguided(range(300), 0.3).actions[7])


def test_risk_orders_episodes_as_their_scores_do():
    trace = unguided(range(200), 0.6)
    risks, soups = solved_kitchen(CRAMPED, 200).verifier.risk(trace), trace.served.sum(axis=1)
    assert 0 <= risks.min() < risks.max() <= 1 and np.corrcoef(risks, soups)[0, 1] < -0.9


def test_cooks_who_never_err_reach_the_optimum_in_every_arm():
    result = jumar.play_overcooked(error=0, seeds=1, arms=["optimal", "no-memory", "free-form", "grounded"], **SMALL)
    assert {(arm.mean, arm.first_delivery.mean, arm.of_best_pace) for arm in result.arms.values()} == {(120, 34, 1)}
    assert (result.limits.macros, result.limits.macros_proved, result.out) == (120, True, None)


def test_the_arms_their_analyses_and_the_report(cli, tmp_path):
    sizes = "--seeds", 5, "--rounds", 8, "--test-episodes", 32
    summary = cli("play", "overcooked", *sizes, "--out", "run", "--json").json
    arms = summary["arms"]
    assert list(arms) == ["optimal", "greedy", "no-memory", "free-form", "self-gated", "grounded"]
    assert 108 <= arms["grounded"]["mean"] > arms["no-memory"]["high"] > arms["greedy"]["high"] > 60
    harmful = [
        arms[name]["acceptance"]["harmful_accepted"] / arms[name]["acceptance"]["harmful"]
        for name in ("grounded", "self-gated", "free-form")
    ]
    assert harmful[0] < 0.1 < harmful[1] < harmful[2] == 1
    assert summary["fit"]["held_out"]["runs"] == 2
    assert cli("fit", "run", "--json").json == summary["fit"]

    frames = StoredRun(tmp_path / "run").table("replays")
    assert (frames["to_delivery"][0], frames["score"][200], len(frames["tick"])) == (34, 120, 6 * 201)
    page = (tmp_path / "run/report.html").read_text()
    pictures = [base64.b64decode(each) for each in re.findall(r'class="picture"><img src="[^,]*,([^"]*)', page)]
    texts = " ".join(ElementTree.fromstring(pictures[0]).itertext())
    assert len(pictures) == 6 and b"<animate" in pictures[0]
    assert "Workboard. Score: 120" in texts and "plans to fetch a dish" in texts
    (tmp_path / "run/report.html").unlink()
    assert cli("report", "run").status == 0 and (tmp_path / "run/report.html").read_text() == page


def test_more_probes_let_fewer_harmful_proposals_through():
    noisy = ["one-sample", "fixed-5", "adaptive"]
    one, five, adaptive = jumar.play_overcooked(arms=noisy, seeds=12, rounds=3, test_episodes=64).arms.values()
    rates = [arm.acceptance.harmful_accepted / arm.acceptance.harmful for arm in (one, five, adaptive)]
    assert rates[0] > rates[1] > rates[2]
    assert one.gate_episodes <= 2 * 21 < five.gate_episodes <= 10 * 21


def test_the_audit_changes_no_result():
    audited, plain = (jumar.play_overcooked(arms=["grounded"], seeds=2, audit=audit, **SMALL) for audit in (2, 0))
    assert audited.arms["grounded"].model_copy(update={"acceptance": None}) == plain.arms["grounded"]
    assert plain.fit is None is not audited.fit


def test_a_killed_run_with_its_own_grid_resumes_on_actors_to_the_same_result(cli, tmp_path, ray_cluster):
    (tmp_path / "grid.txt").write_text("\n".join(GRIDS["cramped_room"]))
    whole = jumar.play_overcooked(layout=Path("grid.txt"), seeds=2, out="run", **SMALL).model_dump(mode="json")
    journal = tmp_path / "run/journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:3]) + lines[3][:40])
    assert cli("resume", "run", "--address", "local", "--json").json == whole
    assert len([json.loads(line) for line in journal.read_text().splitlines()]) == 12


def test_a_horizon_too_short_for_a_soup_is_refused(cli):
    outcome = cli("play", "overcooked", "--horizon", 33)
    assert outcome.status == 2 and "takes 34 ticks" in outcome.stderr
