"""The solver's verifier. It is given an `Issue`, so nothing that it says can come from the hidden tests."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from jumar.engine.concurrent import gather
from jumar.engine.swe.checks import WHOLE, Check, Observed, Parse, observe, pick_tests, reproduction, syntax
from jumar.engine.swe.instances import Issue
from jumar.engine.swe.patches import only
from jumar.engine.swe.projects import PYTEST, generic_runner

T = TypeVar("T")
REPRODUCTION_WEIGHT = 0.6
"""Above a half, so that no number of broken tests outweighs the whole fix: a test may assert the very bug."""
HALF_REGRESSION = 4
"""So many broken tests draw half of the remaining weight."""
NAMED_TESTS = 5
SECONDS_FOR_A_PICK, SLOWDOWN = 60.0, 5
"""A picked test file that takes longer on the base is passed over. With a patch it may be so many times slower."""
OWN_MISTAKE = re.compile(
    r"^[\w.]*?((?:Syntax|Indentation|Tab|Name|Import|ModuleNotFound|FileNotFound)Error|ImproperlyConfigured"
    r"|AppRegistryNotReady): (?:cannot import name '(\w+)')?.*\s*\Z|: command not found\s*\Z",
    re.M,
)


class Site(Protocol):
    async def __call__(self, function: Callable[..., T], *arguments: Any, role: str | None = None) -> T:
        """`function(workspace, *arguments)` in a fresh copy of the issue's project. An equal call is made only once."""


@dataclass(frozen=True)
class Finding:
    risk: float
    unfixed: tuple[str, ...] = ()
    """The reproductions that still fail."""
    broken: tuple[str, ...] = ()
    """Existing tests that passed on the base and no longer do."""
    output: str = ""
    """The end of what the first failing check printed."""

    def __str__(self) -> str:
        if self.risk == 1:
            return "it does not apply or does not compile"
        broken = f" ({', '.join(self.broken[:NAMED_TESTS])})" if self.broken else ""
        return f"failing reproductions: {len(self.unfixed)}, broken existing tests: {len(self.broken)}{broken}"


class Verifier:
    """With a `test_command`, that is run whole. Without, up to `test_files` files are picked for each patch."""

    def __init__(
        self, issue: Issue, site: Site, parse: Parse, seconds: float, test_files: int, test_command: str
    ) -> None:
        self.reproductions: list[Check] = []
        self.existing = (
            [Check("the test command", f"PYTEST_ADDOPTS=-rA; export PYTEST_ADDOPTS\n{test_command}", "", PYTEST.parser)]
            if test_command
            else []
        )
        self._issue, self._site, self._parse, self._seconds = issue, site, parse, seconds
        self._test_files = 0 if test_command else test_files

    async def admit(self, scripts: Mapping[str, str]) -> dict[str, str]:
        """Keep the scripts that fail on the base twice, by no slip of their own. Returns why others were refused."""
        checks = [reproduction(name, source) for name, source in scripts.items()]
        objections = await gather(map(self._objection, checks))
        self.reproductions += [check for check, objection in zip(checks, objections, strict=True) if not objection]
        return {check.name: objection for check, objection in zip(checks, objections, strict=True) if objection}

    async def widen(self, patches: Iterable[str]) -> None:
        """Add the existing tests that bear on these patches. Call it before a round's decisions, and not among them."""
        runner, sources = generic_runner(self._issue.repo), dict.fromkeys(filter(None, map(_source_only, patches)))
        if self._test_files:
            picks = await gather(
                self._site(pick_tests, self._issue.statement, each, self._test_files) for each in sources
            )
            checks = [Check(file, runner.running([file]), "", runner.parser) for files in picks for file in files]
            bases = await gather(self._observe("", check) for check in checks)
            quick = [check for check, base in zip(checks, bases, strict=True) if not base.is_cut_off]
            self.existing = list(dict.fromkeys([*self.existing, *quick]))

    async def examine(self, patch: str) -> Finding:
        """Tests and their configuration are always the base's own, whatever the patch does to them."""
        patch = _source_only(patch)
        if patch and not (compiled := await self._observe(patch, syntax(patch))).passed:
            return Finding(1.0, output=compiled.output)
        scripts = await gather(self._observe(patch, check) for check in self.reproductions)
        unfixed = {
            check.name: seen.output for check, seen in zip(self.reproductions, scripts, strict=True) if not seen.passed
        }
        lost = await gather(self._regressions(patch, check) for check in self.existing) if patch else []
        broken = tuple(name for names in lost for name in names)
        # With no reproduction to show progress, changing the code at all stands in for one.
        undone = len(unfixed) / len(scripts) if scripts else not patch
        risk = REPRODUCTION_WEIGHT * undone + (1 - REPRODUCTION_WEIGHT) * len(broken) / (len(broken) + HALF_REGRESSION)
        return Finding(round(risk, 9), tuple(unfixed), broken, next(iter(unfixed.values()), ""))

    async def _objection(self, check: Check) -> str:
        for draw in range(2):
            seen = await self._observe("", check, draw)
            if seen.passed or seen.is_cut_off:
                return "it passes without any fix" if seen.passed else "it does not end"
            slip = OWN_MISTAKE.search(seen.output)
            if slip and not any(word and word in self._issue.statement for word in slip.groups()):
                return f"it fails for a reason of its own: {slip[0].strip()[:200]}"
        return ""

    async def _regressions(self, patch: str, check: Check) -> list[str]:
        """A test counts as broken only if it passes twice on the base and fails twice with the patch."""
        suspects: set[str] | None = None
        for draw in range(2):
            base, patched = await gather([self._observe("", check, draw), self._observe(patch, check, draw)])
            lost = {name for name, passed in base.tests.items() if passed and not patched.tests.get(name)}
            if base.is_cut_off or not (suspects := lost if suspects is None else suspects & lost):
                return []
        return sorted((suspects or set()) - {WHOLE}) or [check.name]

    async def _observe(self, patch: str, check: Check, draw: int = 0) -> Observed:
        seconds = self._seconds
        if self._test_files and check.parser:
            seconds = min(seconds, SECONDS_FOR_A_PICK * (SLOWDOWN if patch else 1))
        return await self._site(observe, patch, check, self._parse, seconds, draw)


def _source_only(patch: str) -> str:
    return only(patch, lambda section: section.is_source)
