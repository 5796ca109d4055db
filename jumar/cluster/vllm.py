"""One `vllm serve` process. It listens on a Unix socket in a private folder, and cannot outlive its owner."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from jumar.adapters.openai_server import ServerModel
from jumar.engine.errors import JumarError
from jumar.engine.model import ModelOutage, OnText, Reply, Request
from jumar.engine.placement import ModelFacts
from jumar.engine.pool import Expert
from jumar.engine.roles import Role

ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    # Its workers talk among themselves on loopback, and it looks up no route to find its own address.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
SECONDS_TO_STOP = 10
USUAL_CONCURRENCY = 256
LOG_TAIL = 1500

TETHER = f"""
folder=$1; shift
exec 3<&0
( (trap '' TERM; read -r _ <&3; rm -rf "$folder"; kill -TERM 0; sleep {SECONDS_TO_STOP}; kill -KILL 0) & )
exec "$@" </dev/null 3<&-
"""
"""Runs a command, and ends its whole process group once standard input closes, as it does however the owner dies."""


@dataclass(frozen=True)
class Launch:
    expert: Expert
    facts: ModelFacts
    share: float
    executable: str
    start_seconds: float


def serve_command(launch: Launch, folder: Path) -> list[str]:
    expert = launch.expert
    options = {
        "--uds": folder / "socket",
        "--served-model-name": expert.name,
        "--revision": None if Path(expert.model).is_dir() else launch.facts.revision,
        "--max-model-len": launch.facts.context,
        "--gpu-memory-utilization": f"{launch.share:.4f}",
        "--tensor-parallel-size": expert.tensor_parallel,
        "--distributed-executor-backend": "mp" if expert.tensor_parallel > 1 else None,  # not the Ray around it
        "--chat-template": folder / "template.jinja" if expert.chat_template else None,
    }
    flags = [str(word) for flag, value in options.items() if value is not None for word in (flag, value)]
    return [launch.executable, "serve", expert.model, *flags, "--enable-prefix-caching", *expert.vllm_args]


class VllmServer:
    """A `Host`."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._process: subprocess.Popen[bytes] | None = None

    async def start(self) -> None:
        launch, expert = self._launch, self._launch.expert
        if not shutil.which(launch.executable):
            raise JumarError(f"{launch.executable} was not found. Install 'jumar[vllm]', or set the pool's `vllm`.")
        self._folder = Path(tempfile.mkdtemp(prefix="jumar-vllm-"))
        (self._folder / "template.jinja").write_text(expert.chat_template or "", encoding="utf-8")
        # Ray holds an actor to one thread, which vLLM would inherit. The key is for a server that others can reach.
        inherited = {
            name: value for name, value in os.environ.items() if name not in ("OMP_NUM_THREADS", "VLLM_API_KEY")
        }
        with (self._folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                ["sh", "-c", TETHER, "sh", self._folder, *serve_command(launch, self._folder)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=inherited | ENVIRONMENT,
                start_new_session=True,
            )
        role = Role(
            model=expert.name,
            base_url="http://localhost/v1",
            extra=expert.extra,
            concurrency=expert.concurrency or USUAL_CONCURRENCY,
            timeout=expert.timeout,
            retries=0,
        )
        self._model = ServerModel(role, socket=str(self._folder / "socket"))
        deadline = time.monotonic() + launch.start_seconds
        while not await self.is_healthy(seconds=5):
            if (status := self._process.poll()) is not None or time.monotonic() > deadline:
                ending = f"was not ready in {launch.start_seconds:g} s" if status is None else f"ended with {status}"
                said = _cause((self._folder / "log").read_text(errors="replace"))
                await self.stop()
                raise JumarError(f"vLLM {ending}. {said}")
            await asyncio.sleep(0.1)

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        try:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(process.wait, SECONDS_TO_STOP)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            shutil.rmtree(self._folder, ignore_errors=True)
        await asyncio.to_thread(process.communicate)
        await self._model.close()

    async def is_healthy(self, seconds: float | None = None) -> bool:
        if self._process is None or self._process.poll() is not None:
            return False
        connector = aiohttp.UnixConnector(str(self._folder / "socket"))
        try:
            async with (
                aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(seconds)) as session,
                session.get("http://localhost/health") as response,
            ):
                return response.status == 200
        except (aiohttp.ClientError, OSError):
            return False

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        if self._process is None:
            raise ModelOutage(f"vLLM is not running {self._launch.expert.name}.")
        return await self._model.complete(request, on_text)


def _cause(log: str) -> str:
    """vLLM's last lines only say that its engine failed; the reason comes earlier."""
    errors = dict.fromkeys(
        line[line.rfind("]", 0, line.find("Error: ")) + 1 :].strip() for line in log.splitlines() if "Error: " in line
    )
    return "\n".join(errors)[:LOG_TAIL] or log[-LOG_TAIL:].strip()
