"""A cluster that lacks what a job needs either grows, or the job says why it cannot run."""

import json

import pytest
import yaml
from ray.autoscaler._private.fake_multi_node import node_provider

from jumar.cluster import capacity
from jumar.engine.errors import InputError
from tests.cluster.lab import wait_until


def test_what_can_never_come_is_explained(ray_cluster, monkeypatch):
    monkeypatch.setattr(capacity, "SECONDS_TO_JOIN", 0)
    capacity.require("CPU", 1, "A job")
    with pytest.raises(InputError, match=r"The pool needs 99 GPUs\. The cluster has \d+, and no autoscaler"):
        capacity.require("GPU", 99, "The pool")


@pytest.mark.exhaustive
@pytest.mark.timeout(150)
def test_an_autoscaler_is_asked_and_released(bare_lab):
    """Ray's real autoscaler, with its provider that starts nodes as processes."""
    host, head = bare_lab.laptop, node_provider.FAKE_HEAD_NODE_TYPE
    types = {
        name: {"resources": resources | {"object_store_memory": 10**8}, "node_config": {}, "max_workers": most}
        for name, resources, most in [(head, {"CPU": 0}, 0), ("cpu", {"CPU": 1}, 1), ("a100", {"GPU": 2}, 1)]
    }
    # Named as an external one, since Ray's wheel lacks the file of its defaults.
    provider = {"type": "external", "module": f"{node_provider.__name__}.FakeMultiNodeProvider"}
    provider |= {"use_node_id_as_ip": True, "disable_node_updaters": True}
    config = {"cluster_name": "lab", "provider": provider | {"disable_launch_config_check": True}, "auth": {}}
    config |= {"available_node_types": types, "head_node_type": head, "max_workers": 2, "idle_timeout_minutes": 0.1}
    config |= {
        f"{kind}_commands": []
        for kind in ("setup", "head_setup", "worker_setup", "initialization", "head_start_ray", "worker_start_ray")
    }
    config |= {"cluster_synced_files": [], "file_mounts": {}}
    (host.home / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config))
    start = "ray start --head --num-cpus=0 --include-dashboard=false --autoscaling-config=~/ray_bootstrap_config.yaml"
    fake = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    fake |= dict.fromkeys(
        ["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], node_provider.FAKE_HEAD_NODE_ID
    )
    host.run("sh", "-c", f"{start} --node-ip-address={host.address} >log 2>&1", variables=fake)

    def raylets():
        return sum("/raylet/raylet " in line for line in host.processes().values())

    ask = """import sys; from jumar.cluster import capacity, session
with session.ray_session("auto"):
    capacity.require("GPU", int(sys.argv[1]), "The pool")
    print(capacity.present("GPU"))"""
    assert json.loads(host.run("jumar", "simulate", "gated", "--runs", "1e4", "--address", "auto", "--json").stdout)
    assert host.run("python", "-c", ask, 2).stdout == "2\n"
    wait_until(lambda: raylets() == 1, 120, "the nodes to be given back")
    refusal = host.run("python", "-c", ask, 3, status=1).stderr
    assert "The pool needs 3 GPUs. The cluster has 0, and its autoscaler cannot add enough." in refusal
    assert raylets() == 1
