"""An instance in two parts: the issue, which a solver may see, and the rest, which only the grader may."""

from dataclasses import dataclass

from jumar.engine.swe.environments import Environment


@dataclass(frozen=True, slots=True)
class Issue:
    """All that the solver and its gate are given. Even the names of the hidden test files would betray the bug."""

    id: str
    repo: str
    statement: str
    environment: Environment


@dataclass(frozen=True)
class Instance:
    issue: Issue
    version: str = ""
    gold: str = ""
    test_patch: str = ""
    script: str = ""
    """Puts the hidden tests in place, and runs them."""
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    log_parser: str = "parse_log_pytest"
    eval_type: str = "pass_and_fail"
    fault: str = ""
    """Why no patch can be graded on it, if that is so."""

    @property
    def id(self) -> str:
        return self.issue.id


@dataclass(frozen=True)
class Prediction:
    model: str
    id: str
    patch: str
    fault: str = ""
    """Why it cannot be graded, if that is so."""
