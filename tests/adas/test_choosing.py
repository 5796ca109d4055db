"""How well a search chooses and how seldom it claims too much, on tables of answers and with no sandbox."""

import asyncio

import numpy as np

from benchmarks.search_calls import TRAIN, run_search, simulated
from jumar.engine.adas.agent import Agent
from jumar.engine.adas.plan import RaceSettings
from jumar.engine.adas.playoff import play_off
from jumar.engine.probes import BudgetSpent, Outcome


def stages_of(right, tokens=None, budget=np.inf, **settings):
    agents, asked = [Agent.of("", f"row = {row}") for row in range(len(right))], set()

    async def score(probe):
        asked.add(place := (agents.index(probe.candidate), probe.item))
        if len(asked) > budget:
            raise BudgetSpent
        return Outcome(1 - float(right[place]), tokens[place[0]] if tokens else 0)

    stages = asyncio.run(play_off(agents, right.shape[1], RaceSettings(**settings), score))
    rows = {agent.id: row for row, agent in enumerate(agents)}
    return [(stage.questions, [rows[name] for name in stage.agents]) for stage in stages]


def test_the_play_off_recovers_from_a_lucky_start_and_stops_when_one_is_left():
    right = np.zeros((3, 800), bool)
    right[0, :33] = right[1, 1:] = True
    assert stages_of(right) == [(32, [0, 1, 2]), (64, [1, 0])]
    assert stages_of(right, budget=100) == [(32, [0, 1, 2])]


def test_of_equals_the_leader_stays_unless_cost_counts():
    right = np.ones((2, 40), bool)
    assert stages_of(right, [900, 100]) == [(32, [0, 1]), (40, [0, 1])]
    assert stages_of(right, [900, 100], cost_penalty=0.1, max_cost=1000)[-1][1][0] == 1


def test_a_race_finds_what_the_paper_finds_for_far_fewer_calls():
    random = np.random.default_rng(0)
    right = simulated(random.permutation([*np.linspace(0.3, 0.55, 19), 0.62]), 4000, random)
    race = asyncio.run(run_search(right, 0))
    assert race.score == right[:, TRAIN + 800 :].mean(1).max() and race.calls < 20 * 800 / 5


def test_a_winner_that_was_only_lucky_is_not_claimed():
    """Agent 8 is right on every gate question, and no better than the seeds on the rest."""
    claims = 0
    for seed in range(20):
        right = simulated(np.full(9, 0.5), TRAIN + 32 + 100, np.random.default_rng(seed))
        right[8, : TRAIN + 32] = True
        claims += asyncio.run(run_search(right, seed, test=100, questions=32)).certified
    assert claims <= 1
    right[8] = True
    assert asyncio.run(run_search(right, 0, test=100, questions=32)).certified
