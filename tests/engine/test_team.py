import asyncio
from itertools import combinations, product

import numpy as np
import pytest

from jumar.engine.coupling import measure
from jumar.engine.crew import LocalCrew
from jumar.engine.notes import Memories
from jumar.engine.task import Example
from jumar.engine.team import play
from jumar.store.user_code import UserCode


@pytest.mark.parametrize("seed", range(10))
def test_coupling_is_recovered_and_bounds_every_equilibrium(seed):
    chance = np.random.default_rng(seed)
    local = chance.random((4, 3))
    edges = {pair: chance.uniform(-0.05, 0.05, (3, 3)) for pair in combinations(range(4), 2) if chance.random() < 0.5}

    def value(outputs):
        joint = sum(psi[outputs[i], outputs[j]] for (i, j), psi in edges.items() if i in outputs and j in outputs)
        return 0.25 + joint + sum(local[worker, output] for worker, output in outputs.items())

    coupling = measure(value, [range(3)] * 4)
    assert coupling.kappa == pytest.approx(max((abs(psi).max() for psi in edges.values()), default=0))
    assert coupling.d_max == max(sum(worker in pair for pair in edges) for worker in range(4))
    for profile in product(range(3), repeat=4):
        if all(local[worker].max() - local[worker, output] <= coupling.slack for worker, output in enumerate(profile)):
            assert value(dict(enumerate(profile))) >= coupling.guarantee - 1e-12


@pytest.mark.parametrize(("second_thought", "moves", "score"), [(0.15, 0, 0.15), (0.3, 2, 0.55)])
def test_a_worker_moves_only_for_more_than_the_slack(second_thought, moves, score):
    class Team:
        def decompose(self, example, strategy):
            return [["left", "right"]]

        def respond(self, subtask, workboard, memory):
            return second_thought if workboard else 0.1

        def value(self, example, work):  # kappa is 0.05, so the slack is 0.1
            return sum(output for _, output in work) - 0.05 * (len(work) == 2)

    episode = asyncio.run(play(UserCode.of(Team), LocalCrew(), Memories(), Example("1", "?", ""), 0))
    assert (episode.moves, episode.grade.score) == (moves, pytest.approx(score))
