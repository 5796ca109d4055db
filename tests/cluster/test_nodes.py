import pytest
import ray

from jumar.cluster import nodes
from jumar.engine.errors import InputError


def test_a_node_that_ray_still_lists_after_its_death_is_left_out(ray_cluster, monkeypatch):
    living = nodes.nodes_with("CPU")
    assert list(living) == [ray.get_runtime_context().get_node_id()]
    monkeypatch.setattr(nodes, "nodes_with", lambda _: living | {ray.NodeID.from_random().hex(): 8})
    assert nodes.answering_nodes("CPU") == living


def test_a_refusal_on_a_node_arrives_as_it_was_written(ray_cluster):
    def refuse():
        raise InputError("No card.")

    with pytest.raises(InputError, match=r"^No card\.$"):
        nodes.on_each(nodes.nodes_with("CPU"), refuse)
