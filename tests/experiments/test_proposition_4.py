def verdict(outcome):
    return outcome.status, outcome.json["checks"][0]["verdict"]


def test_it_holds_for_the_papers_gate(cli):
    outcome = cli("check", "proposition-4", "--set", "rule=hoeffding", "--set", "run_wide=true", "--json")
    assert verdict(outcome) == (0, "holds")


def test_a_smaller_delta_than_was_spent_is_refuted(cli):
    simulated = ["--set", "rule=betting", "--set", "run_wide=true", "--set", "delta=0.5", "--set", "budget=1000"]
    assert verdict(cli("check", "proposition-4", *simulated, "--claim", "delta=0.01", "--json")) == (1, "refuted")


def test_a_rule_with_no_margin_is_outside_the_proposition(cli):
    outcome = cli("check", "proposition-4", "--set", "rule=fixed")
    assert outcome.status == 2
    assert "assumes a rule with an error rate" in outcome.stderr
