"""The one ascent loop, in ask-and-tell form: it makes no calls, so asyncio, Ray Tune or a plain loop can drive it.

    ascent.propose(change)
    while probes := ascent.ask():
        for probe in probes:
            ascent.tell(probe, risk(probe.candidate, probe.item))

Decisions commit in proposal order, each against the incumbent that the earlier ones left, whatever order the scores
arrive in. To resume, pass the same journal and make the same proposals: no score that it holds is asked for again.
"""

import hashlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic

from pydantic_core import to_json

from jumar.engine.bout import Bout, Items, Singles, Step, Units, drawn, units_of
from jumar.engine.errors import InputError
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.ledger import C, Journal, Ledger, Probe
from jumar.engine.probes import Outcome, outcome_of
from jumar.engine.reach import Reach
from jumar.engine.release import Release, release
from jumar.engine.rules import RULES
from jumar.engine.trial import Certificate, Trial


def content_key(candidate: Any) -> str:
    return hashlib.sha256(to_json(candidate)).hexdigest()[:16]


@dataclass
class _Proposal(Generic[C]):
    number: int
    change: Any
    veto: str | None
    calls: int
    bout: Bout[C] | None = None


class Ascent(Generic[C]):
    """Climbs from `start` on the gate split's `items` (None: an endless supply), then certifies on `held_out`.

    `join(incumbent, change)` makes the candidate; by default a change is a whole candidate. `key` names a candidate,
    alike for equal ones and across restarts. Up to `lookahead` proposals are probed at once, the later ones on the
    guess that the incumbent stays. `name` tells apart the ascents that share a journal.
    """

    def __init__(
        self,
        start: C,
        settings: AscentSettings,
        *,
        items: Items | None,
        held_out: Items = 0,
        join: Callable[[C, Any], C] = lambda incumbent, change: change,
        key: Callable[[C], str] = content_key,
        lookahead: int = 1,
        seed: int = 0,
        journal: Journal | None = None,
        name: str = "main",
    ) -> None:
        self.start, self.settings, self.name = start, settings, name
        self.steps: list[Step] = []
        self.candidates: dict[str, C] = {}
        """Every candidate so far, by the key that steps and probes use."""
        self._join, self._key, self._lookahead, self._seed = join, key, lookahead, seed
        self._units = None if items is None else units_of(items, grouped=RULES[settings.rule].guarantees)
        self._held_out = drawn(units := units_of(held_out), len(units), seed)
        if self._units == [] and settings.rule != "always":
            raise InputError("The gate split is empty.")
        if settings.rule == "climb" and not self._held_out:
            raise InputError("The rule 'climb' needs held-out items to certify on. Give some, or choose 'betting'.")
        self._ledger = Ledger(name, journal)
        self._recorded = {(step["split"], step["number"]): step for step in self._ledger.records("decision")}
        self._incumbent = self._named(start)
        self._queue: deque[_Proposal[C]] = deque()
        self._certificate: Bout[C] | None = None
        self._stopped = False
        limit = settings.budget or float("inf")
        self._reserve = min(limit * settings.certify_share, 2 * sum(map(len, self._held_out)))
        self._limit = limit - self._reserve

    @property
    def incumbent(self) -> C:
        """The working candidate, which proposals should build on."""
        return self._incumbent[0]

    @property
    def calls(self) -> int:
        return self._ledger.calls

    @property
    def climbing(self) -> bool:
        """Whether another proposal could be judged."""
        return not self._stopped and self.calls < self._limit

    def reach(self) -> Reach:
        """The smallest gain that can be certified, for saying before anything is spent."""
        if not self._held_out:
            return Trial(self.settings, self.settings.build(self._cap())).reach()
        return Certificate(self.settings, [*map(len, self._affordable(self._reserve))]).reach()

    def propose(self, change: Any, *, veto: str | None = None, calls: int = 0) -> int:
        """Queue a change, and return its index in `steps`. A `veto` rejects it unprobed; making it cost `calls`."""
        if self._certificate:
            raise InputError("The ascent is finished, and takes no more proposals.")
        self._ledger.calls += calls
        self._queue.append(_Proposal(len(self.steps) + len(self._queue), change, veto, calls))
        return self._queue[-1].number

    def ask(self) -> list[Probe[C]]:
        """Commit what can be decided, and return the probes newly needed. Each is returned once."""
        asked: list[Probe[C]] = []
        while self._queue:
            asked += self._advance(head := self._bout(self._queue[0]), is_next=True)
            if not head.trial.reason:
                break
            self._queue.popleft()
            self.steps.append(self._record(head))
            if self.steps[-1].accepted:
                self._incumbent = head.candidate
        for proposal in islice(self._queue, 1, self._lookahead):
            asked += self._advance(self._bout(proposal), is_next=False)
        return asked + self._advance(self._certificate, is_next=True) if self._certificate else asked

    def tell(self, probe: Probe[C], result: float | Outcome) -> None:
        """A probe's risk, asked for or not. A candidate that crashed has risk 1."""
        outcome = outcome_of(result, f"candidate {probe.key}", f"{probe.item} of the {probe.split} split")
        self._ledger.close(probe, outcome)
        for bout in self._bouts():
            bout.waiting.discard(probe)

    def fail(self, probe: Probe[C], detail: str) -> None:
        """An outage outlasted its retries. The decisions that wait for this probe end undecided."""
        self._ledger.in_flight.discard(probe)
        for bout in self._bouts():
            if probe in bout.waiting and not bout.trial.reason:
                bout.trial.halt("outage", detail)

    def stop(self, detail: str = "") -> None:
        """A budget outside the ascent is spent. Open decisions end undecided, and nothing in flight is awaited."""
        self._stopped = True
        self._ledger.abandon()
        for bout in self._bouts():
            if not bout.trial.reason:
                bout.trial.halt("budget", detail)

    def plan(self, number: int) -> list[Probe[C]]:
        """All the candidate's probes that an open proposal may need, in order, for a driver that runs ahead."""
        bout = self._bout(self._queue[number - len(self.steps)]) if number >= len(self.steps) else None
        return bout.probes(bout.candidate, range(bout.trial.rule.cap)) if bout else []

    def is_open(self, number: int) -> bool:
        """Whether a proposal wants more scores, as of the last `ask`. It may again if the incumbent changes."""
        return number >= len(self.steps) and not self._bout(self._queue[number - len(self.steps)]).trial.reason

    def finish(self, *, baseline: C | None = None) -> None:
        """End the climb. From now on `ask` wants the held-out scores of the incumbent and of `baseline` (the start)."""
        if self._queue or self._certificate:
            raise InputError("An ascent is finished once, after its last proposal is decided.")
        self._stopped, self._limit = True, self.settings.budget or float("inf")
        units = self._affordable(self._limit - self.calls)
        trial = Certificate(self.settings, [*map(len, units)])
        base = self._named(self.start if baseline is None else baseline)
        self._certificate = Bout(len(self.steps), base, self._incumbent, trial, units, "test")

    def result(self) -> Release[C]:
        bout = self._certificate
        if not bout or not bout.trial.reason:
            raise InputError("Call `finish`, and answer its probes, before asking for the result.")
        if bout.incumbent[1] == bout.candidate[1] and bout.trial.reason not in ("outage", "budget"):
            bout.trial.halt("unchanged")
        return release(self.settings, bout, self._record(bout) if self._held_out else None, self._ledger)

    def _named(self, candidate: C) -> tuple[C, str]:
        key = self._key(candidate)
        return self.candidates.setdefault(key, candidate), key

    def _cap(self) -> int:
        return self.settings.cap(None if self._units is None else len(self._units))

    def _affordable(self, calls: float) -> Units:
        """A group that does not fit is passed over, so that one large group cannot empty the certificate."""
        units = []
        for unit in self._held_out:
            if 2 * len(unit) <= calls:
                units.append(unit)
                calls -= 2 * len(unit)
        return units

    def _bouts(self) -> list[Bout[C]]:
        return [bout for bout in (*(proposal.bout for proposal in self._queue), self._certificate) if bout]

    def _bout(self, proposal: _Proposal[C]) -> Bout[C]:
        """A proposal's trial against the present incumbent, begun afresh if that has changed."""
        if proposal.bout and proposal.bout.incumbent[1] == self._incumbent[1]:
            return proposal.bout
        settings, number, cap = self.settings, proposal.number, self._cap()
        candidate = self._named(self._join(self.incumbent, proposal.change))
        trial = Trial(settings, settings.build(cap, number))
        if proposal.veto is not None:
            trial.halt("vetoed", proposal.veto)
        elif candidate[1] == self._incumbent[1]:
            trial.halt("unchanged")
        # One order for all lets a test reuse the most scores. A screen would stall on an incumbent that was lucky.
        turn = 0 if settings.stationary and (trial.rule.guarantees or settings.rule == "strict") else number
        if self._units is None:
            units: Units = Singles(range(turn * cap, (turn + 1) * cap))
        else:
            units = drawn(self._units, cap, self._seed, 1, turn)
        draw = 0 if settings.stationary else number + 1
        proposal.bout = Bout(number, self._incumbent, candidate, trial, units, "gate", draw, proposal.calls)
        return proposal.bout

    def _advance(self, bout: Bout[C], *, is_next: bool) -> list[Probe[C]]:
        """Feed a trial the batches that are whole, and open the probes of the first that is not."""
        ledger, asked = self._ledger, []
        while not bout.trial.reason and not bout.waiting:
            batch = bout.batch()
            new = [probe for probe in dict.fromkeys(batch) if ledger.is_new(probe)]
            if new and (self.calls + len(new) > self._limit or (self._stopped and bout.split == "gate")):
                if is_next:
                    self._stopped = True
                    bout.trial.halt("budget")
                break
            asked = [probe for probe in new if ledger.open(probe)]
            bout.waiting = {probe for probe in batch if probe not in ledger.scores}
            if not bout.waiting:
                bout.consume(batch, ledger)
            elif (detail := self._recorded_outage(bout)) is not None:
                ledger.in_flight.difference_update(asked)
                bout.trial.halt("outage", detail)
                return []
        return asked

    def _recorded_outage(self, bout: Bout[C]) -> str | None:
        """Later steps were built on this one's failure, so a replay keeps it. A certificate is tried again."""
        step = self._recorded.get(("gate", bout.number)) if bout.split == "gate" else None
        return step["detail"] if step and (step["reason"], step["candidate"]) == ("outage", bout.candidate[1]) else None

    def _record(self, bout: Bout[C]) -> Step:
        step = bout.step(self.name)
        if journal := self._ledger.journal:
            record = {"kind": "decision", **step.model_dump()}
            if self._recorded.get((step.split, step.number)) != record:
                self._recorded[step.split, step.number] = record
                journal.append(**record)
        return step
