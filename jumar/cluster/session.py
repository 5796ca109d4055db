"""The one way that Jumar gets a Ray: reuse the caller's, join a cluster, or embed a private one."""

import logging
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from jumar.engine.errors import InputError, JumarError

LOCAL = "local"
PACKAGE = Path(__file__).parent.parent
"""Sent to a cluster with each job, so that every node runs the driver's version."""
SECONDS_TO_CONNECT = 5
OBJECT_STORE_BYTES = 256 << 20  # results stream to the driver, so Ray's default of a third of the memory is waste

EMBEDDED_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback, and look up no route
    "RAY_USAGE_STATS_ENABLED": "0",
}

log = logging.getLogger("jumar")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_cluster(address: str | None) -> bool:
    """Whether a Ray was asked for or is at hand, so that there is no start-up to weigh."""
    ray = sys.modules.get("ray")
    return bool(address or os.environ.get("RAY_ADDRESS") or (ray and ray.is_initialized()))


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Ray is connected inside. What this started, it ends; the caller's own Ray is left as it was."""
    with patch.dict(os.environ, RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"):  # or `uv run` uploads the working folder
        import ray

    if ray.is_initialized():
        connected = ray.get_runtime_context().gcs_address
        if address not in (None, LOCAL, "auto", connected):
            raise InputError(f"This process is already connected to Ray at {connected}, so it cannot use {address}.")
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or LOCAL
    with ExitStack() as stack:
        if address == LOCAL:
            stack.enter_context(private_start())
        if threading.current_thread() is threading.main_thread():  # Ray takes over SIGTERM
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.callback(ray.shutdown, wait_for_processes=True)
        quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
        if address == LOCAL:
            _embed(quiet)
        else:
            _join(address, quiet)
        try:
            yield
        except ray.exceptions.RayError as error:
            if isinstance(error, ray.exceptions.RayTaskError):  # the fault is in the code that ran
                raise
            raise JumarError(f"Ray lost part of the job. `jumar resume` continues it. {error}") from error


@contextmanager
def private_start() -> Iterator[None]:
    """Ray nodes started inside listen on loopback alone and contact no outside address.

    With the dashboard off, Ray still starts its process to gather usage statistics, and that asks cloud metadata
    addresses who hosts the machine. No setting stops it, so the process is not started. Should Ray rename these
    internals, the patches raise before anything runs.
    """
    from ray._private import ray_constants
    from ray._private.node import Node

    with (
        patch.dict(os.environ, EMBEDDED_ENVIRONMENT),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # read at import, which may be long past
        patch.object(Node, "start_api_server", _start_no_dashboard),
    ):
        yield


def _start_no_dashboard(node: Any, **_: Any) -> None:
    node._webui_url = ""


def _embed(options: dict[str, Any]) -> None:
    import ray

    log.info("Starting Ray on this machine.")
    try:
        with warnings.catch_warnings():  # JAX warns of every fork, but Ray's go straight on to an exec
            warnings.filterwarnings("ignore", r"os\.fork\(\) was called", RuntimeWarning)
            ray.init(LOCAL, include_dashboard=False, object_store_memory=OBJECT_STORE_BYTES, **options)
    except Exception as error:  # Ray raises a bare one when a busy machine is too slow
        raise JumarError(f"Ray did not start on this machine: {error}") from error


def _join(address: str, options: dict[str, Any]) -> None:
    import ray

    if address != "auto":
        require_listener(address, ("", "ray"), "a Ray head's HOST:PORT, `auto` or `local`")
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" not in os.environ:  # a submitted job has brought its code already
        options = options | {"runtime_env": {"py_modules": [str(PACKAGE)]}}
    try:
        ray.init(address, **options)
    except ray.exceptions.AuthenticationError:
        raise InputError(f"The Ray cluster at {address} needs its token. Set RAY_AUTH_TOKEN.") from None
    except (ConnectionError, RuntimeError) as error:
        raise JumarError(f"Cannot join the Ray cluster at {address}: {error}") from None


def require_listener(address: str, schemes: tuple[str, ...], expected: str) -> None:
    """Ray itself would retry a wrong address for minutes."""
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        port = place.port or {"http": 80, "https": 443}.get(place.scheme)
        if place.scheme not in schemes or not place.hostname or not port:
            raise ValueError
        socket.create_connection((place.hostname, port), SECONDS_TO_CONNECT).close()
    except ValueError:
        raise InputError(f"--address takes {expected}, not {address!r}.") from None
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
