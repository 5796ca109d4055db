"""A cluster as the Ray Jobs API shows it. Its clients can read each other's jobs, so no variable is ever sent."""

import asyncio
import base64
import io
import logging
import re
import shlex
import sys
import tarfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jumar.cluster.head import BEGIN, END
from jumar.cluster.session import PACKAGE, require_listener
from jumar.engine.concurrent import run_blocking
from jumar.engine.errors import InputError, JumarError

SECONDS_BETWEEN_LOOKS = 0.25
NARRATION = re.compile(r"^(.* Runtime env is setting up\.|Running entrypoint for job .*|Report: /.*)\n", re.MULTILINE)
"""Ray's account of itself, and a path that exists only on the head."""


class Cluster:
    def __init__(self, address: str) -> None:
        require_listener(address, ("http", "https"), "the dashboard's URL, such as http://127.0.0.1:8265")
        from ray.job_submission import JobSubmissionClient

        self.address = address
        with self._talking():
            self._client = JobSubmissionClient(address)
            self._client.list_jobs()  # a wrong token is found now

    def start(self, job: str, command: list[str], parcel: Path | None = None) -> str:
        """Returns Ray's id for this attempt at the job. With no command, the job is resumed."""
        return self._submit(["run", job, *command], {"working_dir": str(parcel)} if parcel else {}, {"jumar_job": job})

    def latest_attempt(self, job: str) -> str | None:
        """None if Ray does not know the job, as after a restart. The head may still have its folder."""
        with self._talking():
            attempts = [own for own in self._client.list_jobs() if (own.metadata or {}).get("jumar_job") == job]
        return max(attempts, key=lambda own: own.start_time or 0).submission_id if attempts else None

    def follow(self, attempt: str) -> None:
        """Copy its output to stderr until it ends."""

        async def copy() -> None:
            async for text in self._client.tail_job_logs(attempt):
                print(NARRATION.sub("", text), end="", file=sys.stderr, flush=True)

        with self._talking():
            run_blocking(copy())

    def wait(self, attempt: str) -> Any:
        """Ray's record of it, once it has ended."""
        with self._talking():
            while not (record := self._client.get_job_info(attempt)).status.is_terminal():
                time.sleep(SECONDS_BETWEEN_LOOKS)
        return record

    def stop(self, attempt: str) -> None:
        with self._talking():
            self._client.stop_job(attempt)
        self.wait(attempt)

    def download(self, job: str, folder: Path) -> None:
        attempt = self._submit(["send", job], {}, {})
        record = self.wait(attempt)
        with self._talking():
            output = self._client.get_job_logs(attempt)
            self._client.delete_job(attempt)
        if END not in output:
            raise InputError(last_error(output) or f"The head could not send {job}: {record.message}")
        packed = base64.b64decode(output.partition(BEGIN)[2].partition(END)[0])
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(folder, filter="data")

    def _submit(self, words: list[str], environment: dict[str, Any], metadata: dict[str, str]) -> str:
        with self._talking():
            return self._client.submit_job(
                entrypoint=shlex.join(["exec", "python", "-m", "jumar.cluster.head", *words]),
                submission_id=f"{words[1]}-{words[0]}-{uuid.uuid4().hex[:6]}",
                runtime_env={"py_modules": [str(PACKAGE)], "excludes": ["__pycache__"], **environment},
                metadata=metadata,
            )

    @contextmanager
    def _talking(self) -> Iterator[None]:
        import aiohttp
        from ray.exceptions import AuthenticationError

        logging.disable(max(before := logging.root.manager.disable, logging.INFO))  # Ray narrates every upload
        try:
            yield
        except AuthenticationError:
            raise InputError(f"The Ray cluster at {self.address} needs its token. Set RAY_AUTH_TOKEN.") from None
        except (OSError, RuntimeError, aiohttp.ClientError, asyncio.IncompleteReadError) as error:
            raise JumarError(f"The Ray cluster at {self.address} did not answer as it should: {error}") from None
        finally:
            logging.disable(before)


def last_error(output: str) -> str | None:
    """The message that a Jumar command ended with."""
    _, found, message = output.rpartition("Error: ")
    return message.strip() if found else None
