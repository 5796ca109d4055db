"""One agent's sandbox, seen from outside. Whatever comes out of it is checked, since the agent may have written it."""

import asyncio
import importlib.util
import json
import socket
import sys
import sysconfig
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from jumar.adapters.agents.bundle import bundle
from jumar.adapters.agents.guest import NUMBER_BYTES, READY
from jumar.adapters.agents.runtime import Json
from jumar.adapters.sandbox.bubblewrap import Bubblewrap, Mount
from jumar.adapters.sandbox.commands import Unconfined
from jumar.engine.adas.answering import Setup
from jumar.engine.probes import Crash
from jumar.engine.sandbox import MIB, Limits, NoConfinement, Sandbox

MESSAGE_BYTES = 8 * MIB
PRINTED_BYTES = MIB
MEMORIES_IN_ALL = 4
"""All of an agent's questions together may hold this many times the memory of one."""
SPARE_PROCESSES = 32
SECONDS_TO_BEGIN = 60.0
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}


class Call(BaseModel):
    system: str
    user: str
    fields: Annotated[list[str], Field(max_length=100)]
    model: str | None
    temperature: float = Field(ge=0, allow_inf_nan=False)


class _Message(BaseModel):
    calls: list[Call] | None = None
    answer: str | list[str] | None = None
    error: str = "The agent sent a message that means nothing."


class OutOfTime(Crash):
    pass


class Vanished(Crash):
    """A process ended without a word, which may be the machine's doing."""


Ask = Callable[[list[Call]], Awaitable[Json]]
"""Gives the replies' `texts`, or an `error` to raise inside the agent."""


class AgentProcess:
    def __init__(self, code: str, setup: Setup) -> None:
        self._limits, self._numbers = setup.sandbox, 0
        python, packages = Path(sys.executable).resolve(), _numpy_folder().parent
        self._sandbox = open_sandbox(setup)
        self._process = self._sandbox.start([str(python), "-P", "-s", "-S", "-B", "-c", bundle("guest")])
        uses_numpy = "numpy" in code or setup.scorer == "grid"
        given = setup.for_agent() | {
            "code": code,
            "packages": str(packages),
            "preload": ["numpy.random"] if uses_numpy else [],
            "memory": setup.sandbox.memory * MIB,
            "output": PRINTED_BYTES,
        }
        body = json.dumps(given).encode()
        with suppress(OSError):  # `ending` will say why
            self._process.channel.sendall(len(body).to_bytes(NUMBER_BYTES) + body)
        self._process.channel.setblocking(False)

    @property
    def is_alive(self) -> bool:
        """The guest never writes to its channel, so anything to read there is its end."""
        try:
            self._process.channel.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        with suppress(OSError):  # with no confinement, only the guest can end its questions
            self._process.channel.shutdown(socket.SHUT_WR)
            self._process.channel.settimeout(1 if not self._limits.confined else 0)
            self._process.channel.recv(1)
        self._sandbox.close()

    async def answer(self, question: Json, ask: Ask) -> str | list[str]:
        """Raises `Crash`. The clock runs only while the agent has the turn."""
        self._numbers += 1
        number, seconds_left = self._numbers.to_bytes(NUMBER_BYTES), self._limits.seconds
        ours, theirs = socket.socketpair()
        with ours, theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MESSAGE_BYTES)
            try:
                await self._tell(number, theirs)
                theirs.close()
                writer.write(json.dumps(question).encode() + b"\n")
                await self._receive(reader, SECONDS_TO_BEGIN)
                while True:
                    began = time.monotonic()
                    message = await self._receive(reader, seconds_left)
                    seconds_left -= time.monotonic() - began
                    if message.answer is not None:
                        return message.answer
                    if not message.calls:
                        raise Crash(message.error)
                    writer.write(json.dumps(await ask(message.calls)).encode() + b"\n")
            finally:
                writer.transport.abort()
                await self._tell(number)

    async def _tell(self, number: bytes, line: socket.socket | None = None) -> None:
        """A guest that is gone, or that stays deaf, shows itself on the question's own socket."""
        deadline = time.monotonic() + SECONDS_TO_BEGIN
        with suppress(OSError):
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    channel = self._process.channel
                    socket.send_fds(channel, [number], [line.fileno()]) if line else channel.send(number)
                    return
                await asyncio.sleep(0.005)

    async def _receive(self, reader: asyncio.StreamReader, seconds: float) -> _Message:
        try:
            async with asyncio.timeout(seconds):
                return _Message.model_validate_json(await reader.readuntil())
        except TimeoutError:
            limit = self._limits.seconds
            raise OutOfTime(f"The agent ran for more than {limit:g} seconds, apart from model calls.") from None
        except asyncio.LimitOverrunError:
            raise Crash(f"The agent sent a prompt or an answer of more than {MESSAGE_BYTES >> 20} MiB.") from None
        except ValidationError as error:
            problem = error.errors()[0]
            raise Crash(f"The agent sent a bad message: {problem['loc'][-1:]} {problem['msg']}") from None
        except (asyncio.IncompleteReadError, OSError):
            raise self._ending() from None

    def _ending(self) -> Exception:
        if not self.is_alive:
            done = self._process.stop()
            if done.exceeded:
                return Crash(f"The agent's questions together passed the limit on {done.exceeded}.")
            if done.status > 0 and READY not in done.output:  # no agent's code has run, so this must not be its score
                return NoConfinement(f"Python cannot start in the sandbox: {done.text[-500:].strip()}")
        return Vanished("The agent's process ended without an answer.")


def open_sandbox(setup: Setup) -> Sandbox:
    """It shows Python, its standard library and NumPy."""
    wanted = setup.sandbox
    processes = 3 * wanted.questions + SPARE_PROCESSES
    limits = Limits(memory=MEMORIES_IN_ALL * wanted.memory * MIB, processes=processes, output=PRINTED_BYTES)
    if not wanted.confined:
        return Unconfined(limits, ENVIRONMENT)
    python, numpy = Path(sys.executable).resolve(), _numpy_folder()
    library = Path(sysconfig.get_path("stdlib"))
    shown = [python, library.parent, library.parent.resolve(), numpy, numpy.with_name("numpy.libs")]
    return Bubblewrap([Mount(path) for path in dict.fromkeys(shown) if path.exists()], limits, env=ENVIRONMENT)


def _numpy_folder() -> Path:
    found = importlib.util.find_spec("numpy")
    assert found and found.origin
    return Path(found.origin).parent
