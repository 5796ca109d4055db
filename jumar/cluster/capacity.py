"""What a cluster has, what its autoscaler could add, and asking for it. Call these inside `ray_session`."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray.util.placement_group import placement_group, remove_placement_group

from jumar.engine.errors import InputError, JumarError

SECONDS_TO_JOIN = 5.0  # nodes that were started with the job may still be on their way
SECONDS_TO_GROW = 1800.0

log = logging.getLogger("jumar")


def present(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def attainable(resource: str) -> int:
    """The most that the cluster can have. Only an autoscaler can make that more than is present."""
    from ray._private.state import state

    return max(present(resource), (state.get_max_resources_from_cluster_config() or {}).get(resource, 0))


@contextmanager
def reserving(resource: str, amount: int) -> Iterator[None]:
    """Have the autoscaler grow the cluster toward `amount` and keep it there, without waiting for it.

    This holds the resource itself, so it suits actors that ask for none. Unlike `request_resources`, the demand ends
    with the driver, so a killed job leaves no machines running.
    """
    amount = min(amount, attainable(resource))
    groups = (
        [placement_group([{resource: 1}]) for _ in range(amount)] if attainable(resource) > present(resource) else []
    )
    try:
        yield
    finally:
        for group in groups:
            remove_placement_group(group)


def require(resource: str, amount: float, user: str) -> None:
    """Return once the cluster has this much, busy or not. `user` starts the sentence that says why it cannot."""
    amount, began = math.ceil(amount), time.monotonic()
    while (most := attainable(resource)) < amount:
        if time.monotonic() - began > SECONDS_TO_JOIN:
            limit = f"can grow to {most}" if most > present(resource) else f"has {most}, and no autoscaler can add more"
            raise InputError(f"{user} needs {amount} {resource}{'s' * (amount > 1)}. The cluster {limit}.")
        time.sleep(0.25)
    if present(resource) >= amount:
        return
    log.info("Waiting for the autoscaler to bring the cluster to %d %ss.", amount, resource)
    with reserving(resource, amount):
        while present(resource) < amount:
            if time.monotonic() - began > SECONDS_TO_GROW:
                raise JumarError(
                    f"{user} needs {amount} {resource}s, and after {SECONDS_TO_GROW / 60:.0f} minutes the cluster has "
                    f"{present(resource)}. `ray status` says why."
                )
            time.sleep(1)
