"""Every score that an ascent has asked for or been told, and their journal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

from jumar.engine.probes import Outcome

C = TypeVar("C")
Split = Literal["gate", "test"]


class Journal(Protocol):
    """A run folder is one."""

    def records(self, kind: str | None = None) -> Iterator[Mapping[str, Any]]: ...

    def append(self, kind: str, **fields: Any) -> None: ...


@dataclass(frozen=True)
class Probe(Generic[C]):
    """One verifier call: the risk of `candidate` on one item."""

    candidate: C = field(compare=False, repr=False)
    key: str
    split: Split
    item: int
    draw: int
    """Differs wherever a fresh score is wanted, so it belongs in the key of any cache under the verifier."""


class Ledger:
    """A journalled score is counted as a call only when it is asked for again, so a replay spends as the run did."""

    def __init__(self, name: str, journal: Journal | None) -> None:
        self.name, self.journal = name, journal
        self.calls = 0
        self.scores: dict[Probe[Any], Outcome] = {}
        self.in_flight: set[Probe[Any]] = set()
        self._earlier: dict[Probe[Any], Outcome] = {
            Probe(None, score["key"], score["split"], score["item"], score["draw"]): Outcome(*score["outcome"])
            for score in self.records("score")
        }

    def records(self, kind: str) -> Iterator[Mapping[str, Any]]:
        return (
            record for record in (self.journal.records(kind) if self.journal else ()) if record["ascent"] == self.name
        )

    def is_new(self, probe: Probe[Any]) -> bool:
        return probe not in self.scores and probe not in self.in_flight

    def open(self, probe: Probe[Any]) -> bool:
        """Count a call. False if the journal already holds its answer."""
        self.calls += 1
        if probe in self._earlier:
            self.scores[probe] = self._earlier.pop(probe)
            return False
        self.in_flight.add(probe)
        return True

    def abandon(self) -> None:
        """The calls in flight were never made. One that is answered after all is counted then."""
        self.calls -= len(self.in_flight)
        self.in_flight.clear()

    def close(self, probe: Probe[Any], outcome: Outcome) -> None:
        """The first score of a probe stands."""
        if probe in self.scores or (probe not in self.in_flight and not self.open(probe)):
            return
        self.in_flight.remove(probe)
        self.scores[probe] = outcome
        if self.journal:
            place = {"key": probe.key, "split": probe.split, "item": probe.item, "draw": probe.draw}
            self.journal.append("score", ascent=self.name, **place, outcome=outcome)
