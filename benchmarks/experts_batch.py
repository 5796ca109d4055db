"""A batch of questions on the real CPU pool, against the paper's loop of one call at a time.

    python -m benchmarks.experts_batch QUESTIONS ROUTER_FOLDER [--questions 64] [--loop 8]

Both run on the same loaded models. The loop goes second, so any cached prefix is to its advantage. It takes `--loop` of
the questions, evenly spaced by the work that they took in the batch. Experts are matched at random, so that all three
sizes work: a profile would send nearly everything to one.
"""

import argparse
import asyncio
import time
from pathlib import Path

import numpy as np

from jumar.engine.concurrent import gather
from jumar.engine.sdag.methods import along_graph
from jumar.engine.sdag.profiles import Profile
from jumar.engine.sdag.questions import Question
from jumar.engine.sdag.team import Consultation, Member
from jumar.engine.task import shuffled
from jumar.experiments.pools import check_pool, lay_out, run_pool
from jumar.experiments.sdag.router import Router, routes_of
from jumar.store.pools import read_pool
from jumar.store.tasks import read_task


class OneAtATime:
    def __init__(self, model: object, turn: asyncio.Lock) -> None:
        self.model, self.turn = model, turn

    async def complete(self, *arguments: object) -> object:
        async with self.turn:
            return await self.model.complete(*arguments)


async def main(given: argparse.Namespace) -> None:
    task, pool = read_task(given.data), read_pool("cpu")
    router = Router.read(given.router)
    subjects, names = router.card.subjects, tuple(pool.by_name)
    unranked = Profile.of(subjects, names, np.ones((1, len(subjects))), *np.ones((2, 1, len(names))))
    examples = shuffled(task.examples, seed=1)[: given.questions]
    routes = routes_of(router.predict_texts([example.prompt for example in examples]))
    facts = await check_pool(pool)

    async def measure(name: str, models: dict, rows: list[int]) -> tuple[list[Consultation], float, float]:
        team = {expert: Member(model, facts[expert].context) for expert, model in models.items()}
        asked = [Consultation(team, Question.of(examples[row], task, reply_tokens=given.reply_tokens)) for row in rows]
        wall, cpu = time.perf_counter(), time.process_time()
        await gather(
            along_graph(each, routes[row].graph, unranked, "random") for each, row in zip(asked, rows, strict=True)
        )
        wall, cpu = (time.perf_counter() - wall) / len(rows), (time.process_time() - cpu) / len(rows)
        steps = [step for each in asked for step in each.steps]
        print(
            f"{name}: {len(rows)} questions; for each {wall:.2f} s, {cpu:.2f} s of CPU, {len(steps) / len(rows):.2f} "
            f"calls, {sum(step.reply_tokens for step in steps) / len(rows):.0f} tokens written, "
            f"work {sum(map(work, asked)) / len(rows):.0f}",
            flush=True,
        )
        return asked, wall, cpu

    def work(consultation: Consultation) -> float:
        return sum(step.reply_tokens * facts[step.expert].weights_gb for step in consultation.steps)

    with lay_out(pool, facts, None, actors=False) as layout:
        async with run_pool(layout) as models:
            asked, *batch = await measure("batch", dict(models), list(range(len(examples))))
            by_work = sorted(range(len(asked)), key=lambda row: work(asked[row]))
            rows = [by_work[int((place + 0.5) * len(asked) / given.loop)] for place in range(given.loop)]
            turn = asyncio.Lock()
            _, *loop = await measure("loop", {name: OneAtATime(model, turn) for name, model in models.items()}, rows)
    print(f"The batch is {loop[0] / batch[0]:.1f}x as fast by the clock, and {loop[1] / batch[1]:.1f}x by CPU time.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("router", type=Path)
    parser.add_argument("--questions", type=int, default=64)
    parser.add_argument("--loop", type=int, default=8)
    parser.add_argument("--reply-tokens", type=int, default=256)
    asyncio.run(main(parser.parse_args()))
