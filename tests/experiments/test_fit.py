from pathlib import Path

import numpy as np
import pyarrow.csv
import pytest

import jumar
from benchmarks.fitting import PAPER, covers, simulated_log
from jumar.engine.fitting.acceptance import fit_acceptance
from jumar.kernels.freeform import Freeform
from jumar.kernels.gated import Gated


def from_curves(curves, **columns):
    run, age = np.indices(np.shape(curves))
    return {"run": run.ravel(), "round": age.ravel(), "risk": np.ravel(curves)} | {
        k: np.ravel(v) for k, v in columns.items()
    }


def curves_of(process, seed=0, runs=5, rounds=82):
    return simulated_log(process, seed, runs, rounds)["risk"].reshape(-1, runs).T


def test_intervals_cover_the_truth_and_are_tight_at_the_papers_size():
    fits = [jumar.fit(simulated_log(PAPER, seed)) for seed in range(200)]
    assert np.mean([fit.regime == "polynomial" for fit in fits]) >= 0.98
    for name in ("beta", "c1", "c2"):
        assert np.mean([covers(fit, name, getattr(PAPER, name)) for fit in fits]) >= 0.9
    assert np.mean([(fit.beta.high - fit.beta.low) / 2 for fit in fits if fit.beta]) <= 0.12
    assert np.median([fit.held_out.r for fit in fits]) > 0.95


def test_a_floor_is_found_and_covered():
    fits = [jumar.fit(simulated_log(Freeform(gamma=0.2, nu=0.05), seed), target=0.1) for seed in range(200)]
    assert all(fit.regime == "floor" and fit.forecast.rounds is None for fit in fits)
    for name, truth in (("gamma", 0.2), ("nu", 0.05), ("floor", 0.25)):
        assert np.mean([covers(fit, name, truth) for fit in fits]) >= 0.9


def test_the_likelihood_has_the_closed_form_peak_of_two_levels():
    fit = fit_acceptance(np.repeat([1.0, 0.25], 1000), np.r_[np.arange(1000) < 800, np.arange(1000) < 200])
    assert (fit.c1.estimate, fit.beta.estimate) == pytest.approx((0.8, 1.0), abs=1e-3)


@pytest.mark.parametrize(
    ("curves", "regime"),
    [
        (curves_of(Gated(c1=0.3, c2=0.3, beta=0)), "geometric"),
        (curves_of(Gated(c1=0.3, c2=0.3, beta=0), runs=20).round(4), "geometric"),
        ([0.9 ** np.arange(80)] * 2, "geometric"),
        (curves_of(Gated(c1=1, c2=0.3, beta=1), runs=40, rounds=300), "polynomial"),
        (curves_of(Gated(decrease="random"), runs=40, rounds=300).round(6), "polynomial"),
        ([0.25 + 0.4 * 0.9 ** np.arange(40)] * 3, "floor"),
        (np.maximum(curves_of(Gated(c1=0.5, c2=0.2, beta=0)), 0.15), "floor"),
        (0.2 + curves_of(Gated(c1=0.8, c2=0.2, beta=0.5)), "floor"),
        (curves_of(PAPER, runs=1, rounds=20), "undecided"),
        ([[0.5]], "undecided"),
        ([[0.5] * 99] * 3, "undecided"),
        ([[0.0] * 99] * 3, "undecided"),
    ],
)
def test_regimes(curves, regime):
    assert jumar.fit(from_curves(curves), target=0.01).regime == regime


def test_measurement_noise_is_not_taken_for_a_floor_when_acceptances_are_logged():
    truth = curves_of(Gated(c1=0.5, c2=0.2, beta=0.5), runs=30)
    noisy = np.clip(truth + np.random.default_rng(0).normal(0, 0.004, truth.shape), 0, 1)
    fell = np.diff(truth, prepend=truth[:, :1]) < 0
    clean = jumar.fit(from_curves(truth))
    for accepted in (fell, np.roll(fell, -1, axis=1)):
        fit = jumar.fit(from_curves(noisy, accepted=accepted))
        assert fit.regime == "polynomial"
        assert (fit.beta.estimate, fit.c2.estimate) == pytest.approx((clean.beta.estimate, 0.2), abs=0.02)
    assert jumar.fit(from_curves(noisy)).regime in ("undecided", "polynomial")


def test_the_forecast_matches_what_the_runs_went_on_to_do():
    curves = curves_of(PAPER, runs=300, rounds=1500)
    forecast = jumar.fit(from_curves(curves[:, :83]), target=3e-4).forecast
    waited = np.mean((curves[:, 82:] > 3e-4).sum(axis=1))
    assert forecast.rounds.estimate == pytest.approx(waited, rel=0.12)
    assert forecast.rounds.low < forecast.rounds.estimate < forecast.rounds.high


def test_an_oracle_calibrates_the_verifier():
    curves = curves_of(PAPER)
    calibration = jumar.fit(from_curves(curves, oracle=1.5 * curves)).calibration
    assert (calibration.r, calibration.least_l, calibration.harmful_accepted.estimate) == pytest.approx((1, 1.5, 0))


def test_mapped_columns_in_any_row_order_give_the_same_fit_and_a_report(cli):
    log = simulated_log(PAPER, 0)
    shuffled = np.random.default_rng(0).permutation(len(log["risk"]))
    names = {"run": "seed", "round": "step", "risk": "loss"}
    pyarrow.csv.write_csv(pyarrow.table({names[name]: column[shuffled] for name, column in log.items()}), "log.csv")
    mapping = [word for name, own in names.items() for word in (f"--{name}-column", own)]
    outcome = cli("fit", "log.csv", *mapping, "--target", "0.001", "--json", "--out", "run")
    assert outcome.json == jumar.fit(log, target=0.001).model_dump(mode="json")
    assert Path("run/report.html").read_text().count("<img") == 3
    assert "Regime: polynomial" in cli("fit", "run").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run,round\na,0", "no column 'risk'"),
        ("run,round,risk\na,0,65", "line 2: 'risk' must be between 0 and 1"),
        ("run,round,risk\na,0,high", "line 2: 'risk' must be a number"),
        ("run,round,risk\na,0.5,0.1", "must be a whole number"),
        ("run,round,risk\na,0,0.5\na,0,0.4", "line 3: round 0 of run 'a' is there twice"),
        ("run,round,risk\na,0,0.5\na,10,0.4", "skips many rounds"),
        ("run,round,risk\n,0,0.5", "'run' is empty"),
        ("run,round,risk,accepted\na,0,0.5,2", "must be true or false"),
    ],
)
def test_a_bad_log_gets_one_message(cli, text, message):
    Path("log.csv").write_text(text)
    outcome = cli("fit", "log.csv")
    assert (outcome.status, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
    assert message in outcome.stderr
