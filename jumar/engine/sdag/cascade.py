"""The cascade: ask experts best first, weigh their votes, and stop once the lead is clear.

Votes are weighed by a conditional logit fitted at each depth, so experts that err together count for less. A lead is
clear when further experts are not expected to win back the price of their calls. That expectation is a regression,
fitted backwards from the last depth, and the price is set so that the training questions meet the budget.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.special import log_softmax, logit, softmax

from jumar.engine.sdag.profiles import Floats, Profile

Ints = NDArray[np.intp]
NO_ANSWER = -1
MOST_DEPTH = 6
OPEN_OPTIONS = 10
"""Stands for the number of options where a question has none."""
VOTE_PENALTY, STOP_PENALTY = 3.0, 1.0
NEVER = -1e4


@dataclass(frozen=True)
class Queue:
    """For each question, the experts in the order that they would be asked."""

    experts: Ints
    edge: Floats
    """The log odds that each one's answer is right, above the pool's mean."""
    ease: Floats
    """That mean."""
    options: Ints
    pool_size: int

    @classmethod
    def of(cls, profile: Profile, weights: Floats, options: Ints) -> "Queue":
        odds = logit(weights @ profile.precision.T)
        order = np.argsort(-weights @ profile.accuracy.T, axis=1, kind="stable")
        ease = odds.mean(1)
        edge = np.take_along_axis(odds, order, 1) - ease[:, None]
        return cls(order, edge, ease, np.where(options > 0, options, OPEN_OPTIONS), len(profile.experts))


class Tally(NamedTuple):
    leader: Ints
    """The place in the queue of the first to give the leading answer, or NO_ANSWER."""
    chances: Floats
    """That each place's answer is right. A repeated answer is counted at its first place."""


class Cascade(BaseModel):
    budget: float
    price: float
    """The threshold: the accuracy that one more call must be expected to gain."""
    vote_weights: list[list[float]]
    stop_weights: list[list[float]]

    @property
    def depth(self) -> int:
        return len(self.vote_weights)

    def tally(self, queue: Queue, answers: Ints) -> Tally:
        """`answers` holds the votes so far, in the queue's order, as equal numbers for equal answers."""
        features, offsets = _ballots(queue, answers)
        chances = softmax(features @ self.vote_weights[answers.shape[1] - 1] + offsets, axis=1)[:, :-1]
        return Tally(np.where((answers != NO_ANSWER).any(1), chances.argmax(1), NO_ANSWER), chances)

    def is_clear(self, queue: Queue, tally: Tally) -> NDArray[np.bool_]:
        asked = tally.chances.shape[1]
        if asked == self.depth:
            return np.ones(len(tally.leader), bool)
        return _prospects(queue, tally) @ self.stop_weights[asked - 1] <= 0


def depth_for(experts: int, budget: float) -> int:
    """The most experts that one question is put to."""
    return min(experts, max(MOST_DEPTH, int(2 * budget)))


def fit_cascade(queue: Queue, answers: Ints, scores: Floats, budget: float) -> Cascade:
    """`answers` and `scores` are training questions by experts, in the profile's order."""
    depth = depth_for(queue.pool_size, budget)
    order = queue.experts[:, :depth]
    answers, scores = np.take_along_axis(answers, order, 1), np.take_along_axis(scores, order, 1)
    weights = [_fit_votes(queue, answers[:, :asked], scores[:, :asked]) for asked in range(1, depth + 1)]
    voting = Cascade(budget=budget, price=0, vote_weights=weights, stop_weights=[])
    tallies = [voting.tally(queue, answers[:, :asked]) for asked in range(1, depth + 1)]
    # An answer's worth is its chance once every vote is in, which is far less noisy than whether it was right.
    rows = np.arange(len(answers))
    worths = [np.where(tally.leader == NO_ANSWER, 0, tallies[-1].chances[rows, tally.leader]) for tally in tallies]
    prospects = [_prospects(queue, tally) for tally in tallies[:-1]]
    cheap, dear = 0.0, 4.0
    for _ in range(24):
        middle = (cheap + dear) / 2
        cheap, dear = (middle, dear) if _fit_stops(prospects, worths, middle)[1] > budget else (cheap, middle)
    return voting.model_copy(update={"price": dear, "stop_weights": _fit_stops(prospects, worths, dear)[0]})


def _ballots(queue: Queue, answers: Ints) -> tuple[Floats, Floats]:
    """The features and offset of each place's answer, and last of all the answers that nobody gave."""
    asked = answers.shape[1]
    agrees = (answers[:, :, None] == answers[:, None, :]) & (answers != NO_ANSWER)[:, :, None]
    is_first = agrees.any(2) & (agrees.argmax(2) == np.arange(asked))
    voter = np.stack(np.broadcast_arrays(queue.edge[:, :asked], 1.0, queue.ease[:, None]), axis=2)
    summed = agrees @ np.concatenate([voter, np.eye(queue.pool_size)[queue.experts[:, :asked]]], axis=2)
    features = np.pad(np.concatenate([summed, voter[:, :, 1:]], axis=2), ((0, 0), (0, 1), (0, 0)))
    unnamed = np.log(np.maximum(queue.options - is_first.sum(1), 1e-3))
    return features, np.column_stack([np.where(is_first, 0, NEVER), unnamed])


def _fit_votes(queue: Queue, answers: Ints, scores: Floats) -> list[float]:
    from scipy.optimize import minimize

    features, offsets = _ballots(queue, answers)
    is_right = np.column_stack([scores > 0.5, np.ones(len(scores), bool)]) & (offsets > NEVER)
    rows, truth = np.arange(len(answers)), is_right.argmax(1)
    prior = np.zeros(features.shape[2])
    prior[:2] = 1  # with few questions, a vote weighs its log odds
    flat, observed = features.reshape(-1, len(prior)), features[rows, truth].sum(0)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs, drift = log_softmax((flat @ weights).reshape(offsets.shape) + offsets, axis=1), weights - prior
        slope = np.exp(logs).ravel() @ flat - observed + VOTE_PENALTY * drift
        return VOTE_PENALTY * (drift @ drift) / 2 - logs[rows, truth].sum(), slope

    return minimize(loss, prior, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x.tolist()


def _prospects(queue: Queue, tally: Tally) -> Floats:
    """What bears on the gain from going on: the lead, and the strength of those still to ask. All pairs' products."""
    asked = tally.chances.shape[1]
    second, first = np.sort(np.pad(tally.chances, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    waiting = queue.edge[:, [asked, min(asked + 1, queue.pool_size - 1)]]
    plain = np.column_stack([np.ones(len(first)), first, second, tally.leader == NO_ANSWER, queue.ease, waiting])
    left, right = np.triu_indices(plain.shape[1])
    return plain[:, left] * plain[:, right]


def _fit_stops(prospects: list[Floats], worths: list[Floats], price: float) -> tuple[list[list[float]], float]:
    """Each depth's regression of the net gain from going on, and the mean calls that result."""
    value, calls = worths[-1], np.ones(len(worths[-1]))
    fitted: list[list[float]] = []
    for features, worth in zip(prospects[::-1], worths[-2::-1], strict=True):
        penalty = STOP_PENALTY * np.diag(np.arange(features.shape[1]) > 0)
        weights = np.linalg.solve(features.T @ features + penalty, features.T @ (value - price - worth))
        goes_on = features @ weights > 0
        value, calls = np.where(goes_on, value - price, worth), np.where(goes_on, calls + 1, 1)
        fitted.insert(0, weights.tolist())
    return fitted, float(calls.mean())
