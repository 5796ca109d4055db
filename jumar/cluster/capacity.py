"""What a cluster has, and asking its autoscaler for more. Call these inside `ray_session`."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.experimental.internal_kv import internal_kv_get_gcs_client
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from jumar.engine.errors import InputError, JumarError

SECONDS_TO_JOIN = 5.0  # nodes that were started with the job may still be on their way
SECONDS_TO_GROW = 1800.0
MOST_ASKED = 1000  # of an autoscaler, in cores: about what one driver can feed

log = logging.getLogger("jumar")


def present(resource: str) -> int:
    return int(ray.cluster_resources().get(resource, 0))


def can_grow() -> bool:
    """Only nodes that an autoscaler manages have an instance's name. It tells nobody its limits."""
    return any(node.instance_id for node in _status().cluster_resource_state.node_states)


@contextmanager
def reserving(resource: str, amount: int) -> Iterator[None]:
    """Have the autoscaler grow the cluster toward `amount` and keep it there, without waiting for it.

    This holds the resource itself, so it suits actors that ask for none.
    """
    with _demanding([[{resource: 1}]] * min(amount, MOST_ASKED) if can_grow() else []):
        yield


def require(resource: str, amount: float, user: str) -> None:
    """Return once the cluster has this much, busy or not. `user` starts the sentence that says why it cannot."""
    amount, began = math.ceil(amount), time.monotonic()
    if present(resource) >= amount:
        return
    need, grows = f"{user} needs {amount} {resource}{'s' * (amount > 1)}", can_grow()
    if grows:
        log.info("%s. Waiting for the autoscaler.", need)
    # One group for all of it, so that no machine is started for a demand that cannot be met.
    with _demanding([[{resource: 1}] * amount] if grows else []) as groups:
        while (found := present(resource)) < amount:
            waited = time.monotonic() - began
            if any(map(_is_refused, groups)) or (not grows and waited > SECONDS_TO_JOIN):
                reason = "its autoscaler cannot add enough" if grows else "no autoscaler can add more"
                raise InputError(f"{need}. The cluster has {found}, and {reason}.")
            if waited > SECONDS_TO_GROW:
                raise JumarError(f"{need}, and after {waited / 60:.0f} minutes has {found}. `ray status` says why.")
            time.sleep(0.5)


@contextmanager
def _demanding(demands: list[list[dict[str, float]]]) -> Iterator[list[PlacementGroup]]:
    """Unlike `request_resources`, a group ends with the driver, so a killed job leaves no machines running."""
    groups = list(map(placement_group, demands))
    try:
        yield groups
    finally:
        for group in groups:
            remove_placement_group(group)


def _is_refused(group: PlacementGroup) -> bool:
    return any(group.id.hex() in each.details for each in _status().autoscaling_state.infeasible_gang_resource_requests)


def _status() -> Any:
    """As Ray sends it, since its parsed form leaves out what is infeasible."""
    return GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status(timeout_s=30))
