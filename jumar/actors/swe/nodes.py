"""The nodes of a Ray cluster, each with one actor of the crew pinned to it."""

from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from jumar.actors.crew import RayCrew
from jumar.cluster.nodes import nodes_with


class RayNodes:
    def __init__(self, crew: RayCrew) -> None:
        self._crew = crew

    def cores(self) -> dict[str, int]:
        return nodes_with("CPU")

    def staff(self, node: str, role: str) -> None:
        self._crew.hire(role, count=1, scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
