"""The program inside the sandbox. It forks for each question, so that none can touch the next one's state or limits.

The host sends a numbered socket to start a question, and the number alone to end it. Over that socket go lines of JSON.
"""

import gc
import json
import os
import resource
import signal
import socket
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from jumar.adapters.agents.runtime import AGENT_FILE, Episode, Json, apply_transform, compiled, run_agent

NUMBER_BYTES = 8
READY = b"ready\n"
TRANSFORM_SECONDS = 2.0
ERROR_CHARACTERS = 2000
PRACTICE = "forward = lambda self, task: LLMAgentBase(['a'], '')([task], '')[0]"


def serve() -> None:
    host = socket.socket(fileno=3)
    os.close(4)
    setup = json.loads(host.recv(int.from_bytes(host.recv(NUMBER_BYTES, socket.MSG_WAITALL)), socket.MSG_WAITALL))
    sys.path.append(setup["packages"])
    for name in setup["preload"]:
        import_module(name)
    with suppress(OSError):  # if the machine runs out of memory, the kernel should end an agent and not the search
        Path("/proc/self/oom_score_adj").write_text("1000")
    os.write(1, READY)
    _warm_up(setup)
    running: dict[bytes, int] = {}
    while True:
        number, sockets, _, _ = socket.recv_fds(host, NUMBER_BYTES, 1)
        if sockets:
            with suppress(OSError):  # past the process limit, the closed socket tells the host
                running[number] = os.fork()
                if not running[number]:
                    try:
                        host.close()
                        _work(sockets[0], setup)
                    finally:
                        os._exit(0)
            os.close(sockets[0])
            continue
        for pid in [running.pop(key) for key in ([number] if number else list(running)) if key in running]:
            for kill in (os.kill, os.killpg):
                with suppress(OSError):
                    kill(pid, signal.SIGKILL)
        if not number:
            return
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _warm_up(setup: Json) -> None:
    """What Python sets up on first use, every fork would set up again. None of the agent's code runs here."""
    run_agent(PRACTICE, {"text": ""}, Episode(setup, lambda calls: ['{"a": 1}'], apply_transform))
    with suppress(Exception):  # each question will report it
        compiled(setup["code"])
    gc.freeze()


def _work(descriptor: int, setup: Json) -> None:
    os.setpgid(0, 0)
    with tempfile.TemporaryFile(dir="/tmp") as file:  # conda's builds of Python have no `memfd_create`
        printed = os.dup(file.fileno())
    os.dup2(printed, 1)
    os.dup2(printed, 2)
    for limit, value in ((resource.RLIMIT_FSIZE, setup["output"]), (resource.RLIMIT_AS, setup["memory"])):
        with suppress(ValueError):  # the inherited limit is already lower
            resource.setrlimit(limit, (value, value))
    incoming, outgoing, lock = os.fdopen(descriptor, "rb"), os.fdopen(descriptor, "wb", closefd=False), threading.Lock()
    own_pid = os.getpid()

    def send(message: Json) -> None:
        if os.getpid() == own_pid:  # not a copy that the agent forked
            outgoing.write(json.dumps(message).encode() + b"\n")
            outgoing.flush()

    def ask(requests: list[Json]) -> list[str]:
        with lock:
            send({"calls": requests})
            reply = json.loads(incoming.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return list(reply["texts"])

    try:
        question = json.loads(incoming.readline())
        send({})  # the agent's clock starts here
        send({"answer": run_agent(setup["code"], question, Episode(setup, ask, _transform_apart))})
    except BaseException as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == AGENT_FILE]
        where, what = "".join(traceback.format_list(frames[-5:])), "".join(traceback.format_exception_only(error))
        if os.fstat(printed).st_size >= setup["output"]:
            what = f"The agent printed more than {setup['output']:,} bytes."
        elif isinstance(error, MemoryError):
            what = f"MemoryError: the agent used more than {setup['memory'] >> 20:,} MiB."
        send({"error": (where[-ERROR_CHARACTERS:] + what[:ERROR_CHARACTERS]).strip("\n")})


def _transform_apart(code: str, grids: list[Any]) -> tuple[list[Any], str]:
    """A solution that never returns is feedback for the agent, and not its end."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            signal.setitimer(signal.ITIMER_PROF, TRANSFORM_SECONDS)
            with os.fdopen(writing, "w") as pipe:
                json.dump(apply_transform(code, grids), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        written = pipe.read()
    os.waitpid(pid, 0)
    with suppress(ValueError):
        results, error = json.loads(written)
        return results, error
    return [], f"Error: the code crashed, or did not finish in {TRANSFORM_SECONDS:g} seconds."


if __name__ == "__main__":
    serve()
