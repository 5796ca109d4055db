"""Write a folder with a small git repository, instances on it, and two models' patches. Grading them needs no network.

python examples/swe/make_toy.py FOLDER [INSTANCES] [SECONDS_A_TEST]
"""

import difflib
import json
import subprocess
import sys
from pathlib import Path

BUGGY = "def mean(values):\n    return sum(values) // len(values)\n"
TEST = """import time
import unittest

from calc import mean


class Mean(unittest.TestCase):
    def test_mean(self):
        time.sleep({seconds})
        self.assertEqual(mean({values}), {expected})
"""


def diff(path: str, old: str, new: str) -> str:
    lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    return "".join(difflib.unified_diff(*lines, f"a/{path}" if old else "/dev/null", f"b/{path}"))


RIGHT = diff("calc.py", BUGGY, BUGGY.replace("//", "/"))
WRONG = diff("calc.py", BUGGY, BUGGY.replace("sum(values) // len(values)", "round(sum(values) / len(values))"))


def instance(number: int, seconds: float) -> dict[str, object]:
    hidden = TEST.format(seconds=seconds, values=[number, number + 1], expected=number + 0.5)
    return {
        "instance_id": f"calc-{number}",
        "repo_path": "calc",  # relative to the file of instances
        "pip": [],
        "problem_statement": f"`mean([{number}, {number + 1}])` should be {number + 0.5}.",
        "patch": RIGHT,
        "test_patch": diff("test_half.py", "", hidden),
        "test_cmd": "python -m unittest -v",
        "log_parser": "parse_log_django",  # it reads unittest's output
        "FAIL_TO_PASS": ["test_mean (test_half.Mean.test_mean)"],
        "PASS_TO_PASS": ["test_mean (test_whole.Mean.test_mean)"],
    }


def make(folder: Path, count: int, seconds: float) -> None:
    (repository := folder / "calc").mkdir(parents=True)
    (repository / "calc.py").write_text(BUGGY)
    (repository / "test_whole.py").write_text(TEST.format(seconds=0, values=[1, 3], expected=2))
    for words in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Add mean"]):
        subprocess.run(["git", "-c", "user.name=Toy", "-c", "user.email=", *words], cwd=repository, check=True)
    numbers = range(1, count + 1)
    predictions = [
        {"instance_id": f"calc-{number}", "model_name_or_path": model, "model_patch": patch}
        for number in numbers
        for model, patch in (("hasty", WRONG if number % 4 else RIGHT), ("careful", RIGHT))
    ]
    for name, rows in (("instances", [instance(number, seconds) for number in numbers]), ("predictions", predictions)):
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    folder, count, seconds = [*sys.argv[1:], *["toy", "4", "0"][len(sys.argv) - 1 :]]
    make(Path(folder), int(count), float(seconds))
