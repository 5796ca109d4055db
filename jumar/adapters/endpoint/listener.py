"""The endpoint's socket, and uvicorn on it."""

import asyncio
import socket
from collections.abc import Coroutine
from types import FrameType
from typing import Any, Self

import uvicorn

from jumar.engine.errors import InputError

BACKLOG = 2048
SECONDS_TO_FINISH = 30


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A signal is how serving ends, so it is not raised again. A second one does not wait for requests."""
        self.force_exit, self.should_exit = self.should_exit, True


class Listener:
    """The port is taken at once, so that a busy one is refused before any model loads."""

    def __init__(self, host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=BACKLOG)
        except (OSError, TypeError) as error:
            raise InputError(
                f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
            ) from None
        # Connections inherit it. Without, a reply's body waits 40 ms for its headers to be acknowledged.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}/v1"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    async def serve(self, application: Any, until: Coroutine[Any, Any, object]) -> None:
        """Until a signal comes or `until` ends, whose failure is raised. Requests in flight may finish."""
        config = uvicorn.Config(
            application,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            backlog=BACKLOG,
            timeout_keep_alive=75,  # longer than clients keep a connection, so that none is closed under a request
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
        )
        server, waiting = _Server(config), asyncio.create_task(until)
        waiting.add_done_callback(lambda _: setattr(server, "should_exit", True))
        try:
            await server.serve([self._socket])
        finally:
            waiting.cancel()
            await asyncio.wait([waiting])
        if not waiting.cancelled():
            waiting.result()
