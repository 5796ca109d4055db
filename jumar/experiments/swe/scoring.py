"""From verdicts to scores: each model's tally and interval, and the gate on each pair."""

from collections.abc import Collection
from itertools import combinations
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from jumar.engine.comparison import compare_scores
from jumar.engine.interval import Interval
from jumar.engine.scores import score_interval
from jumar.engine.swe.verdicts import UNGRADED, Tally, tally
from jumar.experiments.swe.grading import Verdicts

DELTA = 0.05


class Scored(Tally):
    score: Interval
    """The share of the submitted instances that were resolved. Errors stay in the denominator."""


class Pair(BaseModel):
    old: str
    new: str
    verdict: Literal["better", "worse", "undecided"]
    gain: Interval
    items: int
    """Instances that both were graded on."""
    wins: int
    losses: int


def score_models(ids: Collection[str], verdicts: Verdicts) -> dict[str, Scored]:
    return {
        model: Scored(**dict(tally(ids, own)), score=score_interval([own[name].is_resolved for name in sorted(own)]))
        for model, own in verdicts.items()
    }


def pooled(ids: Collection[str], verdicts: Verdicts) -> dict[str, Any]:
    """The official keys. With several models they count all together, and an id reads MODEL/INSTANCE."""
    if len(verdicts) <= 1:
        return dict(tally(ids, next(iter(verdicts.values()), {})))
    every = {f"{model}/{name}": verdict for model, own in verdicts.items() for name, verdict in own.items()}
    return dict(tally([f"{model}/{name}" for model in verdicts for name in ids], every))


def compare_models(verdicts: Verdicts) -> list[Pair]:
    """The error rate is shared among the pairs, so many models do not make a false winner likelier."""
    pairs, found = list(combinations(verdicts, 2)), []
    for old, new in pairs:
        both = [(verdicts[old][name], verdicts[new][name]) for name in verdicts[old].keys() & verdicts[new].keys()]
        graded = [
            [a.is_resolved, b.is_resolved] for a, b in both if a.outcome not in UNGRADED and b.outcome not in UNGRADED
        ]
        if graded:
            scores = np.array(sorted(graded), float).T
            options: dict[str, Any] = {"bounds": (0, 1), "lower_is_better": False, "min_gain": 0}
            result = compare_scores(scores[0], scores[1], None, delta=DELTA / len(pairs), **options)
            found.append(Pair.model_validate(dict(result) | {"old": old, "new": new}))
    return found
