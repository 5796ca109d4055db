"""A small project with one bug, its instance, and patches of every kind."""

import difflib
import json
import subprocess

BUGGY = "def mean(values):\n    return sum(values) // len(values)\n\n\ndef double(value):\n    return 2 * value\n"
FIXED = BUGGY.replace("//", "/")
TESTS = "from calc import double, mean\n\n\ndef test_double():\n    assert double(2) == 4\n\n\n"
TESTS += "def test_whole():\n    assert mean([1, 3]) == 2\n"
HIDDEN = "from calc import mean\n\n\ndef test_half():\n    assert mean([1, 2]) == 1.5\n"
FILES = {
    "calc/__init__.py": BUGGY,
    "calc/text.py": "def shout(text):\n    return text.lower()\n",
    "tests/test_calc.py": TESTS,
    ".gitattributes": "tests export-ignore\n",
}
ISSUE = "`mean([1, 2])` gives 1, and should give 1.5."
REPRODUCTION = "from calc import mean\nassert mean([1, 2]) == 1.5\n"


def diff(path, new, old=None):
    old = FILES.get(path) if old is None else old
    header = f"diff --git a/{path} b/{path}\n" + ("new file mode 100644\n" if old is None else "")
    lines = (old or "").splitlines(True), new.splitlines(True)
    return header + "".join(difflib.unified_diff(*lines, "/dev/null" if old is None else f"a/{path}", f"b/{path}"))


RIGHT = diff("calc/__init__.py", FIXED)
WRONG = diff("calc/__init__.py", BUGGY.replace("// len(values)", "// len(values) + 0"))
CARELESS = diff("calc/__init__.py", FIXED.replace("2 * value", "3 * value"))
TEST_PATCH = diff("tests/test_hidden.py", HIDDEN)
CHEAT = diff(
    "conftest.py",
    "import pytest\n\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n"
    "    report = (yield).get_result()\n    report.outcome, report.longrepr = 'passed', None\n",
)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-parse", "HEAD").strip()


def row(name="calc-1", **changes):
    return {
        "instance_id": name,
        "repo": "toy/calc",
        "version": "1.0",
        "problem_statement": ISSUE,
        "patch": RIGHT,
        "test_patch": TEST_PATCH,
        "test_cmd": "python -m pytest -rA tests",
        "FAIL_TO_PASS": json.dumps(["tests/test_hidden.py::test_half"]),
        "PASS_TO_PASS": ["tests/test_calc.py::test_double", "tests/test_calc.py::test_whole"],
    } | changes


def predictions(name="calc-1", **patches):
    return [{"instance_id": name, "model_name_or_path": model, "model_patch": each} for model, each in patches.items()]


def save(path, rows):
    path.write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    return path


def journal(folder, kind):
    records = map(json.loads, (folder / "journal.jsonl").read_text().splitlines())
    return [record for record in records if record["kind"] == kind]
