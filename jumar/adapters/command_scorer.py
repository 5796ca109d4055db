"""A user's command as a scorer. The example and the output reach it as JSON on stdin, and never through a shell."""

import json
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from jumar.engine.errors import InputError

SECONDS = 300


@dataclass(frozen=True)
class CommandScorer:
    command: str
    folder: str
    """Where it runs."""

    def __post_init__(self) -> None:
        try:
            if not shlex.split(self.command):
                raise ValueError("it is empty")
        except ValueError as error:
            raise InputError(f"Cannot read the scorer's command: {error}.") from None

    def function(self) -> Self:
        return self

    def __call__(self, example: Mapping[str, Any], output: str) -> Any:
        """It prints a score and any diagnostic, or one JSON object. An exit status is no score: a crash has one."""
        message = json.dumps({**example, "output": output}, default=str).encode()
        try:
            done = subprocess.run(
                shlex.split(self.command),
                input=message,
                capture_output=True,
                cwd=self.folder,
                timeout=SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return 0.0, f"Scoring this output took over {SECONDS} s."
        printed = done.stdout.decode(errors="replace").strip()
        first, _, rest = printed.partition("\n")
        try:
            return json.loads(printed) if printed.startswith("{") else (float(first), rest)
        except ValueError:
            said = done.stderr.decode(errors="replace").strip() or printed
            raise ValueError(f"it printed no score, and ended with status {done.returncode}: {said[-300:]}") from None
