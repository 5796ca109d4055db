"""`jumar compare`: how many rows it needs, its power and error rate beside SciPy's tests, and its speed."""

import tempfile
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import jumar
from benchmarks.gate_decisions import NO_BETTER, binary
from benchmarks.gate_speed import timed
from jumar.engine.rules import Betting
from jumar.engine.scores import betting_interval

FILES = 2000


def least_gain(gains: Any) -> float:
    return betting_interval(gains, np.ones(len(gains)), Betting(len(gains))).low


def fewest_rows() -> None:
    print("Rows for `better` if every row is a win:", next(rows for rows in count(1) if least_gain([1] * rows) > 0))
    for margin in (0.05, 0.01):
        print(f"Identical rows for a margin of {margin}:", next(n for n in count(1) if least_gain([0] * n) > -margin))


def power() -> None:
    print(f"\nShare of {FILES} pairs of files called better   rows  compare  paired t-test")
    random = np.random.default_rng(0)
    cases = [("0.5 to 0.4, correlation 0.7", binary(0.5, 0.4, 0.7), rows) for rows in (100, 200, 400)]
    for name, draw, rows in [*cases, *((law, NO_BETTER[law], 100) for law in ("0/1", "rare large losses"))]:
        files = draw(random, (FILES, rows))
        ours = np.mean([least_gain(gains) > 0 for gains in files])
        theirs = np.mean(stats.ttest_1samp(files, 0, axis=1, alternative="greater").pvalue < 0.05)
        print(f"{name:42} {rows:5} {ours:8.1%} {theirs:14.1%}")


def with_pandas(old: Path, new: Path, *, resample: bool) -> Any:
    pairs = pd.read_csv(old).merge(pd.read_csv(new), on="id", validate="1:1")
    gains = (pairs.score_y - pairs.score_x).to_numpy()
    return (
        stats.bootstrap([gains], np.mean, method="percentile", batch=100) if resample else stats.ttest_1samp(gains, 0)
    )


def speed(folder: Path) -> None:
    print("\nrows   seconds: jumar.compare  pandas and t-test  pandas and bootstrap")
    random, files = np.random.default_rng(1), (folder / "old.csv", folder / "new.csv")
    for rows in (1000, 30_000, 1_000_000):
        for path in files:
            ids = [f"q{row}" for row in random.permutation(rows)]
            pd.DataFrame({"id": ids, "score": random.random(rows).round(4)}).to_csv(path, index=False)
        calls = [jumar.compare, partial(with_pandas, resample=False), partial(with_pandas, resample=True)]
        seconds = [timed(partial(call, *files), repeats=2)[0] for call in calls[: 3 if rows < 10**5 else 2]]
        print(f"{rows:9,}", *(f"{each:20.3f}" for each in seconds))


if __name__ == "__main__":
    fewest_rows()
    power()
    with tempfile.TemporaryDirectory() as scratch:
        speed(Path(scratch))
