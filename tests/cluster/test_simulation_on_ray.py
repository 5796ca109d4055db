"""One seed, one result: wherever the shards run, and whatever dies on the way."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.cluster.nodes import three_nodes

EXAMPLE = Path(__file__).parents[2] / "examples" / "process.py"
JOB = ["simulate", f"{EXAMPLE}:step", "--set", "slip=0,0.01", "--runs", "3e5", "--seed", "7", "--json"]
JUMAR = [sys.executable, "-m", "jumar"]


def result(*options, prefix=(), **keywords):
    done = subprocess.run([*prefix, *JUMAR, *JOB, *map(str, options)], capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def wait_for_shards(folder, driver, count):
    journal = folder / "journal.jsonl"
    while not journal.exists() or journal.read_bytes().count(b"\n") < count:
        assert driver.poll() is None
        time.sleep(0.005)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return result(
        "--out",
        tmp_path_factory.mktemp("run"),
        "--workers",
        1,
        prefix=["taskset", "-c", str(min(os.sched_getaffinity(0)))],
    )


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_same_bits(unbroken, tmp_path, cli, stop):
    with subprocess.Popen([*JUMAR, *JOB, "--out", tmp_path / "run"], stderr=subprocess.PIPE, text=True) as driver:
        wait_for_shards(tmp_path / "run", driver, 5)
        driver.send_signal(stop)
        assert "Traceback" not in driver.stderr.read()
    assert not (tmp_path / "run" / "summary.json").exists()
    resumed = cli("resume", tmp_path / "run", "--json")
    assert resumed.json == unbroken
    assert "finished shards from the journal" in resumed.stderr
    shards = [(record["plan"], *record["shard"]) for record in map(json.loads, (tmp_path / "run/journal.jsonl").open())]
    assert len(shards) == len(set(shards))


def test_three_nodes_give_the_same_bits_though_one_is_killed(unbroken, tmp_path):
    with three_nodes() as nodes:
        command = [*JUMAR, *JOB, "--out", tmp_path, "--address", nodes.address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=nodes.environment) as driver:
            wait_for_shards(tmp_path, driver, 20)
            driver.send_signal(signal.SIGSTOP)  # so that the job cannot finish before the node is gone
            assert not (tmp_path / "summary.json").exists()
            nodes.tell("kill")
            driver.send_signal(signal.SIGCONT)
            assert json.loads(driver.stdout.read()) == unbroken
        stranger = nodes.environment | {"RAY_AUTH_TOKEN": "not-the-token"}
        refused = subprocess.run([*command, "--out", tmp_path / "b"], env=stranger, capture_output=True, text=True)
    assert refused.returncode == 2
    assert "RAY_AUTH_TOKEN" in refused.stderr


@pytest.mark.skipif(not (shutil.which("strace") and shutil.which("ip")), reason="needs strace and iproute2")
def test_the_embedded_ray_is_silent_and_leaves_no_process(unbroken, tmp_path):
    """In a namespace with loopback alone, so that a failure of this test reaches nobody either."""
    isolate = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("namespaces are not allowed here")
    # strace would wait for whatever was left behind, so the processes are listed from under it.
    script = """ip link set lo up && \
        strace -f --seccomp-bpf -qq -o trace -e trace=connect,bind,sendto,sendmsg,sendmmsg \
        sh -c '"$@" && grep -hs ^Name: /proc/[0-9]*/status > left; exit 0' - "$@"; exit"""
    plain = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "JUMAR_CACHE": os.environ["JUMAR_CACHE"]}
    assert result("--address", "local", prefix=[*isolate, "sh", "-c", script, "-"], env=plain, cwd=tmp_path) == unbroken

    trace = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in trace
    assert set((tmp_path / "left").read_text().split()) <= {"Name:", "sh", "strace", "grep"}
    assert (tmp_path / ".ray" / "auth_token").read_text()


def test_a_wrong_address_fails_at_once(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        done = subprocess.run([*JUMAR, *JOB, "--address", address], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"Error: No Ray cluster answers at {address}")
