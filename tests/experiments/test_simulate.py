import json
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow.parquet
import pytest

import jumar
from jumar.kernels import compiling

EXAMPLE = Path(__file__).parents[2] / "examples" / "process.py"
SMALL = ("--runs", "3e3", "--horizon", 32)


def test_a_sweep_compiles_once_and_each_point_equals_its_own_run(cli):
    alone = cli("simulate", "gated", "--set", "c1=0.2", "--set", "beta=1", *SMALL, "--json").json["results"][0]
    compiled = len(compiling._programs)
    swept = cli("simulate", "gated", "--set", "c1=0.9,0.2", "--set", "beta=0,1", *SMALL, "--json", "--out", "run").json
    assert len(compiling._programs) == compiled
    assert [(r["params"]["c1"], r["params"]["beta"]) for r in swept["results"]] == [
        (0.9, 0),
        (0.9, 1),
        (0.2, 0),
        (0.2, 1),
    ]
    assert swept["results"][3] == alone
    assert json.loads(Path("run/summary.json").read_text()) == swept
    assert pyarrow.parquet.read_table("run/curves.parquet")["mean"].to_pylist()[-16:] == alone["mean"]


def test_seeds_differ():
    first, second = (jumar.simulate("gated", runs=3000, horizon=32, seed=seed).mean for seed in (0, 1))
    assert first[-1] != second[-1]


def test_a_users_event_jumps_to_the_built_in_result():
    def step(risk, c1=0.5, c2=0.38, beta=0.52):
        return c1 * risk**beta, risk * (1 - c2)

    own, built_in = (jumar.simulate(process, runs=20_000, horizon=10**6) for process in (step, "gated"))
    assert own.results[0].method == built_in.results[0].method == "jump"
    assert np.all(np.abs(own.mean - built_in.mean) < 5 * built_in.stderr)


@pytest.mark.parametrize("step", [lambda risk, t: (1 / t, risk / 2), lambda risk, random: (random.uniform(), risk / 2)])
def test_a_chance_that_varies_by_itself_is_never_jumped(step):
    with pytest.raises(jumar.InputError, match="cannot jump"):
        jumar.simulate(step, method="jump")


def test_a_users_function_is_for_one_run_and_sees_the_round():
    def step(risk, random, t, r0=1.0):
        draws = jnp.array([random.uniform(), random.uniform()])
        return jax.lax.cond(t == 3, lambda: draws.max(), lambda: risk)

    assert jumar.simulate(step, runs=50_000, horizon=4).mean == pytest.approx([1, 1, 2 / 3, 2 / 3], abs=0.005)


def test_a_changed_global_is_not_served_from_the_cache():
    kept = [0.5]

    def step(risk, r0=1.0):
        return risk * kept[0]

    first = jumar.simulate(step, runs=1, horizon=2).mean[-1]
    kept[0] = 0.1
    assert (first, jumar.simulate(step, runs=1, horizon=2).mean[-1]) == pytest.approx((0.25, 0.01))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return jnp.where(t == 11, 1.5, 0.5)", "left [0,1]: a run's risk was 1.5 by round 32"),
        ("return jnp.log(risk - 2)", "left [0,1]: a run's risk was nan"),
        ("return risk - 2, risk", "left [0,1]"),
        ("return 0.1 if risk > 0.5 else risk", "Use jnp.where"),
        ("return missing", "my.py, line 3: NameError"),
        ("return (", "SyntaxError"),
        ("pass", "must return one number"),
        ("return jax.lax.fori_loop(0, 3, lambda i, r: r * random.uniform(), risk)", "outside jax.lax loops"),
    ],
)
def test_a_broken_process_is_named_and_leaves_the_folder_free(cli, body, message):
    Path("my.py").write_text(f"import jax, jax.numpy as jnp\ndef step(risk, random, t):\n    {body}\n")
    outcome = cli("simulate", "my.py:step", "--runs", 10, "--horizon", 32, "--points", 2, "--out", "run")
    assert (outcome.status, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
    assert message in outcome.stderr
    assert not Path("run/run.json").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gatd", "Did you mean 'gated'?"),
        ("gated --set c3=1", "Unknown parameter 'c3'"),
        ("gated --set c2=1.5", "c2: Input should be less than or equal to 1"),
        ("gated --set beta=nan", "beta: Input should be a finite number"),
        ("gated --set beta", "takes KEY=VALUE"),
        ("gated --runs 0", "runs: Input should be greater than or equal to 1"),
        ("gated --runs 1.5", "runs:"),
        ("gated --runs 1e400", "runs:"),
        ("gated --method hop", "method:"),
        ("gated --runs 4e9 --horizon 4e9 --method step", "core-days"),
        ("freeform --method jump", "cannot jump"),
        ("games --set degree=4", "degree must be less than workers"),
        ("nowhere.py:step", "Cannot read"),
        ("", "'process' is required"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    outcome = cli("simulate", *arguments.split())
    assert (outcome.status, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
    assert message in outcome.stderr


def test_python_callers_keep_their_settings_and_need_no_ray(tmp_path):
    script = """
import os, sys
sys.modules["ray"] = None
import jumar
assert not {"jax", "torch", "numpy"} & set(sys.modules)
import jax
before = dict(jax.config.values), dict(os.environ)
jumar.simulate("gated", runs=10**5, horizon=64)
assert before == (dict(jax.config.values), dict(os.environ))
assert os.listdir() == ["cache"] and os.listdir("cache/jax")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env={"JUMAR_CACHE": "cache"}, check=True)
