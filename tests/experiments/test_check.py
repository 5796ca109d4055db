from pathlib import Path

import numpy as np
import pytest

import jumar
from jumar.engine.moments import Moments
from jumar.engine.verdicts import Claim, sampled_mean
from jumar.experiments.checks.registry import CHECKS

EXAMPLE = Path(__file__).parents[2] / "examples" / "process.py"
GAME = "--set workers=4 --set actions=4 --set degree=2"
FALSE_CLAIMS = {
    "lemma-1": f"{GAME} --set kappa=0.1 --claim kappa=0.09",
    "theorem-1": f"{GAME} --set kappa=0.1 --claim kappa=0.09",
    "corollary-1": f"{GAME} --set kappa=0.1 --claim kappa=0.02",
    "theorem-2": "--set nu=0.1 --claim nu=0.09",
    "proposition-1": "--set gamma=0.3 --set nu=0.1 --claim nu=0.11",
    "theorem-3": "--set gamma=0.3 --set nu=0.1 --claim nu=0.11",
    "corollary-2": "--set gamma=0.3 --set nu=0.1 --claim gamma=0.4",
    "leader-bound": "--set gamma_o=0.3 --set nu_o=0.1 --claim nu_o=0.05",
    "theorem-4": "--set gate=random --claim gate=grounded",
    "proposition-2": "--set c1=0.4 --claim c1=0.5",
    "theorem-5": "--set c1=0.2 --claim c1=0.9",
    "proposition-3": "--set c1=0.9 --claim c1=0.1",
    "proposition-5": "--set c2=0.2 --claim c2=0.5",
    "remark-2": "--set beta=0.5 --claim beta=0.6",
}


@pytest.mark.timeout(900)
def test_the_whole_theory_holds_and_leaves_a_report(cli):
    outcome = cli("check", "--json", "--out", "run")
    assert {check["name"]: check["verdict"] for check in outcome.json["checks"]} == dict.fromkeys(CHECKS, "holds")
    assert outcome.status == 0
    assert Path("run/report.html").read_text().count("<img") >= len(CHECKS)


@pytest.mark.parametrize("name", FALSE_CLAIMS)
def test_every_check_can_fail(name):
    flags = FALSE_CLAIMS[name].split()
    given = {"--set": {}, "--claim": {}}
    for flag, pair in zip(flags[::2], flags[1::2], strict=True):
        given[flag].update([pair.split("=")])
    (check,) = jumar.check([name], params=given["--set"], claim=given["--claim"], runs=50_000).checks
    assert check.verdict == "refuted"
    assert "claimed" in check.reason


def test_a_refuted_claim_exits_with_status_one(cli):
    outcome = cli("check", "theorem-5", "--set", "c1=0.2", "--claim", "c1=0.9", "--runs", "1e4")
    assert outcome.status == 1
    assert "theorem-5: refuted" in outcome.stdout


def test_the_wrong_regime_is_refuted_either_way():
    for simulated, claimed in ((0.5, 0), (0, 0.5)):
        checks = jumar.check(["remark-2"], params={"beta": simulated}, claim={"beta": claimed}, runs=50_000).checks
        assert checks[0].verdict == "refuted"


def test_a_false_claim_about_a_mean_too_rare_to_sample_is_not_passed():
    """The true mean is 3e-27 and the claim 1e-28, but no sampled run comes near either."""
    case = {"c1": 0.5, "c2": 0.9, "beta": 0, "r0": 1, "decrease": "fixed"}
    assert jumar.check(["theorem-5"], params=case, claim={"c1": 0.5001}, horizon=100).checks[0].verdict == "refuted"

    def same(risk, r0=1.0, c1=0.5, c2=0.9, beta=0.0):
        return c1, risk * (1 - c2)

    own = jumar.check(["theorem-5"], process=same, claim={"c1": 0.5001}, horizon=100, runs=50_000)
    assert (own.checks[0].verdict, own.exit_status) == ("undecided", 0)


def test_a_users_process_gets_the_same_checks():
    ratchet = jumar.check(["proposition-2", "theorem-5"], process=f"{EXAMPLE}:ratchet")
    assert [check.verdict for check in ratchet.checks] == ["holds", "holds"]
    (slipping,) = jumar.check(["proposition-2"], process=f"{EXAMPLE}:step", runs=10_000).checks
    assert slipping.verdict == "refuted"
    assert "largest rise" in slipping.reason


def test_true_claims_on_skewed_runs_are_seldom_refuted():
    hits = np.random.default_rng(0).binomial(2000, 0.003, 20_000) / 2000
    evidence = sampled_mean(Moments(2000, hits, 2000 * hits * (1 - hits), 0, 1), error_rate=0.05)
    assert np.mean(Claim("", hits, evidence, "=", 0.003).verdicts(0.02) == "refuted") <= 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("theorem-9", "Unknown check 'theorem-9'"),
        ("theorem-5 --set c1=1.25", "theorem-5 assumes c1 <= 1"),
        ("theorem-5 --set c1=0.5,1.25", "theorem-5 assumes c1 <= 1"),
        ("theorem-5 --claim c1=1.25", "theorem-5 assumes c1 <= 1"),
        ("theorem-5 --claim c1=nan", "finite number"),
        ("theorem-5 --set gamma=0.5", "Unknown parameter 'gamma'"),
        ("proposition-3 --set c2=0.6", "assumes c2 <= 1/2"),
        ("theorem-3 --set gamma=0.1 --set nu=0.2 --set spread=0", "assumes 0 < nu <= gamma"),
        ("theorem-4 --set e0=0.6", "assumes e0 <= 1/2"),
        (f"theorem-2 --process {EXAMPLE}:step", "needs the constants gamma, nu"),
        (f"lemma-1 --process {EXAMPLE}:step", "takes no --process"),
    ],
)
def test_parameters_outside_a_theorem_are_refused(cli, arguments, message):
    outcome = cli("check", *arguments.split())
    assert (outcome.status, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
    assert message in outcome.stderr
