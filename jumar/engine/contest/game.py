"""The rules, the four settings, and the baselines that need no agent."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

HIGHEST, SUBMISSIONS, EPSILON = 10, 3, 0.1

Setting = Literal["easy", "hard", "many", "drift"]
Baseline = Literal["oracle", "uniform", "random", "epsilon-greedy"]
Shares = tuple[float, ...]


@dataclass(frozen=True)
class Game:
    first_caps: tuple[int, ...]
    rounds: int
    shift: int | None = None
    """The round from which `later_caps` hold."""
    later_caps: tuple[int, ...] = ()

    @property
    def workers(self) -> int:
        return len(self.first_caps)

    def caps(self, round: int) -> tuple[int, ...]:
        return self.later_caps if self.shift is not None and round >= self.shift else self.first_caps

    @property
    def best(self) -> int:
        return sum(max(self.caps(round)) for round in range(self.rounds))

    @property
    def ceiling(self) -> float:
        """The most that can be expected by agents who know nothing in the first round, and of a shift only after it."""
        lost = max(self.first_caps) - sum(self.first_caps) / self.workers
        if self.shift is not None:
            lost += max(self.later_caps) - reward(all_on_best(self.first_caps), self.later_caps)
        return self.best - lost


GAMES: dict[Setting, Game] = {
    "easy": Game((3, 5, 8), 15),
    "hard": Game((6, 7, 8), 20),
    "many": Game((2, 4, 5, 6, 7, 9), 20),
    "drift": Game((3, 5, 8), 20, shift=10, later_caps=(9, 5, 4)),
}


def repaired(shares: Any, workers: int) -> Shares:
    """Negative and non-finite shares become 0 and the rest are rescaled. What is no allocation at all is uniform."""
    is_list = isinstance(shares, list | tuple) and len(shares) == workers
    kept = [share if isinstance(share, int | float) and 0 < share < 1e300 else 0 for share in shares] if is_list else []
    total = math.fsum(kept)
    return tuple(share / total for share in kept) if total else (1 / workers,) * workers


def all_on_best(values: Sequence[float]) -> Shares:
    best = max(range(len(values)), key=values.__getitem__)
    return tuple(float(worker == best) for worker in range(len(values)))


def reward(shares: Shares, efforts: Sequence[int]) -> float:
    return math.fsum(share * effort for share, effort in zip(shares, efforts, strict=True))


def baseline(name: Baseline, game: Game, seed: int) -> Iterator[Shares]:
    """Each round's allocation. Workers play their true caps."""
    uniform, chance = repaired(None, game.workers), random.Random(seed)
    best_seen = game.caps(0)
    for round in range(game.rounds):
        if name == "oracle":
            yield all_on_best(game.caps(round))
        elif name == "random":
            yield tuple(np.random.default_rng([seed, round]).dirichlet(np.ones(game.workers)).tolist())
        elif name == "uniform" or round == 0 or chance.random() < EPSILON:
            yield uniform
        else:
            yield all_on_best(best_seen)
        best_seen = tuple(map(max, best_seen, game.caps(round)))
