"""The calls that each strategy spends on the same candidates, and how often a gain is claimed that is not there.

The real search loop runs, with no sandbox and no Ray: a table stands for each agent's answers.

    python benchmarks/search_calls.py [FIRST_SEED] [DATA_FOLDER]
"""

import asyncio
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from jumar.adapters.scripted import ScriptedModel
from jumar.engine.adas.agent import Agent
from jumar.engine.adas.answering import META, Question, Response, Setup
from jumar.engine.adas.finale import conclude
from jumar.engine.adas.plan import Plan
from jumar.engine.adas.search import Search
from jumar.engine.budget import Budget
from jumar.engine.crew import LocalCrew
from jumar.engine.model import Request
from jumar.engine.scores import mean_interval
from jumar.engine.task import Example, Splits, Task
from jumar.store.runs import Run
from jumar.store.tasks import read_recorded, read_task

SEEDS, SEED_AGENTS, GATE, TRAIN = 20, 7, 800, 16
SHARED_DIFFICULTY = 0.7
EQUAL_SEARCHES = 200


@dataclass
class Outcome:
    calls: int
    """Until the winner is chosen, the meta-agent's included."""
    score: float
    """The winner's, on every question that the search did not use."""
    certified: bool


def program(row: int) -> str:
    return f"def forward(self, taskInfo):\n    return {row}\n"


async def run_search(right: np.ndarray, seed: int, test: int = 0, questions: int = GATE, **settings: Any) -> Outcome:
    """Row n of `right` is the nth agent that is met. Its columns are the train, gate and held-out questions."""
    examples = [Example(str(column), "", "yes") for column in range(TRAIN + questions + max(test, 2))]
    splits = Splits(examples[:TRAIN], examples[TRAIN : TRAIN + questions], examples[TRAIN + questions :])
    task, rows, calls = Task("table", examples), {program(row): row for row in range(len(right))}, 0

    def write(request: Request) -> str:
        return json.dumps({"thought": "", "name": "", "code": program(request.sample % 2**20)})

    async def respond(code: str, question: Question) -> Response:
        nonlocal calls
        calls += 1
        return Response("yes" if right[rows.get(code, 0), int(question.id)] else "no", calls=1, tokens=1)

    async def rehearse(*_: Any) -> Response:
        return Response()

    meta, plan = ScriptedModel(write), Plan(generations=len(right) - SEED_AGENTS, repairs=0, **settings)
    seeds = [Agent.of("", program(row)) for row in range(SEED_AGENTS)]
    setup = Setup.of(task, seed=seed)
    search = Search(plan, task, splits, setup, seeds, LocalCrew({META: meta}), respond, rehearse, Run())
    await search.run()
    await search.choose()
    spent, score = calls + meta.calls, right[rows[search.winner.code], TRAIN + questions :].mean()
    return Outcome(spent, float(score), bool(test) and (await conclude(search, Budget())).certified)


def as_the_paper(right: np.ndarray) -> Outcome:
    """What `--strategy paper` comes to, without its minutes of looping. `main` checks it against the loop."""
    winner = right[:, TRAIN : TRAIN + GATE].sum(1).argmax()
    calls = len(right) * GATE + (len(right) - SEED_AGENTS) * (1 + Plan().reflections)
    return Outcome(calls, float(right[winner, TRAIN + GATE :].mean()), False)


def simulated(skills: np.ndarray, questions: int, random: np.random.Generator) -> np.ndarray:
    shared, own = random.normal(size=questions), random.normal(size=(len(skills), questions))
    return SHARED_DIFFICULTY**0.5 * shared + (1 - SHARED_DIFFICULTY) ** 0.5 * own < ndtri(skills)[:, None]


def recorded(folder: Path) -> np.ndarray:
    examples = read_task(folder / "questions.jsonl.gz").examples
    models = read_recorded(folder / "recorded.jsonl.gz").values()
    return np.array([[answers[each.id] == each.answer for each in examples] for answers in models])


def tables(seed: int, answers: np.ndarray | None) -> Mapping[str, np.ndarray]:
    random = np.random.default_rng(seed)
    found = {
        f"simulated, 37 agents at 50% +- {100 * spread:g}": simulated(random.normal(0.5, spread, 37), 20_000, random)
        for spread in (0.08, 0.03)
    }
    if answers is not None:
        found["MMLU-Pro, 26 recorded models"] = random.permutation(random.permutation(answers), axis=1)
    return found


async def main(first_seed: int, data: Path) -> None:
    answers = recorded(data / "mmlu_pro") if data.is_dir() else None
    outcomes: dict[str, list[list[Outcome]]] = {}
    for seed in range(first_seed, first_seed + SEEDS):
        for name, right in tables(seed, answers).items():
            outcomes.setdefault(name, []).append([as_the_paper(right), await run_search(right, seed)])
    assert await run_search(right, seed, strategy="paper") == as_the_paper(right)
    for name, pairs in outcomes.items():
        (paper_calls, paper_score), (calls, score) = np.mean([[(o.calls, o.score) for o in pair] for pair in pairs], 0)
        gap = mean_interval([100 * (race.score - paper.score) for paper, race in pairs])
        print(
            f"{name}: paper {paper_score:.2%} for {paper_calls:,.0f} calls; race {score:.2%} for {calls:,.0f}. "
            f"{paper_calls / calls:.1f}x fewer, difference {gap} points",
            flush=True,
        )
    claims = 0
    for seed in range(first_seed, first_seed + EQUAL_SEARCHES):
        right = simulated(np.full(15, 0.5), TRAIN + 64 + 200, np.random.default_rng(seed))
        claims += (await run_search(right, seed, test=200, questions=64)).certified
    print(f"15 equally good agents: a gain is claimed in {claims} of {EQUAL_SEARCHES} searches")


if __name__ == "__main__":
    given = [*sys.argv[1:], None, None]
    asyncio.run(main(int(given[0] or 0), Path(given[1] or "../shared/data")))
