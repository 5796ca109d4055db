"""The endpoint's own cost, with stand-in experts: a question's latency, and requests a second beside LiteLLM's proxy.

    python -m benchmarks.experts_endpoint [--router FOLDER] [--litellm EXECUTABLE]

Without a router, one is trained on the example questions. Run LiteLLM with no network: it calls out as it starts.
"""

import argparse
import asyncio
import csv
import json
import os
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiohttp
import psutil

import jumar

QUESTIONS = Path(__file__).parent.parent / "examples" / "sdag" / "questions.csv"
SECONDS_A_CALL = 0.25
REQUESTS, IN_FLIGHT = 1000, 64
KEY = f"sk-{secrets.token_hex(32)}"
HEADERS = {"Authorization": f"Bearer {KEY}"}


@contextmanager
def process(*command: object, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, text=True, **options) as running:
        try:
            yield running
        finally:
            running.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


async def ask(session: aiohttp.ClientSession, model: str, text: str) -> dict:
    body = {"model": model, "messages": [{"role": "user", "content": text}]}
    async with session.post("/v1/chat/completions", json=body, headers=HEADERS, raise_for_status=True) as response:
        return await response.json()


async def when_ready(session: aiohttp.ClientSession, server: subprocess.Popen, model: str) -> None:
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            await ask(session, model, "Ready?")
            return
        except aiohttp.ClientError:
            await asyncio.sleep(0.5)
    sys.exit(f"{server.args[0]} does not answer.")


async def latency(port: int, server: subprocess.Popen) -> None:
    """One question at a time. Its critical path is the longest chain of calls in the graph that it was given."""
    with QUESTIONS.open() as file:
        texts = [row["question"] for row in csv.DictReader(file)]
    texts = [*texts[::2], *(f"{texts[n]} {texts[n - 10]}" for n in range(1, len(texts), 2))]  # half span two subjects
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        await when_ready(session, server, "sdag")
        taken, paths, calls = [], [], []
        for text in texts:
            started = time.perf_counter()
            graph = (await ask(session, "sdag", text))["jumar"]["graph"]
            taken.append(time.perf_counter() - started)
            depths: dict[str, int] = {}
            for node in reversed(graph["nodes"]):
                feeding = [depths[source] for source, target in graph["edges"] if target == node["subject"]]
                depths[node["subject"]] = 1 + max(feeding, default=0)
            paths.append(SECONDS_A_CALL * max(depths.values()))
            calls.append(len(depths))
    excess = [seconds / path - 1 for seconds, path in zip(taken, paths, strict=True)]
    print(
        f"Latency over the critical path, at {SECONDS_A_CALL} s a call and {statistics.fmean(calls):.1f} calls: "
        f"{sum(taken) / sum(paths) - 1:.1%} in all, median {statistics.median(excess):.1%}, worst {max(excess):.1%}"
    )


async def throughput(name: str, port: int, server: subprocess.Popen) -> None:
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:

        async def client(count: int) -> None:
            for number in range(count):
                await ask(session, "quick", f"Question {number}")

        await when_ready(session, server, "quick")
        await asyncio.gather(*(client(2) for _ in range(IN_FLIGHT)))
        watched, count = psutil.Process(server.pid), REQUESTS // IN_FLIGHT * IN_FLIGHT
        wall, cpu = time.perf_counter(), sum(watched.cpu_times()[:2])
        await asyncio.gather(*(client(REQUESTS // IN_FLIGHT) for _ in range(IN_FLIGHT)))
        wall, cpu = time.perf_counter() - wall, sum(watched.cpu_times()[:2]) - cpu
    print(f"{name}: {count / wall:.0f} requests/s, {1000 * cpu / count:.2f} ms of its CPU each", flush=True)


def main(router: Path | None, litellm: str | None) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stand_in = [sys.executable, "-m", "jumar.adapters.stand_in"]
        servers = [stack.enter_context(process(*stand_in, s, stdout=subprocess.PIPE)) for s in (SECONDS_A_CALL, 0)]
        slow, quick = (server.stdout.readline().strip() for server in servers)
        experts = [{"name": name, "model": "stand-in", "base_url": slow} for name in ("first", "second")]
        experts.append({"name": "quick", "model": "stand-in", "base_url": quick, "routed": False, "concurrency": 64})
        (pool := folder / "pool.yaml").write_text(json.dumps(experts))
        router = router or jumar.sdag_train(QUESTIONS, out=folder / "router").out
        jumar.experts_profile(QUESTIONS, pool=pool, router=router, cache=False, out=folder / "profile")
        serve = ["experts", "serve", pool, "--profile", folder / "profile", "--port", port := free_port()]
        keys = {"JUMAR_API_KEY": KEY, "LITELLM_MASTER_KEY": KEY, "LITELLM_LOG": "ERROR"}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | keys}
        with process(sys.executable, "-m", "jumar", *serve, "--out", folder / "run", **quiet) as server:
            asyncio.run(latency(port, server))
            asyncio.run(throughput("Jumar", port, server))
        if litellm:
            entry = {
                "model_name": "quick",
                "litellm_params": {"model": "openai/stand-in", "api_base": quick, "api_key": "-"},
            }
            (config := folder / "litellm.yaml").write_text(json.dumps({"model_list": [entry]}))
            flags = ["--config", config, "--host", "127.0.0.1", "--port", port := free_port()]
            with process(litellm, *flags, **quiet) as server:
                asyncio.run(throughput("LiteLLM", port, server))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--router", type=Path)
    parser.add_argument("--litellm")
    main(**vars(parser.parse_args()))
