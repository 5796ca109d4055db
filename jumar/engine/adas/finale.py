"""After the search: the winner meets the test split, once, beside the best seed and a vote of the same cost."""

from contextlib import suppress

from pydantic import BaseModel

from jumar.engine.adas.agent import Agent
from jumar.engine.adas.answering import is_grid_task
from jumar.engine.adas.archive import Standing, frontier
from jumar.engine.adas.search import Search
from jumar.engine.adas.seeds import chain_of_thought, self_consistency
from jumar.engine.ascent import Ascent
from jumar.engine.budget import Budget
from jumar.engine.climb import certify
from jumar.engine.interval import Interval
from jumar.engine.probes import BudgetSpent
from jumar.engine.scores import gain_interval
from jumar.engine.task import Example

MARGIN = 0.8
CURVE_QUESTIONS = 128
CURVE_SAMPLES = (3, 5, 9, 17, 33, 65, 129)


class Vote(Standing):
    samples: int


class Finale(BaseModel):
    winner: str
    """The id that the gate split chose."""
    best_seed: str
    certified: bool
    guarantee: str
    before: Standing | None = None
    """The best seed on the test split."""
    after: Standing | None = None
    """The winner on the test split."""
    gain: Interval | None = None
    equal_cost: Vote | None = None
    """Self-consistency on the test split, with as many tokens as the winner."""
    gain_over_equal_cost: Interval | None = None
    frontier: list[str]
    votes: list[Vote]
    """Self-consistency on the gate split, up to the cost of the frontier."""
    search_calls: int
    """The model calls made before the test split was opened."""


async def conclude(search: Search, budget: Budget) -> Finale:
    winner, seed, results = search.winner, search.best_seed, search.results
    standings = {name: got for name in search.lineage.first if (got := search.lineage.standing(name))}
    best = frontier(standings)
    single = standings.get(_vote(search, 1).id)

    def samples_like(name: str) -> int:
        if not single or name not in standings:
            return 1
        return min(max(round(standings[name].tokens / max(single.tokens, 1)), 1), search.setup.sandbox.calls - 1 or 1)

    samples = samples_like(winner.id)
    # Journalled, because a resumed run finds less of the budget left than the first did.
    terms = next(search.journal.records("finale"), None)
    if terms is None:
        costs = [
            standings[name] for name in (winner.id, seed.id, *[search.ascent.start.id] * samples) if name in standings
        ]
        terms = {"questions": _affordable(budget, costs, len(search.splits.test)), "search_calls": budget.total.calls}
        search.journal.append("finale", **terms)
    test = search.splits.test[: terms["questions"]]
    settings = search.plan.gate.model_copy(update={"rule": "always", "budget": None})
    groups = [example.group for example in test]
    last_step = Ascent(
        seed, settings, items=0, held_out=groups, key=lambda agent: agent.id, journal=search.journal, name="final"
    )
    last_step.propose(winner)
    release = await certify(last_step, search.score)
    finale = Finale(
        winner=winner.id,
        best_seed=seed.id,
        certified=release.certified,
        guarantee=release.guarantee,
        gain=release.gain,
        frontier=best,
        votes=[],
        search_calls=terms["search_calls"],
    )
    with suppress(BudgetSpent):
        if release.gain:
            finale.before, finale.after = (results.standing(agent.id, test) for agent in (seed, winner))
            finale.equal_cost = await _vote_on(search, samples, test, "test")
            voted, won = (
                [results.known[a.id, each.id].score for each in test] for a in (_vote(search, samples), winner)
            )
            finale.gain_over_equal_cost = gain_interval(voted, won, groups)
        most = max(samples, *map(samples_like, best), 1)
        for count in sorted({1, samples, most, *(count for count in CURVE_SAMPLES if count < most)}):
            finale.votes.append(await _vote_on(search, count, search.splits.gate[:CURVE_QUESTIONS], "gate"))
    return finale


def _vote(search: Search, samples: int) -> Agent:
    grids = is_grid_task(search.task)
    return self_consistency(samples, search.task.scorer, grids=grids) if samples > 1 else chain_of_thought(grids=grids)


async def _vote_on(search: Search, samples: int, examples: list[Example], split: str) -> Vote:
    results = await search.results.over(_vote(search, samples), examples, split)
    return Vote(**dict(Standing.of(examples, results)), samples=samples)


def _affordable(budget: Budget, costs: list[Standing], wanted: int) -> int:
    """As many test questions as the rest of the budget should pay for. A certificate cut short would be worthless."""
    rooms = (
        (budget.max_calls - budget.total.calls) / max(sum(cost.calls for cost in costs), 1),
        (budget.max_tokens - budget.total.tokens) / max(sum(cost.tokens for cost in costs), 1),
    )
    return max(int(min(wanted, MARGIN * min(rooms))), 1)
