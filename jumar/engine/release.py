"""What an ascent releases, and exactly what is guaranteed about it."""

from dataclasses import dataclass
from typing import Generic

from jumar.engine.bout import Bout, Step
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.interval import Interval
from jumar.engine.ledger import C, Ledger
from jumar.engine.rules import RULES
from jumar.engine.scores import gain_interval, score_interval


@dataclass(frozen=True)
class Release(Generic[C]):
    released: C
    """The working candidate, unless it failed its certificate: then the baseline."""
    working: C
    """Where the climb ended."""
    certified: bool
    """Whether the whole run has proved the gain. Steps that may each err with chance delta do not add up to that."""
    guarantee: str
    calls: int
    certificate: Step | None = None
    before: Interval | None = None
    """The baseline's held-out score (1 - risk), with a 95% interval."""
    after: Interval | None = None
    """The working candidate's."""
    gain: Interval | None = None
    """Their paired difference."""


def release(settings: AscentSettings, bout: Bout[C], certificate: Step | None, ledger: Ledger) -> Release[C]:
    (baseline, baseline_key), (working, working_key) = bout.incumbent, bout.candidate
    if certificate is None:
        is_bounded = RULES[settings.rule].guarantees and settings.run_wide and not settings.stationary
        certified = (settings.rule == "strict" or is_bounded) and working_key != baseline_key
        return Release(working, working, certified, step_guarantee(settings), ledger.calls)
    intervals = []
    if certificate.probes:
        everything = range(len(bout.units))
        groups = [position for position in everything for _ in bout.units[position]]
        old, new = (
            [1 - ledger.scores[probe].risk for probe in bout.probes(side, everything)]
            for side in (bout.incumbent, bout.candidate)
        )
        intervals = [score_interval(old, groups), score_interval(new, groups), gain_interval(old, new, groups)]
    guarantee = f"{_certificate_guarantee(settings, certificate, len(bout.units))} {step_guarantee(settings)}"
    released = working if certificate.accepted else baseline
    return Release(released, working, certificate.accepted, guarantee, ledger.calls, certificate, *intervals)


def step_guarantee(settings: AscentSettings) -> str:
    if settings.rule == "strict":
        steady = " and does not drift" if settings.stationary else ""
        return f"Each step strictly lowered the risk on the gate items, if the verifier is deterministic{steady}."
    if not RULES[settings.rule].guarantees:
        return "Nothing is guaranteed about the single steps."
    if settings.stationary:
        return (
            f"Each step passed a test at the level {settings.delta:g}, but on reused scores that had chosen the "
            "incumbent, so no error rate is guaranteed for the single steps."
        )
    which = "any proposal" if settings.run_wide else "a given proposal"
    return (
        f"The chance that {which} was accepted though {_no_better(settings)} on the gate items (a group counting as "
        f"one) is at most {settings.delta:g}. They steered the climb, so this says nothing of new items."
    )


def _certificate_guarantee(settings: AscentSettings, certificate: Step, units: int) -> str:
    items = f"{certificate.probes:,} held-out items" + (f" in {units:,} groups" if units != certificate.probes else "")
    if certificate.accepted:
        return (
            f"Certified on {items} that nothing was chosen on. If the result were {_no_better(settings)} than the "
            f"baseline on items drawn like those, it would have passed with probability at most {settings.delta:g}."
        )
    cause = {
        "unchanged": "the climb kept no change",
        "outage": f"the verifier was out ({certificate.detail})",
        "budget": "the budget ended before the held-out items were scored",
    }.get(certificate.reason, f"{items} did not prove a gain")
    return f"Not certified: {cause}. The baseline stays the result."


def _no_better(settings: AscentSettings) -> str:
    net = ", net of cost," if settings.cost_penalty else ""
    return (f"no more than {settings.min_gain:g} better" if settings.min_gain else "no better") + net
