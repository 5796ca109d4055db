"""What Jumar adds to a model call. Each is an attempt of `jumar reflect`: on an actor, journalled, cached and counted.

python benchmarks/model_calls.py rate      a stand-in server with 200 ms latency, beside the bare `openai` client
python benchmarks/model_calls.py cpu       the driver's CPU, with a scripted model in place of the HTTP client
python benchmarks/model_calls.py memory    the driver's peak memory, on the usual job and on ten times that
"""

import argparse
import asyncio
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import jumar
from jumar.adapters.scripted import ScriptedModel
from jumar.cluster.session import ray_session
from jumar.engine.concurrent import gather
from jumar.engine.model import Reply, Request
from jumar.engine.notes import Memories, Note
from jumar.engine.task import Example, Task
from jumar.experiments.job import running
from jumar.experiments.models import open_staff
from jumar.experiments.reflecting.attempts import Attempts
from jumar.experiments.reflecting.inputs import read_inputs
from jumar.experiments.reflecting.settings import ReflectSettings

LATENCY, IN_FLIGHT = 0.2, 128
NOTES = tuple(Note(f"Rule {number}: " + "a short house rule " * 5) for number in range(10))
WORKING = "Some working, of the length that a model writes. " * 20


def questions(count: int) -> Task:
    asked = "A question of a usual length. " * 10
    return Task("sums", [Example(str(n), f"{asked}{n}", str(n % 7)) for n in range(count)], "number")


async def timed(work: Callable[[], Awaitable[Any]], calls: int) -> tuple[float, float]:
    """Calls a second, and this process's CPU in milliseconds a call, Ray's own threads included."""
    began, used = time.perf_counter(), time.process_time()
    await work()
    return calls / (time.perf_counter() - began), 1000 * (time.process_time() - used) / calls


async def through_actors(calls: int, in_flight: int, **model: Any) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        settings = ReflectSettings(data=questions(calls), concurrency=in_flight, out=Path(folder), **model)
        inputs = read_inputs(settings)
        with running("reflect", settings) as run:
            async with open_staff(settings, run, "worker") as staff:
                attempts, examples = Attempts(inputs, staff, run, in_flight), inputs.task.examples
                await attempts.all("worker", Memories(), examples[:in_flight])  # the actor starts
                memories = Memories((*NOTES, Note(folder)))  # new to the cache
                return await timed(lambda: attempts.all("worker", memories, examples), calls)


async def bare_client(calls: int, url: str) -> tuple[float, float]:
    import openai

    slots = asyncio.Semaphore(IN_FLIGHT)
    system = {"role": "system", "content": "\n\n".join(note.text for note in NOTES)}
    async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=openai.DefaultAioHttpClient()) as client:

        async def ask(example: Example) -> None:
            async with slots:
                messages: Any = [system, {"role": "user", "content": example.prompt}]
                await client.chat.completions.create(model="stand-in", messages=messages)

        examples = questions(calls).examples
        await gather(map(ask, examples[:IN_FLIGHT]))
        return await timed(lambda: gather(map(ask, examples)), calls)


def rate(calls: int = 50 * IN_FLIGHT) -> None:
    command = [sys.executable, "-m", "jumar.adapters.stand_in", str(LATENCY)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server, ray_session():
        url = server.stdout.readline().strip()
        results = {
            "jumar, through the actors": asyncio.run(through_actors(calls, IN_FLIGHT, model="stand-in", base_url=url)),
            "the openai client alone": asyncio.run(bare_client(calls, url)),
        }
    for name, (speed, cost) in results.items():
        print(
            f"{name:26} {speed:4.0f} calls/s, {speed * LATENCY / IN_FLIGHT:.1%} of ideal, {cost:.2f} ms of CPU a call"
        )


def cpu() -> None:
    async def measure(in_flight: int) -> tuple[float, float]:
        slots, chance = asyncio.Semaphore(in_flight), random.Random(0)

        async def answer(_: Request) -> Reply:
            async with slots:
                await asyncio.sleep(chance.uniform(0, 2 * LATENCY))  # replies in step would batch too well
            return Reply(f"{WORKING}Answer: 1", prompt_tokens=400, reply_tokens=250)

        return await through_actors(min(40 * in_flight, 20_000), in_flight, model=ScriptedModel(answer, "scripted"))

    with ray_session():
        for in_flight in (32, 128, 1024):
            speed, cost = asyncio.run(measure(in_flight))
            print(f"{in_flight:5} in flight: {speed:5.0f} calls/s, {cost:.2f} ms of CPU a call", flush=True)


def memory(scale: int | None) -> None:
    if scale is None:
        for each in (1, 10):
            subprocess.run([sys.executable, __file__, "memory", "--scale", str(each)], check=True)
        return

    def answer(request: Request) -> Reply:
        is_reflection = request.temperature
        text = f"ADD: Rule {request.sample}." if is_reflection else f"{WORKING}Answer: {len(str(request.messages)) % 7}"
        return Reply(text, prompt_tokens=400, reply_tokens=250)

    with tempfile.TemporaryDirectory() as folder:
        size = {"rounds": 8 * scale, "test_items": 1000 * scale}
        result = jumar.reflect(questions(1000 * scale), model=ScriptedModel(answer), out=folder, **size)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{1000 * scale:,} examples, {result.rounds} rounds, {result.calls:,} calls: {peak:.0f} MiB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["rate", "cpu", "memory"])
    parser.add_argument("--scale", type=int, help="for memory: one job, of this many times the usual size")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["JUMAR_CACHE"] = cache
        memory(given.scale) if given.what == "memory" else {"rate": rate, "cpu": cpu}[given.what]()
