"""A log of risks, and the one-round transitions that fits are made from."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from jumar.engine.errors import InputError

LEAST_CONSECUTIVE_SHARE = 0.8
ROUNDING_MARGIN = 20


@dataclass(frozen=True)
class RiskLog:
    """Arrays with an entry for each row, sorted by run and round. Runs are numbered from 0."""

    run: Any
    round: Any
    risk: Any
    accepted: Any = None
    oracle: Any = None

    def only(self, rows: Any) -> "RiskLog":
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return RiskLog(**{name: None if column is None else column[rows] for name, column in columns.items()})

    @property
    def starts(self) -> Any:
        return np.flatnonzero(np.diff(self.run, prepend=-1))

    @property
    def last_risks(self) -> Any:
        return self.risk[np.append(self.starts[1:], len(self.run)) - 1]

    @property
    def age(self) -> Any:
        """Rounds since the run's first row."""
        return self.round - np.repeat(self.round[self.starts], np.diff(self.starts, append=len(self.run)))

    def mean_curve(self) -> tuple[Any, Any]:
        """The mean risk at each age that at least half the runs reach."""
        ages, place, counts = np.unique(self.age, return_inverse=True, return_counts=True)
        common = counts >= counts[0] / 2
        return ages[common], (np.bincount(place, self.risk) / counts)[common]


@dataclass(frozen=True)
class Transitions:
    rows: Any
    """The row that each starts from."""
    before: Any
    after: Any
    run: Any
    age: Any
    accepted: Any
    rose: Any
    """Whether the risk went up by more than its measurement explains."""
    resolution: float
    """Below this risk, the rounding of the log would hide or bend a change."""
    notes: tuple[str, ...] = ()

    @property
    def telling(self) -> Any:
        return self.before > self.resolution


def transitions(log: RiskLog) -> Transitions:
    same_run = np.diff(log.run) == 0
    consecutive = same_run & (np.diff(log.round) == 1)
    if consecutive.sum() < LEAST_CONSECUTIVE_SHARE * same_run.sum():
        raise InputError("The log skips many rounds. Give a row for every round, those that changed nothing too.")
    rows = np.flatnonzero(consecutive)
    before, after = log.risk[rows], log.risk[rows + 1]
    changed = np.abs(after - before) > 1e-12 * before
    rose = changed & (after > before)
    found = Transitions(rows, before, after, log.run[rows], log.age[rows], changed, rose, _resolution(log.risk))
    if gaps := int(same_run.sum() - len(rows)):
        found = replace(found, notes=(f"{gaps:,} steps over missing rounds were left out.",))
    return found if log.accepted is None else _with_gate_column(log, found)


def _resolution(risks: Any) -> float:
    """Two digits or fewer are more likely counts of failed items, which are exact."""
    digits = next((d for d in range(13) if np.allclose(risks.round(d), risks, rtol=1e-13, atol=0)), None)
    return ROUNDING_MARGIN * 10.0**-digits if digits and digits > 3 else 2e-3 if digits == 3 else 1e-300


def _with_gate_column(log: RiskLog, found: Transitions) -> Transitions:
    # Some logs put a decision on the row that it led to, and some on the row that it started from.
    size, rows = np.abs(found.after - found.before), found.rows
    leads_on = size @ log.accepted[rows] > size @ log.accepted[rows + 1]
    accepted = log.accepted[rows if leads_on else rows + 1]
    notes = (*found.notes, "`accepted` marks the row before each change.") if leads_on else found.notes
    if not (found.accepted & ~accepted).any():
        return replace(found, accepted=accepted, notes=notes)
    # The risk moved while the memory did not, so it is measured with noise. Average it between acceptances.
    begins = np.ones(len(log.run), bool)
    begins[rows[~accepted] + 1] = False
    stretch = np.cumsum(begins) - 1
    lengths = np.bincount(stretch)
    means = np.bincount(stretch, log.risk) / lengths
    noise = np.sqrt(((log.risk - means[stretch]) ** 2).sum() / (len(stretch) - len(lengths)))
    old, new = stretch[rows], stretch[rows + 1]
    rose = means[new] - means[old] > 4 * noise * np.sqrt(1 / lengths[old] + 1 / lengths[new])
    notes = (*notes, f"The risk has measurement noise of about {noise:.2g}, so it was averaged between acceptances.")
    resolution = max(found.resolution, noise)
    return Transitions(rows, means[old], means[new], found.run, found.age, accepted, rose, resolution, notes)
