"""What a shard costs the driver, through real Ray actors and a real journal: python -m benchmarks.driver

Two cores cannot hold 1,000 workers. So one actor is given the 2,000 calls in flight that they would have, and shards
are cut small so that it answers them about as fast.
"""

import resource
import tempfile
import time
from unittest.mock import patch

import jumar
from jumar.actors import pool
from jumar.cluster.session import ray_session
from jumar.kernels import ensemble
from jumar.kernels.process import Kernel

WORKERS = 1000


def measure(shards: int) -> float:
    """The CPU seconds of this process, with all of Ray's threads in it."""
    began = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        runs = shards * Kernel.most_lanes
        jumar.simulate("gated", runs=runs, horizon=16, method="step", address="local", workers=1, out=folder)
    return time.process_time() - began


def main() -> None:
    full_shard = ensemble.MOST_SHARD_SECONDS
    with (
        ray_session("local"),
        patch.object(pool, "IN_FLIGHT", pool.IN_FLIGHT * WORKERS),
        patch.object(ensemble, "MOST_SHARD_SECONDS", 1e-9),
    ):
        measure(10)
        for shards in (4000, 40_000):
            each = measure(shards) / shards
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
            workers = full_shard / each
            print(f"{shards:,} shards: {each * 1e3:.2f} ms each, enough for {workers:,.0f} workers; {peak:.0f} MB")


if __name__ == "__main__":
    main()
