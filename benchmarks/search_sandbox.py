"""What the sandbox costs: its overhead, and a whole evaluation beside unsandboxed threads, as the ADAS authors run one.

python -m benchmarks.search_sandbox
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import jumar
from benchmarks.peers import adas_threads
from jumar.adapters.agents.runner import close_sandboxes, run_question
from jumar.adapters.scripted import ScriptedModel
from jumar.engine.adas.answering import HINTS, WORKER, Question, Setup

QUESTIONS, CALLS, LATENCY, ROUNDS = 128, 10, 0.2, 3
AGENT = """def forward(self, taskInfo):
    solver, infos = LLMAgentBase(['thinking', 'answer'], 'Solver'), [taskInfo]
    for turn in range({calls}):
        infos += solver(infos, 'Improve on the answers so far.', turn)
    return infos[-1]
"""
REPLY = json.dumps({"thinking": "Add the two numbers.", "answer": "7"})
SERVER = f"""
import sys
from jumar.adapters.stand_in import StandInServer
with StandInServer({REPLY!r}, latency={LATENCY}) as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""


async def seconds_a_question(calls: int) -> float:
    """One question after another in a warm sandbox, on a model that answers at once."""
    models, setup = {WORKER: ScriptedModel(REPLY)}, Setup("number", HINTS["number"])
    times = []
    for number in range(301):
        began = time.perf_counter()
        question = Question(str(number), {"text": f"What is {number} + 7?"})
        response = await run_question(models, AGENT.format(calls=calls), setup, question)
        times.append(time.perf_counter() - began)
        assert response.calls == calls and not response.error, response
    close_sandboxes()
    return sum(times[1:]) / 300


def side_by_side(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    def timed(work: Callable[[], object]) -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    jumars, threads = map(median, zip(*[(timed(ours), timed(theirs)) for _ in range(ROUNDS)], strict=True))
    print(f"{name}: Jumar {jumars:.2f} s, 48 threads {threads:.2f} s: {threads / jumars:.2f}x as fast", flush=True)


def evaluations(folder: Path, url: str) -> None:
    agent, data = folder / "agent.py", folder / "questions.json"
    agent.write_text(AGENT.format(calls=CALLS))
    data.write_text(json.dumps([{"question": f"What is {n} + {7 - n}?", "answer": 7} for n in range(QUESTIONS)]))

    def function() -> None:
        out = tempfile.mkdtemp(dir=folder)
        done = jumar.agents_eval(agent, data, model="stand-in", base_url=url, cache=False, out=out)
        assert (done.calls, done.agents[0].score) == (QUESTIONS * CALLS, 1)

    def python(*arguments: object) -> None:
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)

    def command() -> None:
        flags = ("--model", "stand-in", "--base-url", url, "--no-cache", "--out", tempfile.mkdtemp(dir=folder))
        python("-m", "jumar", "agents", "eval", agent, data, *flags)

    side_by_side("From Python", function, lambda: adas_threads.evaluate(agent, data, url))
    side_by_side("As commands", command, lambda: python(adas_threads.__file__, agent, data, url))


if __name__ == "__main__":
    alone, calling = (asyncio.run(seconds_a_question(calls)) for calls in (0, CALLS))
    print(f"Warm sandbox: {1000 * alone:.2f} ms a question, {1000 * (calling - alone) / CALLS:.2f} ms a call")
    piped = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVER], **piped) as server, tempfile.TemporaryDirectory() as scratch:
        evaluations(Path(scratch), server.stdout.readline().strip())
