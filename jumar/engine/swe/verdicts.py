"""What became of a patch, and the official summary of many."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

Outcome = Literal["resolved", "unresolved", "empty", "unapplied", "timeout", "limit", "invalid", "broken", "machine"]
ERRORS = ("unapplied", "timeout", "limit", "invalid", "broken", "machine")
"""The outcomes with no report, which the official summary counts as errors."""
UNGRADED = ("broken", "machine")
"""Those that say nothing about the patch."""


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    detail: str = ""
    report: dict[str, Any] | None = field(default=None, repr=False)
    """The instance's entry in the official report.json."""
    failed: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    """Listed tests that the log does not mention. They count as failed."""
    suspicion: tuple[str, bool] | None = None
    """swebench's guess at a fault in the log, and whether it is sure that the environment is to blame."""
    is_flaky: bool = False
    is_false_pass: bool = False
    """The official runner would have called it resolved."""
    seconds: float = 0.0

    @property
    def is_resolved(self) -> bool:
        return self.outcome == "resolved"


class Tally(BaseModel):
    """The official summary, and after `schema_version` the finer distinctions that Jumar draws."""

    total_instances: int
    submitted_instances: int
    completed_instances: int
    resolved_instances: int
    unresolved_instances: int
    infra_failure_instances: int
    ambiguous_failure_instances: int
    empty_patch_instances: int
    error_instances: int
    completed_ids: list[str]
    incomplete_ids: list[str]
    empty_patch_ids: list[str]
    submitted_ids: list[str]
    resolved_ids: list[str]
    unresolved_ids: list[str]
    infra_failure_ids: list[str]
    ambiguous_failure_ids: list[str]
    failure_reasons: dict[str, str]
    error_ids: list[str]
    schema_version: int = 2
    errors: dict[str, dict[str, str]]
    """Each of `error_ids`, with its `outcome` and `detail`."""
    ungraded_ids: list[str]
    flaky_ids: list[str]
    false_pass_ids: list[str]


def tally(ids: Collection[str], verdicts: Mapping[str, Verdict]) -> Tally:
    """`ids` are all the instances, of which `verdicts` has those with a prediction."""

    def having(*outcomes: str) -> Iterable[str]:
        return (name for name, verdict in verdicts.items() if verdict.outcome in outcomes)

    suspected = {name: verdict.suspicion for name, verdict in sorted(verdicts.items()) if verdict.suspicion}
    counted = {
        "submitted": sorted(verdicts),
        "completed": sorted(having("resolved", "unresolved")),
        "resolved": sorted(having("resolved")),
        "unresolved": sorted(having("unresolved")),
        "infra_failure": [name for name, (_, is_sure) in suspected.items() if is_sure],
        "ambiguous_failure": [name for name, (_, is_sure) in suspected.items() if not is_sure],
        "empty_patch": sorted(having("empty")),
        "error": sorted(having(*ERRORS)),
    }
    fields: dict[str, Any] = {f"{kind}_ids": names for kind, names in counted.items()}
    fields |= {f"{kind}_instances": len(names) for kind, names in counted.items()}
    return Tally(
        **fields,
        total_instances=len(ids),
        incomplete_ids=sorted(name for name in ids if name not in verdicts),
        failure_reasons={name: reason for name, (reason, _) in suspected.items()},
        errors={
            name: {"outcome": verdicts[name].outcome, "detail": verdicts[name].detail} for name in counted["error"]
        },
        ungraded_ids=sorted(having(*UNGRADED)),
        flaky_ids=sorted(name for name, verdict in verdicts.items() if verdict.is_flaky),
        false_pass_ids=sorted(name for name, verdict in verdicts.items() if verdict.is_false_pass),
    )
