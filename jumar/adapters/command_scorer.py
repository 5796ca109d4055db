"""A user's command as a scorer. The example and the output reach it as JSON on stdin, and never through a shell."""

import asyncio
import json
import os
import shlex
import signal
from asyncio.subprocess import PIPE
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from jumar.engine.errors import InputError

AT_ONCE_FOR_A_CORE = 2
"""More would make a slow command, such as a test suite, time out from load alone."""


class CommandScorer:
    """It runs in `folder`, on the driver's machine: another node has neither the command nor its files."""

    patience = None

    def __init__(self, command: str, folder: str, seconds: float) -> None:
        try:
            self._words = shlex.split(command)
            if not self._words:
                raise ValueError("it is empty")
        except ValueError as error:
            raise InputError(f"Cannot read the scorer's command: {error}.") from None
        self._folder, self._seconds = folder, seconds
        self._slots = asyncio.Semaphore(AT_ONCE_FOR_A_CORE * (os.cpu_count() or 1))

    def function(self) -> Self:
        return self

    async def __call__(self, example: Mapping[str, Any], output: str) -> Any:
        """It prints a score and any diagnostic, or one JSON object. An exit status is no score: a crash has one."""
        try:
            status, printed, complaint = await self._run(json.dumps({**example, "output": output}, default=str))
        except TimeoutError:
            return 0.0, f"Scoring this output took over {self._seconds:g} s."
        first, _, rest = printed.partition("\n")
        try:
            return json.loads(printed) if printed.startswith("{") else (float(first), rest)
        except ValueError:
            said = (complaint or printed)[-300:]
            raise ValueError(f"it printed no score, and ended with status {status}: {said}") from None

    async def _run(self, message: str) -> tuple[int, str, str]:
        async with self._slots:
            process = await asyncio.create_subprocess_exec(
                *self._words, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=self._folder, start_new_session=True
            )
            try:
                streams = await asyncio.wait_for(process.communicate(message.encode()), self._seconds)
            finally:
                with suppress(ProcessLookupError):  # with whatever it started, such as a model's endless program
                    os.killpg(process.pid, signal.SIGKILL)
                status = await process.wait()
        printed, complaint = (stream.decode(errors="replace").strip() for stream in streams)
        return status, printed, complaint
