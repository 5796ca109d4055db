"""`jumar compare`: the gate on two result files."""

import hashlib
from typing import Literal, Self

from pydantic import Field, model_validator

from jumar.engine.comparison import Comparison, compare_scores
from jumar.engine.errors import InputError
from jumar.experiments.job import Data, JobSettings, Summary, finish, job, running
from jumar.store.results import Matched, match_results, some
from jumar.store.tables import read_table

DEFAULT_MARGIN_SHARE = 0.05


class CompareSettings(JobSettings):
    old: Data = Field(kw_only=False)
    """The present system's results: a table with the columns `id` and `score`."""
    new: Data = Field(kw_only=False)
    """The candidate's results on the same items."""
    require: Literal["better", "not-worse"] | None = None
    """Exit with status 1 unless this is proved."""
    margin: float | None = Field(default=None, ge=0)
    """The loss in mean score that `not-worse` tolerates. By default a twentieth of the range."""
    min_gain: float = Field(default=0.0, ge=0)
    """The gain in mean score that `better` must exceed."""
    delta: float = Field(default=0.05, ge=1e-12, le=0.5)
    """The greatest chance of a wrong `better`, and likewise of a wrong `worse` or `not-worse`."""
    range: list[float] = Field(default=[0, 1], min_length=2, max_length=2)
    """The lowest and highest scores possible."""
    lower_is_better: bool = False
    """The scores are errors, losses or costs."""
    id_column: str = "id"
    """The column that names an item."""
    score_column: str = "score"
    """The column to compare."""
    group_column: str | None = None
    """The column that marks items which are not independent. By default `group`, if there is one."""
    allow_unmatched: bool = False
    """Leave out, and list, the ids that only one file has."""

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        low, high = self.range
        if not 0 < high - low < float("inf"):
            raise ValueError("--range takes the lowest possible score, then a higher one, as in --range 0,100.")
        if max(self.margin or 0, self.min_gain) >= high - low:
            raise ValueError(f"--margin and --min-gain are in the scores' own unit, so must be below {high - low:g}.")
        if self.margin is not None and self.require == "better":
            raise ValueError("--margin goes with --require not-worse. For `better`, use --min-gain.")
        return self


class Compared(Comparison, Summary):
    delta: float
    min_gain: float
    margin: float
    not_worse: bool
    """Whether any loss is proved to be smaller than the margin."""
    require: str | None
    passed: bool
    only_old: list[str]
    only_new: list[str]

    @property
    def exit_status(self) -> int:
        return 0 if self.passed else 1


@job(CompareSettings)
def compare(settings: CompareSettings) -> Compared:
    """Decide whether NEW is better than OLD, with a stated error rate. Rows are matched by id."""
    low, high = settings.range
    rows = _read(settings)
    margin = DEFAULT_MARGIN_SHARE * (high - low) if settings.margin is None else settings.margin
    old, new = (hashlib.sha256(scores.tobytes()).hexdigest() for scores in (rows.old, rows.new))
    with running("compare", settings, old=old, new=new, ids=[rows.ids, rows.groups]) as run:
        result = compare_scores(
            rows.old,
            rows.new,
            rows.groups,
            bounds=(low, high),
            lower_is_better=settings.lower_is_better,
            delta=settings.delta,
            min_gain=settings.min_gain,
        )
        proved = {"better": result.verdict == "better", "not-worse": result.gain.low > -margin, None: True}
        grouped = {"group": rows.groups} if rows.groups else {}
        run.write_table("pairs", {"id": rows.ids, "old": rows.old, "new": rows.new, **grouped})
        summary = Compared(
            **dict(result),
            delta=settings.delta,
            min_gain=settings.min_gain,
            margin=margin,
            not_worse=proved["not-worse"],
            require=settings.require,
            passed=proved[settings.require],
            only_old=rows.only_old,
            only_new=rows.only_new,
        )
        return finish(run, summary)


def _read(settings: CompareSettings) -> Matched:
    columns, group = (settings.id_column, settings.score_column), settings.group_column
    old, new = read_table(settings.old, columns), read_table(settings.new, columns)
    if group and group not in old and group not in new:
        raise InputError(f"Neither {old.origin} nor {new.origin} has a column {group!r}.")
    rows = match_results(old, new, *columns, group or "group", (settings.range[0], settings.range[1]))
    if (rows.only_old or rows.only_new) and not settings.allow_unmatched:
        sides = (("OLD", old, rows.only_old), ("NEW", new, rows.only_new))
        found = " ".join(f"Only {side} ({table.origin}) has the id {some(ids)}." for side, table, ids in sides if ids)
        raise InputError(
            f"{found} A missing row may hide a failure: score it, or leave such rows out with --allow-unmatched."
        )
    return rows
