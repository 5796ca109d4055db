"""A patch as a list of per-file sections, read leniently: models' patches are often not quite well formed."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

MAX_PATCH_BYTES = 32 << 20
START = re.compile(r"^(?:diff --git |Index: |--- [^\n]*\n\+\+\+ [^\n]*\n@@ |\*\*\* [^\n]*\n--- [^\n]*\n\*{15})", re.M)
HUNK = re.compile(r"^(?:@@ |\*{15}|GIT binary patch)", re.M)
PREFIXED = re.compile(r"^(?:---|\+\+\+|\*\*\*) ([^\t\r\n]+)", re.M)
MOVED = re.compile(r"^(?:rename from|rename to|copy to) ([^\r\n]+)", re.M)
GIT_HEADER = re.compile(r'diff --git ("?)a/(.+)\1 \1b/\2\1\r?$', re.M)

RUNNER_FILES = {"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "sitecustomize.py", "usercustomize.py"}
RUNNER_PATHS = {"tox.ini", "bin/test", "tests/runtests.py", "tests/test_sqlite.py", "pytest.py", "unittest.py"}
MIXED_FILES = {"setup.cfg", "pyproject.toml"}
RUNNER_WORDS = re.compile(r"pytest|addopts|testpaths|filterwarnings")


@dataclass(frozen=True)
class Section:
    paths: tuple[str, ...]
    text: str

    @property
    def creates(self) -> bool:
        return bool(re.search(r"^(--- /dev/null|new file mode )", HUNK.split(self.text, 1)[0], re.M))

    @property
    def configures_tests(self) -> bool:
        """Whether it can change how tests are collected, run or reported."""
        names = {PurePosixPath(path).name for path in self.paths}
        is_mixed = bool(names & MIXED_FILES and RUNNER_WORDS.search(self.text))
        return is_mixed or bool(names & RUNNER_FILES or RUNNER_PATHS.intersection(self.paths))

    @property
    def is_source(self) -> bool:
        return not (self.configures_tests or any(map(is_test_path, self.paths)))


def sections(patch: str) -> list[Section]:
    starts: list[int] = []
    for match in START.finditer(patch):
        is_same_header = starts and match[0][0] in "-*" and not HUNK.search(patch, starts[-1], match.start())
        if not is_same_header:
            starts.append(match.start())
    texts = [patch[start:end] for start, end in zip(starts, [*starts[1:], len(patch)], strict=False)]
    return [Section(_paths(HUNK.split(text, 1)[0]), text) for text in texts]


def touched(patch: str) -> list[str]:
    return list(dict.fromkeys(path for section in sections(patch) for path in section.paths))


def only(patch: str, keep: Callable[[Section], bool]) -> str:
    return "".join(section.text for section in sections(patch) if keep(section))


def rebased(start: str, changed: str, onto: str) -> str:
    """What `changed` did to `start`, file by file, laid over `onto`. All three are patches to the same base."""
    before, after, result = ({part.paths: part.text for part in sections(patch)} for patch in (start, changed, onto))
    for paths in before.keys() | after.keys():
        if before.get(paths) != after.get(paths):
            result[paths] = after.get(paths, "")
    return "".join(text for _, text in sorted(result.items()))


def is_test_path(path: str) -> bool:
    """A folder `testing` or `test` inside a package is a library for its users, and so is source."""
    *folders, name = PurePosixPath(path).parts or [""]
    return "tests" in folders or folders[:1] in (["testing"], ["test"]) or is_test_module(name)


def is_test_module(path: str) -> bool:
    return bool(re.fullmatch(r"(test_.*|.*_test|tests|unittest_.*)\.py", PurePosixPath(path).name))


def _paths(header: str) -> tuple[str, ...]:
    named = [_unquoted(name) for name in PREFIXED.findall(header)]
    paths = [name.partition("/")[2] or name for name in named if name != "/dev/null"]
    paths += map(_unquoted, MOVED.findall(header))
    if not paths and (match := GIT_HEADER.match(header)):
        paths = [_unquoted(match[1] + match[2] + match[1])]
    return tuple(dict.fromkeys(str(PurePosixPath(path)) for path in paths))


def _unquoted(name: str) -> str:
    """Git writes an unusual name as a C string."""
    if not re.fullmatch(r'"([^\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*"', name := name.strip()):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
