"""One deterministic job of each kind, for the lab. Run as a module, it serves their models on loopback."""

import json
import shutil
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from subprocess import PIPE

from tests.cluster.lab import ROOT
from tests.experiments.reflecting.desk import learner, write_tickets


@dataclass(frozen=True)
class Workload:
    words: str
    varying: tuple[str, ...] = ()
    """Keys of the summary that time the run, or count work that a fault makes it repeat."""

    def command(self, urls):
        return self.words.format(**urls).split()

    def decided(self, summary):
        if not isinstance(summary, dict):
            return summary
        return {key: self.decided(value) for key, value in summary.items() if key not in self.varying}


WORKLOADS = {
    "check": Workload("check theorem-5 --set beta=0.52 --set c1=0.5 --set c2=0.38 --runs 4e6"),
    "tune": Workload("tune --trials 8 --runs 1000 --budget 1000 --rule climb"),
    "reflect": Workload(
        "reflect tickets.csv --agent agent.py:run --model stand-in --base-url {reflect} --no-cache --rounds 3 --audit 4"
    ),
    "sdag": Workload(
        "sdag eval questions.jsonl --labels labels.jsonl --pool pool.yaml --encoder encoder --limit 60 --no-cache "
        "--methods sdag,cascade,best-single",
        ("seconds",),
    ),
    "search": Workload(
        "search sums.csv --model stand-in --base-url {search} --generations 6 --no-baselines --no-cache",
        ("calls", "search_calls", "usage"),
    ),
    "swe": Workload(
        "swe eval --instances toy --predictions toy/predictions.jsonl --max-workers 3 --no-cache",
        ("executed", "reused"),
    ),
}


def stage_reflection(folder):
    write_tickets(folder / "tickets.csv")
    (folder / "teams.py").write_text('NAMES = "alder, birch, cedar, hazel"\n')
    (folder / "agent.py").write_text(
        "from teams import NAMES\n\n"
        "def run(example, memory, model):\n"
        '    return model(memory.messages(example.question, f"Reply with one of: {NAMES}."))\n'
    )


def stage_all(host):
    from tests.sdag import world

    stage_reflection(host.home)
    shutil.copy(ROOT / "examples/search/sums.csv", host.home)
    host.run("python", ROOT / "examples/swe/make_toy.py", "toy", 12, 1)
    world.write_rows(host.home / "questions.jsonl", world.questions(400))
    world.write_rows(host.home / "labels.jsonl", world.labels(400))
    world.write_encoder(host.home / "encoder")
    (image := ROOT / ".pytest_cache" / "lab").mkdir(parents=True, exist_ok=True)  # every node has vLLM and the weights
    shutil.rmtree(image / "models", ignore_errors=True)
    experts = [{"name": name, "model": world.write_model(image / "models" / name)} for name in world.EXPERTS]
    (host.home / "pool.yaml").write_text(json.dumps({"gpus": 0, "vllm": world.write_vllm(image), "experts": experts}))


@contextmanager
def serving(host):
    """The models' URLs. They answer on that host's loopback alone, so only a driver there can reach them."""
    with host.start(sys.executable, "-m", __name__, variables={"PYTHONPATH": str(ROOT)}, stdin=PIPE) as server:
        yield json.loads(server.stdout.readline() or sys.exit(server.stderr.read()))


def serve():
    from examples.search.simulated import reply
    from jumar.adapters.stand_in import StandInServer

    with ExitStack() as stack:
        scripts = {"reflect": learner, "search": reply}
        urls = {name: stack.enter_context(StandInServer(script, latency=0.1)).url for name, script in scripts.items()}
        print(json.dumps(urls), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    serve()
