"""How much workers' outputs interfere, measured from a verifier that scores some or all of them together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Coupling:
    workers: int
    local: float
    """J_loc: the sum of each worker's best payoff alone."""
    kappa: float
    """The most that two outputs together are worth more, or less, than apart."""
    d_max: int
    """The most others that one worker is coupled to."""

    @property
    def slack(self) -> float:
        """Lemma 1: the most by which a move changes the team's value otherwise than the mover's own payoff."""
        return 2 * self.d_max * self.kappa

    @property
    def guarantee(self) -> float:
        """Corollary 1: J_loc - 2.5 N C, under which no equilibrium's value falls."""
        return self.local - 2.5 * self.workers * self.d_max * self.kappa


def measure(value: Callable[[dict[int, Any]], float], outputs: Sequence[Sequence[Any]]) -> Coupling:
    """`value` scores outputs by worker, and `outputs` lists each worker's. Exact if they are all it could give."""
    empty = value({})
    alone = [[value({worker: output}) - empty for output in own] for worker, own in enumerate(outputs)]
    kappa, degrees = 0.0, [0] * len(outputs)
    for one, other in combinations(range(len(outputs)), 2):
        strongest = max(
            abs(value({one: first, other: second}) - empty - alone[one][i] - alone[other][j])
            for (i, first), (j, second) in product(enumerate(outputs[one]), enumerate(outputs[other]))
        )
        if strongest > TOLERANCE:
            kappa = max(kappa, strongest)
            degrees[one] += 1
            degrees[other] += 1
    return Coupling(len(outputs), empty + sum(map(max, alone)), kappa, max(degrees))
