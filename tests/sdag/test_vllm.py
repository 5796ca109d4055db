"""Actors that own a stand-in for `vllm serve`."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import openai
import psutil
import pytest

import jumar
from jumar.cluster.vllm import Launch, VllmServer, serve_command
from jumar.engine.placement import ModelFacts
from jumar.engine.pool import Expert
from tests.cluster.nodes import three_nodes
from tests.sdag import world


def starts(folder):
    return [json.loads(line) for line in (folder / "starts.jsonl").read_text().splitlines()]


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def wait_for_no_orphan(folder):
    deadline = time.monotonic() + 90
    while any(is_alive(pid) for start in starts(folder) for pid in start["pids"]):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_command_has_a_private_socket_and_the_plans_figures(tmp_path):
    expert = Expert(model="org/big", tensor_parallel=2, vllm_args=("--dtype", "half"))
    command = " ".join(serve_command(Launch(expert, ModelFacts("abc", 60, 4096, 1), 0.9, "vllm", 60), tmp_path))
    assert command == (
        f"vllm serve org/big --uds {tmp_path}/socket --served-model-name big --revision abc --max-model-len 4096 "
        "--gpu-memory-utilization 0.9000 --tensor-parallel-size 2 --distributed-executor-backend mp "
        "--enable-prefix-caching --dtype half"
    )


def test_a_server_that_cannot_start_gives_its_reason(tmp_path):
    expert = Expert(model=world.write_model(tmp_path / "m", fault="No memory for the cache."))
    server = VllmServer(Launch(expert, ModelFacts("", 1, 4096, 1), 0.5, world.write_vllm(tmp_path), 60))
    with pytest.raises(jumar.JumarError, match=r"ended with 1. ValueError: No memory for the cache.$"):
        asyncio.run(server.start())


def test_a_pool_that_does_not_fit_is_refused_and_runs_in_waves(ray_cluster, tmp_path):
    experts = [world.write_model(tmp_path / name, gigabytes=6) for name in ("lawyer", "biologist")]
    pool = {"gpus": 0, "memory_gb": 10, "vllm": world.write_vllm(tmp_path), "experts": experts}
    given = {"data": world.questions(120), "pool": pool, "cache": False, "out": tmp_path / "run"}
    with pytest.raises(jumar.InputError, match=r"lawyer 7.5 \+ biologist 7.5 = 15.0 GiB.*--waves"):
        jumar.experts_profile(**given)
    summary = jumar.experts_profile(**given, waves=True)
    assert (summary.best["Law"], summary.best["Biology"]) == ("lawyer", "biologist")
    assert [start["name"] for start in starts(tmp_path)] == ["lawyer", "biologist"]
    wait_for_no_orphan(tmp_path)


@pytest.mark.timeout(900)
def test_on_a_cluster_two_experts_share_a_card_survive_kills_and_leave_no_orphan(tmp_path):
    experts = [world.write_model(tmp_path / name, gigabytes=10, seconds=0.3) for name in ("lawyer", "biologist")]
    (tmp_path / "pool.yaml").write_text(
        json.dumps({"memory_gb": 40, "vllm": world.write_vllm(tmp_path), "experts": experts})
    )

    async def ask_through_a_kill(url, pid):
        async with openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0) as client:

            async def ask(number):
                await asyncio.sleep(number / 40)
                if number == 10:
                    os.kill(pid, signal.SIGKILL)
                message = {"role": "user", "content": world.prompt(number)}
                return (
                    (await client.chat.completions.create(model="lawyer", messages=[message]))
                    .choices[0]
                    .message.content
                )

            assert await asyncio.gather(*map(ask, range(20))) == [
                world.reply("lawyer", world.prompt(n)) for n in range(20)
            ]

    def lawyers():
        return [start for start in starts(tmp_path) if start["name"] == "lawyer"]

    with three_nodes() as nodes:
        command = [
            sys.executable,
            "-m",
            "jumar",
            "experts",
            "serve",
            "pool.yaml",
            "--port",
            "0",
            "--address",
            nodes.address,
        ]
        with subprocess.Popen(
            command, cwd=tmp_path, env=nodes.environment, stderr=subprocess.PIPE, text=True
        ) as driver:
            try:
                url = next(found[1] for line in driver.stderr if (found := re.search(r"Serving .* at (\S+)", line)))
                assert [start["cards"] for start in starts(tmp_path)] == ["0", "0"]
                assert all("0.4600" in start["arguments"] for start in starts(tmp_path))
                asyncio.run(ask_through_a_kill(url, lawyers()[-1]["pids"][0]))
                asyncio.run(ask_through_a_kill(url, lawyers()[-1]["actor"]))
                assert len(lawyers()) == 3
            finally:
                driver.kill()
        wait_for_no_orphan(tmp_path)
