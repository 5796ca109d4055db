"""The shell scripts that apply a patch and run the hidden tests, with the markers that swebench's grader reads."""

import hashlib
import shlex

from jumar.engine.swe.environments import TESTBED
from jumar.engine.swe.patches import sections, touched
from jumar.engine.swe.projects import Runner

START, END = ">>>>> Start Test Output", ">>>>> End Test Output"
EXIT_CODE, RESET_FAILED = ">>>>> Test Exit Code", ">>>>> Reset Failed"
PREAMBLE = ("#!/bin/bash", "set -uxo pipefail")
NOT_TESTS = (".json", ".png", "csv", ".txt", ".md", ".jpg", ".jpeg", ".pkl", ".yml", ".yaml", ".toml")

ACTIVATE = "if [ -f /opt/miniconda3/bin/activate ]; then source /opt/miniconda3/bin/activate testbed; fi"

APPLY = """
cat > /tmp/patch.diff || exit
for way in 'git apply --verbose' 'git apply --verbose --3way' 'git apply --verbose --reject' \\
           'patch --batch --forward --fuzz=5 -p1 -i'; do
  [ -z "$tried" ] || { git checkout -q -- . ; git clean -qfd; }
  tried=yes
  $way /tmp/patch.diff </dev/null && { echo ">>>>> Applied Patch: $way"; exit; }
done
git apply --check --reverse /tmp/patch.diff && { echo '>>>>> Applied Patch: it was in place'; exit; }
echo '>>>>> Patch Apply Failed'
exit 1
"""
"""Takes the patch on its input, and tries the official runner's ways in their order."""

FORGET_HISTORY = """set -e
git add --all
tree=$(git write-tree)
echo $tree | git pack-objects --quiet --revs --stdout > /tmp/base.pack
find . -name .git -prune -exec rm -rf {} +
git init --quiet
git index-pack --stdin < /tmp/base.pack > /dev/null
rm /tmp/base.pack
git read-tree $tree
git update-index -q --refresh
git -c user.name=Jumar -c user.email=jumar@localhost commit --quiet --message Base
"""
"""Leaves a repository of one commit, with no other objects."""


def own_script(test_patch: str, command: str, revision: str = "HEAD", setup: tuple[str, ...] = ()) -> str:
    """Whatever a candidate did to the hidden tests' files is undone first, new files included."""
    lines = [f"cd {TESTBED}", *setup]
    if paths := shlex.join(touched(test_patch)):
        git, end = "git --literal-pathspecs", f"EOF_{hashlib.sha256(test_patch.encode()).hexdigest()[:12]}"
        revision = shlex.quote(revision)
        lines += [
            f"rm -rf -- {paths}",
            f"{git} ls-tree -rz --name-only {revision} -- {paths} | xargs -0r {git} checkout -q {revision} --",
            f"git apply -v - <<'{end}' || {{ echo '{RESET_FAILED}'; exit 1; }}",
            test_patch.removesuffix("\n"),
            end,
        ]
    return _recording_status([*lines, f": '{START}'", f"( {command}\n)", f": '{END}'"])


def classic_script(runner: Runner, test_patch: str, base_commit: str) -> str:
    files = [part.paths[-1] for part in sections(test_patch) if part.paths and not part.paths[-1].endswith(NOT_TESTS)]
    setup = (ACTIVATE, runner.setup, f"git config --global --add safe.directory {TESTBED}", runner.install)
    return own_script(test_patch, runner.running(files), base_commit, tuple(filter(None, setup)))


def given_script(script: str, test_patch: str) -> str:
    """A row's own script. A candidate's file where the test patch creates one would keep the hidden tests out."""
    created = [f"{TESTBED}/{section.paths[-1]}" for section in sections(test_patch) if section.creates]
    clearing = [f"rm -rf -- {shlex.join(created)}"] if created else []
    return _recording_status(clearing + [line for line in script.strip().split("\n") if line not in PREAMBLE])


def _recording_status(lines: list[str]) -> str:
    """The grader checks the log against the test command's own exit status."""
    if ends := [index for index, line in enumerate(lines) if END in line]:
        variable, end = "SWEBENCH_TEST_EXIT_CODE", ends[-1]
        lines = [*lines[:end], f"{variable}=$?", lines[end], f'echo "{EXIT_CODE}: ${variable}"', *lines[end + 1 :]]
    return "\n".join([*PREAMBLE, *lines, ""])
