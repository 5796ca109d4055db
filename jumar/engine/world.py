"""The simulated world that gates are tuned in, and its fit to the decisions of a real run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from jumar.engine.bout import Step
from jumar.engine.errors import InputError
from jumar.engine.settings import Count, Settings

FEWEST_DECISIONS = 3
FITTED = ("helpful", "gain", "harm", "shared")
SIZES = (np.arange(32) + 0.5) / 32
"""The midpoints over which a proposal's uniform size is integrated."""


class World(Settings):
    """Every item is fresh and has a 0/1 risk. A proposal's size u is uniform from 0 to 1."""

    r0: float = Field(default=0.65, ge=0, le=1)
    """The starting risk."""
    helpful: float = Field(default=0.5, ge=0, le=1)
    """The share of proposals that help."""
    gain: float = Field(default=0.5, ge=0, le=1)
    """A helpful proposal multiplies the risk R by 1 - gain u."""
    harm: float = Field(default=0.3, ge=0, le=1)
    """Any other adds harm u (1 - R)."""
    shared: float = Field(default=0.5, ge=0, le=1)
    """The share of items on which both sides have the same luck."""
    proposal_calls: Count = Field(default=10, le=10**6)
    """The calls that making a proposal costs."""
    held_out: Count | None = None
    """How many items there are to certify on, if they are limited."""


def proposed_risk(risk: Any, helps: Any, size: Any, gain: Any, harm: Any, xp: Any = np) -> Any:
    return xp.where(helps, risk * (1 - gain * size), risk + harm * size * (1 - risk))


def win_and_loss(incumbent: Any, candidate: Any, shared: Any, xp: Any = np) -> tuple[Any, Any]:
    """The chances that on one item only the incumbent fails, and that only the candidate does."""
    both = shared * xp.minimum(incumbent, candidate) + (1 - shared) * incumbent * candidate
    return incumbent - both, candidate - both


def informative(steps: Sequence[Step]) -> list[Step]:
    """One item, as an exact verifier uses, says nothing of noise."""
    return [step for step in steps if step.split == "gate" and step.probes > 1]


def calibrate(steps: Sequence[Step]) -> World:
    """The most probable world, given each decision's wins and losses. A likelihood is blind to when a gate stopped."""
    from scipy.optimize import minimize
    from scipy.special import expit, logit, logsumexp

    probed = informative(steps)
    gated = {step.ascent for step in probed}  # other arms of the run paid for proposals that no verifier saw
    proposals = [step for step in steps if step.split == "gate" and step.ascent in gated]
    if len(probed) < FEWEST_DECISIONS:
        raise InputError(
            f"Calibration needs {FEWEST_DECISIONS} decisions on several items each, and this run has {len(probed)}. "
            "Run it for longer, or describe the world with flags."
        )
    measured = [[step.probes, step.incumbent_risk, step.candidate_risk, step.disagreement] for step in probed]
    items, old, new, differing = np.array(measured, dtype=float).T[:, :, None]
    wins, losses = items * (differing + old - new) / 2, items * (differing - old + new) / 2
    risks = _pooled_risks(probed)[:, None]
    helps, sizes = np.repeat([True, False], len(SIZES)), np.tile(SIZES, 2)
    usual = logit([getattr(World(), name) for name in FITTED])

    def surprise(logits: Any) -> float:
        helpful, gain, harm, shared = expit(logits)
        win, loss = win_and_loss(risks, proposed_risk(risks, helps, sizes, gain, harm), shared)
        cells = ((wins, win), (losses, loss), (items - wins - losses, 1 - win - loss))
        logs = sum(count * np.log(np.maximum(chance, 1e-12)) for count, chance in cells)
        # A weak pull toward the default world keeps a short run from giving a share of exactly 0 or 1.
        prior = ((logits - usual) ** 2).sum() / 8
        return float(prior - logsumexp(logs + np.log(np.where(helps, helpful, 1 - helpful)), axis=1).sum())

    fitted = expit(minimize(surprise, usual, method="L-BFGS-B", bounds=[(-8, 8)] * len(FITTED)).x)
    return World(
        **{name: round(float(value), 3) for name, value in zip(FITTED, fitted, strict=True)},
        r0=round(float(risks[0, 0]), 3),
        proposal_calls=max(round(sum(step.proposal_calls for step in proposals) / len(probed)), 1),
        held_out=max((step.probes for step in steps if step.split == "test"), default=0) or None,
    )


def _pooled_risks(steps: Sequence[Step]) -> Any:
    """Each decision's incumbent's risk, from all the decisions in which it was the incumbent."""
    totals: dict[tuple[str, str], Any] = defaultdict(lambda: np.array([0.5, 1.0]))
    for step in steps:
        totals[step.ascent, step.incumbent] += [(step.incumbent_risk or 0) * step.probes, step.probes]
    return np.array([np.divide(*totals[step.ascent, step.incumbent]) for step in steps])
