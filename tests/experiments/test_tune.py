import json
from pathlib import Path

import pytest
import yaml

from jumar import AscentSettings
from jumar.engine.world import World
from jumar.store.runs import open_run
from tests.engine.test_world import live_ascent


def test_a_calibrated_search_beats_the_defaults_and_resumes_to_the_same_result(cli, ray_cluster):
    with open_run(Path("earlier"), "reflect", {}, {}) as run:
        for seed in range(10):
            live_ascent(World(gain=0.8, proposal_calls=3), AscentSettings(budget=800), seed, run, held_out=500)
    command = [
        "tune",
        "--budget",
        "1e3",
        "--calibrate",
        "earlier",
        "--set",
        "helpful=0.05",
        "--trials",
        "10",
        "--runs",
        "4096",
    ]
    tuned = cli(*command, "--out", "run", "--json").json
    assert (tuned["world"]["helpful"], tuned["world"]["proposal_calls"]) == (0.05, 3)
    assert tuned["world"]["gain"] == pytest.approx(0.8, abs=0.15)
    winner, defaults, betting, hoeffding = (arm["risk"] for arm in tuned["arms"])
    assert winner["high"] < min(defaults["low"], betting["low"], hoeffding["low"])
    assert len({trial["runs"] for trial in tuned["trials"]}) > 1, "ASHA stopped no trial"
    frontier = [point for point in tuned["frontier"] if point["arm"] == "tuned"]
    risks = [point["risk"]["estimate"] for point in frontier]
    assert risks == sorted(risks, reverse=True)
    assert all(point["calls"] <= point["gate"]["budget"] for point in frontier)
    config = yaml.safe_load(Path("run/gate.yaml").read_text())
    assert config == {"gate": tuned["best"]}
    assert AscentSettings(**config["gate"]).budget == 1000

    journal = Path("run/journal.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:12]))
    assert cli("resume", "run", "--json").json == tuned
    assert len(journal.read_text().splitlines()) == len(lines)
    assert json.loads(lines[11])["kind"] == "instalment"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "helpful=2"], "helpful"),
        (["--set", "helpfull=0.1"], "Did you mean 'helpful'"),
        (["--calibrate", "."], "not a Jumar run folder"),
        (["--budget", "100", "--set", "proposal_calls=80"], "too small"),
        (["--delta", "0"], "delta"),
    ],
)
def test_bad_input_is_refused_before_ray_starts(cli, flags, message):
    outcome = cli("tune", *flags)
    assert outcome.status == 2
    assert message in outcome.stderr
    assert not Path("jumar-runs").exists()
