from pathlib import Path

import pytest
import yaml

from jumar.experiments.processes import sweep
from jumar.kernels.noisy import Noisy

ROOT = Path(__file__).parents[2]
LAX_BETTING = ["--set", "rule=betting", "--set", "run_wide=true", "--set", "delta=0.5", "--set", "budget=1000"]


def verdict(outcome):
    return outcome.status, outcome.json["checks"][0]["verdict"]


def test_it_holds_for_the_delta_that_was_spent_and_not_for_a_smaller_one(cli):
    assert verdict(cli("check", "proposition-4", *LAX_BETTING, "--json")) == (0, "holds")
    assert verdict(cli("check", "proposition-4", *LAX_BETTING, "--claim", "delta=0.01", "--json")) == (1, "refuted")


def test_a_rule_with_no_margin_is_outside_the_proposition(cli):
    outcome = cli("check", "proposition-4", "--set", "rule=fixed")
    assert outcome.status == 2
    assert "assumes a rule with an error rate" in outcome.stderr


@pytest.mark.parametrize(("name", "arm", "risk"), [("fixed", "max_probes=3", 0.096), ("adaptive", "rule=climb", 0.009)])
def test_a_recipe_spends_every_arms_budget_and_gives_the_documented_risk(cli, name, arm, risk):
    """One arm is run, since each other would be compiled anew."""
    text = (ROOT / "recipes" / f"srma-noisy-{name}.yaml").read_text()
    recipe, (*command, path) = yaml.safe_load(text), text.splitlines()[0].removeprefix("# jumar ").split()
    assert all(Noisy(**each).horizon() <= recipe["horizon"] for each in sweep(recipe["set"]))
    (curve,) = cli(*command, ROOT / path, "--set", arm, "--runs", "4096", "--json").json["results"]
    assert curve["mean"][-1] == pytest.approx(risk, rel=0.1)
    assert 4970 <= curve["others"]["calls"]["mean"][-1] <= 5000
