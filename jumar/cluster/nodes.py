"""Which nodes a cluster has, and what is on them. Call these inside `ray_session`."""

from collections.abc import Callable, Iterable
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def nodes_with(resource: str) -> dict[str, int]:
    """How much of it each has. Ray goes on listing a node for some seconds after its death."""
    nodes: list[Any] = ray.nodes()  # type: ignore[attr-defined,unused-ignore]
    return {node["NodeID"]: own for node in nodes if node["Alive"] and (own := int(node["Resources"].get(resource, 0)))}


def answering_nodes(resource: str) -> dict[str, int]:
    """`nodes_with`, for a plan that must not count on a dead node."""
    listed = nodes_with(resource)
    return {node: listed[node] for node in on_each(listed, lambda: None)}


def on_each(nodes: Iterable[str], function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """The function's result on each node, less those that are lost meanwhile."""
    task: Any = ray.remote(num_cpus=0)(function)
    places = {node: NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes}
    calls = {node: task.options(scheduling_strategy=place).remote(*arguments) for node, place in places.items()}
    results = {}
    for node, call in calls.items():
        try:
            results[node] = ray.get(call)
        except RayTaskError as error:
            raise error.cause from None
        except RayError:
            continue
    return results
