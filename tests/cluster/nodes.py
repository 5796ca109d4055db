"""Three Ray nodes on loopback, in a process of their own, so that the tests' own Ray is not disturbed.

It prints the head's address, and then obeys `kill` and `add` on its input. The end of the input ends the cluster.
"""

import os
import subprocess
import sys
from contextlib import contextmanager

from jumar.cluster.session import EMBEDDED_ENVIRONMENT, private_start


class Nodes:
    def __init__(self, process):
        self.process = process
        self.address = self._answer()
        self.environment = os.environ | EMBEDDED_ENVIRONMENT  # a driver, too, must then keep to loopback

    def tell(self, order):
        print(order, file=self.process.stdin, flush=True)
        self._answer()

    def _answer(self):
        return next(line for line in self.process.stdout if line.startswith("> "))[2:].strip()


@contextmanager
def three_nodes():
    with subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as own:
        yield Nodes(own)


def serve():
    import tempfile

    with tempfile.TemporaryDirectory() as folder, private_start():
        os.environ["RAY_TMPDIR"] = folder  # Ray would otherwise leave this cluster's address for others to find
        from ray.cluster_utils import Cluster

        quick_to_notice = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "_system_config": quick_to_notice})
        # One node claims a GPU that JAX cannot use, as a node without the CUDA plugin would.
        workers = [cluster.add_node(num_cpus=1, num_gpus=gpus) for gpus in (1, 0)]
        print(">", cluster.address, flush=True)
        for order in sys.stdin:
            if order.strip() == "kill":
                cluster.remove_node(workers.pop(), allow_graceful=False)
            else:
                workers.append(cluster.add_node(num_cpus=1))
            print("> done", flush=True)
        cluster.shutdown()


if __name__ == "__main__":
    serve()
