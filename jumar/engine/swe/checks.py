"""What the solver's gate may run: a check of syntax, reproduction scripts, and the project's existing tests."""

import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from jumar.engine.swe.environments import BrokenEnvironment
from jumar.engine.swe.patches import is_test_module, is_test_path, sections, touched
from jumar.engine.swe.workspace import Workspace

WHOLE = "exit status"
KEPT_CHARACTERS = 1500
MOST_TERMS = 80
NOT_THE_PROJECT = {"doc", "docs", "examples", "benchmarks", "scripts", "tools"}
COMPILE = "import os, sys; [compile(open(p, 'rb').read(), p, 'exec') for p in sys.argv[1:] if os.path.isfile(p)]"
CODE_WORD = re.compile(r"\b(?:[A-Za-z]\w*_\w+|[A-Za-z][a-z0-9]+[A-Z]\w*)\b|(?<=`)\w{4,}(?=[`(])|\b\w{4,}(?=\()")
DEFINED = re.compile(r"\b(?:def|class) +(?!__)(\w+)")

Parse = Callable[[str, str], dict[str, bool]]
"""From a parser's name and a log, whether each test passed."""


@dataclass(frozen=True)
class Check:
    name: str
    command: str
    source: str = ""
    """Given on the command's input."""
    parser: str = ""


@dataclass(frozen=True)
class Observed:
    tests: dict[str, bool]
    """Where no test can be told apart, the command's exit status is the one test."""
    output: str
    is_cut_off: bool = False

    @property
    def passed(self) -> bool:
        return all(self.tests.values())


def reproduction(name: str, source: str) -> Check:
    path = shlex.quote(f"/tmp/repro/{name}")
    return Check(
        name, f"mkdir -p /tmp/repro && cat > {path} && {'bash' if name.endswith('.sh') else 'python'} {path}", source
    )


def syntax(patch: str) -> Check:
    files = [path for path in touched(patch) if path.endswith(".py")]
    return Check("syntax", f"xargs -0r python -c {shlex.quote(COMPILE)}", "\0".join(files))


def observe(workspace: Workspace, patch: str, check: Check, parse: Parse, seconds: float, draw: int) -> Observed:
    """`draw` tells repeats apart."""
    if patch and (applied := workspace.apply(patch)).status:
        return Observed({WHOLE: False}, applied.text[-KEPT_CHARACTERS:])
    done = workspace.project(check.command, check.source, seconds)
    tests = parse(check.parser, done.text) if check.parser else {}
    if not tests or all(tests.values()):  # a log that shows no failure must agree with the exit status
        tests[WHOLE] = not done.status
    return Observed(tests, done.text[-KEPT_CHARACTERS:], bool(done.exceeded))


def require_working(workspace: Workspace) -> str:
    """Before any token is spent, see that the project imports. Returns the name of its main package, if it has one."""
    files = _files(workspace)
    roots = (re.fullmatch(r"((?:src/|lib/)?(\w+)/)__init__\.py", file) for file in files if not is_test_path(file))
    sizes = {root[2]: sum(file.startswith(root[1]) for file in files) for root in roots if root}
    package = max(sorted(sizes.keys() - NOT_THE_PROJECT), key=sizes.__getitem__, default="")
    if package and (done := workspace.project(f"python -c 'import {package}'")).status:
        cause = done.text.strip().rpartition("\n")[2]
        raise BrokenEnvironment(f"`import {package}` fails before any change: {cause[:300]}")
    return package


def pick_tests(workspace: Workspace, statement: str, patch: str, count: int) -> list[str]:
    """The test files that most use what the patch changes and the issue names, or that are named after those files."""
    modules = [file for file in _files(workspace) if is_test_module(file)]
    changed = [PurePosixPath(path) for path in touched(patch)]
    weights = dict.fromkeys(CODE_WORD.findall(statement)[:MOST_TERMS], 1.0)
    weights |= dict.fromkeys(
        [name for part in sections(patch) for name in DEFINED.findall(part.text)][:MOST_TERMS], 2.0
    )
    users = defaultdict[str, Counter[str]](Counter)
    if weights:
        found = workspace.bash("git grep -zowFI -f - -- '*test*.py'", "\n".join(weights))
        for file, _, term in (line.partition("\0") for line in found.text.splitlines()):
            users[term][file] += is_test_module(file)
    scores: dict[str, float] = dict.fromkeys(modules, 0.0)
    for term, uses in users.items():
        rarity = math.log((len(modules) + 1) / max(len(+uses), 1))
        for file, times in (+uses).items():
            scores[file] = scores.get(file, 0) + weights.get(term, 0) * rarity * (1 + math.log(times))
    best = max(scores.values(), default=0) or 1
    ranked = {file: score / best + _kinship(PurePosixPath(file), changed) for file, score in scores.items()}
    return sorted((file for file in ranked if ranked[file] > 0), key=lambda file: (-ranked[file], file))[:count]


def _kinship(test: PurePosixPath, changed: list[PurePosixPath]) -> float:
    """Up to 1: half for a file's name, half for its folder's."""
    words = set(re.split(r"[/_.]", str(test)))
    return max(
        (0.5 * (set(path.stem.split("_")) <= words) + 0.5 * (path.parent.name in words) for path in changed), default=0
    )


def _files(workspace: Workspace) -> list[str]:
    if (listed := workspace.bash("git ls-files -z")).status:
        raise BrokenEnvironment(f"/testbed is not a git repository: {listed.text.strip()[-200:]}")
    return listed.text.split("\0")[:-1]
