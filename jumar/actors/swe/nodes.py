"""The nodes of a Ray cluster, each with one actor of the crew pinned to it."""

from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from jumar.actors.crew import RayCrew


class RayNodes:
    def __init__(self, crew: RayCrew) -> None:
        self._crew = crew

    def cores(self) -> dict[str, int]:
        nodes: list[Any] = ray.nodes()
        return {
            node["NodeID"]: cores for node in nodes if node["Alive"] and (cores := int(node["Resources"].get("CPU", 0)))
        }

    def staff(self, node: str, role: str) -> None:
        self._crew.hire(role, count=1, scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
