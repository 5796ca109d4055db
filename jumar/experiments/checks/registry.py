"""Every check, in the paper's order."""

from typing import Any

from jumar.experiments.checks import ambiguous, freeform, games, gated, noisy
from jumar.experiments.checks.base import Check

_IN_ORDER: list[type[Check[Any]]] = [
    games.Lemma1,
    games.Theorem1,
    games.Corollary1,
    freeform.Theorem2,
    freeform.Proposition1,
    freeform.Theorem3,
    freeform.Corollary2,
    freeform.LeaderBound,
    ambiguous.Theorem4,
    gated.Proposition2,
    gated.Theorem5,
    gated.Proposition3,
    noisy.Proposition4,
    gated.Proposition5,
    gated.Remark2,
]
CHECKS = {check.name: check for check in _IN_ORDER}
