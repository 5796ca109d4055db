"""One short loop on SmolLM2-135M for each way of reaching a model. So short a run proves no gain."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

import jumar
from jumar.engine.task import shuffled
from jumar.engine.warehouse import WINGS, warehouse_task
from jumar.store.runs import StoredRun

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def short_loop(out, **settings):
    task = warehouse_task()
    task = replace(task, examples=shuffled(task.examples, 0)[:16])
    tokens = {"worker": {"reply_tokens": 4}, "reflector": {"reply_tokens": 12}}
    result = jumar.reflect(task, rounds=1, batch=2, audit=0, cache=False, out=out, **tokens, **settings)
    assert result.rounds == result.usage["reflector"].calls == 1 <= result.proposals
    assert sum(result.outcomes.values()) == result.splits["test"] and "crashed" not in result.outcomes
    assert all(usage.prompt_tokens > 30 * usage.calls <= 30 * usage.reply_tokens for usage in result.usage.values())
    return StoredRun(out).table("test")


@pytest.fixture
def served(tmp_path):
    """`transformers serve` on loopback, with the weights at hand so that it needs no network."""
    folder = snapshot_download(SMALL, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--device", "cpu", "--dtype", "float32"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    quiet = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    log = tmp_path / "server.log"
    with log.open("w") as file, subprocess.Popen(command, env=os.environ | quiet, stdout=file, stderr=file) as server:
        try:
            while not is_up(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield folder, f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_up(url):
    try:
        return urllib.request.urlopen(url, timeout=5).status == 200
    except OSError:
        return False


def test_a_loop_on_the_embedded_model_in_an_actor(tmp_path, monkeypatch, ray_cluster):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    table = short_loop(tmp_path, model=SMALL, base_url="embedded")
    assert {*table["output_before"], *table["output_after"]} <= set(WINGS)


def test_a_loop_on_a_real_server(tmp_path, served):
    name, url = served
    table = short_loop(tmp_path / "run", model=name, base_url=url, actors=False, concurrency=2)
    assert all(table["output_before"])
