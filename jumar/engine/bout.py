"""A trial between two named candidates, and the order in which it meets the items."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np

from jumar.engine.errors import InputError
from jumar.engine.ledger import C, Ledger, Probe, Split
from jumar.engine.trial import Decision, Trial

Items = int | Sequence[Hashable]
"""A number of independent items, or each item's group."""
Units = Sequence[Sequence[int]]


class Step(Decision):
    """A decision in an ascent. This is also its journal record, of kind `decision`."""

    ascent: str
    number: int
    split: Split
    """`gate` for a proposal, `test` for the certificate."""
    incumbent: str
    candidate: str
    proposal_calls: int = 0


@dataclass
class Bout(Generic[C]):
    number: int
    incumbent: tuple[C, str]
    candidate: tuple[C, str]
    trial: Trial
    units: Units
    split: Split = "gate"
    draw: int = 0
    proposal_calls: int = 0
    waiting: set[Probe[C]] = field(default_factory=set)

    def probes(self, side: tuple[C, str], positions: range) -> list[Probe[C]]:
        return [Probe(*side, self.split, item, self.draw) for position in positions for item in self.units[position]]

    def batch(self) -> list[Probe[C]]:
        """One side's probes stay together, which suits a model's prefix cache."""
        return self.probes(self.incumbent, self.trial.wanted) + self.probes(self.candidate, self.trial.wanted)

    def consume(self, batch: list[Probe[C]], ledger: Ledger) -> None:
        outcomes = [ledger.scores[probe] for probe in batch]
        pairs = zip(outcomes, outcomes[len(batch) // 2 :], strict=False)
        self.trial.add([[next(pairs) for _ in self.units[position]] for position in self.trial.wanted])

    def step(self, ascent: str) -> Step:
        names: dict[str, Any] = {"ascent": ascent, "incumbent": self.incumbent[1], "candidate": self.candidate[1]}
        fields = dict(self.trial.decision()) | names
        return Step(**fields, number=self.number, split=self.split, proposal_calls=self.proposal_calls)


@dataclass(frozen=True)
class Singles(Sequence[Sequence[int]]):
    """Units of one item each, made on demand, since a cap may be far more than a decision uses."""

    items: range

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, position: Any) -> Any:
        return (self.items[position],)


def units_of(items: Items, *, grouped: bool = True) -> Units:
    if isinstance(items, int | np.integer):
        if items < 0:
            raise InputError(f"A split cannot have {items} items.")
        return [(item,) for item in range(items)]
    members: dict[Hashable, list[int]] = {}
    for item, group in enumerate(items):
        members.setdefault(group if grouped else item, []).append(item)
    return list(members.values())


def drawn(units: Units, count: int, *seed: int) -> Units:
    return [units[position] for position in np.random.default_rng(seed).choice(len(units), count, replace=False)]
