"""Stand-in instances, whose tests only sleep, on three Ray nodes on this machine. One node is killed on the way.

python -m benchmarks.swe_cluster [INSTANCES] [SLOTS]
"""

import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jumar.engine.sandbox import Completed
from jumar.engine.swe.environments import Environment, Held
from jumar.engine.swe.scripts import END, EXIT_CODE, START
from jumar.engine.swe.workspace import FINISHED
from jumar.experiments.swe_eval import SweEvalSettings, evaluate
from jumar.store.runs import StoredRun
from tests.cluster.nodes import Nodes, three_nodes

ENVIRONMENTS, KILL_AT = 100, 0.4


class Sleeper:
    """A provider and its sandbox. An instance's command is `TEST SECONDS STATUS`."""

    def survey(self, environments: Sequence[Environment]) -> dict[str, Held]:
        return {}

    def prepare(self, environment: Environment) -> Held:
        return Held("stand-in", 0)

    @contextmanager
    def open(self, environment: Environment) -> Iterator["Sleeper"]:
        yield self

    def run(self, command: Sequence[str], stdin: bytes, **_: Any) -> Completed:
        if b"( TEST " not in stdin:
            return Completed(0, FINISHED.encode(), 0)
        seconds, status = stdin.decode().partition("( TEST ")[2].split()[:2]
        time.sleep(float(seconds))
        log = f"{START}\n{status} test\n{END}\n{EXIT_CODE}: {int(status != 'PASSED')}\n{FINISHED}"
        return Completed(0, log.encode(), float(seconds))

    def close(self) -> None:
        pass


def kill_midway(nodes: Nodes, journal: Path, count: int, times: list[float]) -> None:
    while not journal.exists() or journal.read_bytes().count(b"\n") < KILL_AT * count:
        time.sleep(0.5)
    times.append(time.time())
    nodes.tell("kill")


def main(count: int = 5000, slots: int = 60) -> None:
    draw = random.Random(0)
    passes = {f"stand-in-{number}": draw.random() < 0.5 for number in range(count)}
    instances = [
        {
            "instance_id": name,
            "image": f"image-{draw.randrange(ENVIRONMENTS)}",
            "patch": name,
            "test_cmd": f"TEST {draw.lognormvariate(-0.3, 0.5):.3f} {'PASSED' if passed else 'FAILED'}",
            "FAIL_TO_PASS": ["test"],
        }
        for name, passed in passes.items()
    ]
    with tempfile.TemporaryDirectory() as folder, three_nodes() as nodes:
        os.environ.update(nodes.environment, JUMAR_CACHE=f"{folder}/cache")
        out, killed = Path(folder, "run"), list[float]()
        threading.Thread(target=kill_midway, args=(nodes, out / "journal.jsonl", count, killed), daemon=True).start()
        given = {"instances": instances, "predictions": "gold", "max_workers": slots}
        began, cpu = time.time(), time.process_time()
        result = evaluate(SweEvalSettings(**given, address=nodes.address, out=out), Sleeper())
        whole, cpu = time.time() - began, time.process_time() - cpu
        runs, failures = (list(StoredRun(out).records(kind)) for kind in ("execution", "failure"))
    once = sum(times == 1 for times in Counter(run["instance"] for run in runs).values())
    found = {True: set(result.resolved_ids), False: set(result.unresolved_ids)}
    print(f"Of {count} verdicts: {once} recorded exactly once, {sum(n in found[p] for n, p in passes.items())} right")
    print(
        f"Killed after {killed[0] - began:.0f} s with {len(failures)} in flight.", Counter(r["node"][:6] for r in runs)
    )
    # The survivors take over the dead node's slots, so there are as many throughout. Lost work counts as idle.
    span = max(run["started"] + run["slot_seconds"] for run in runs) - min(run["started"] for run in runs)
    busy = sum(run["test_seconds"] for run in runs) / slots
    print(f"{slots} slots busy with tests: {busy / span:.1%} of the {span:.1f} s from the first test to the last")
    print(f"Joining Ray and the report included: {busy / whole:.1%} of {whole:.1f} s")
    print(f"The driver's CPU: {cpu / count * 1000:.1f} ms a verdict")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
