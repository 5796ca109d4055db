"""Every job through both interfaces, on a small and a large input: python -m benchmarks.commands [WORD...]

Models are scripts on a loopback server that answers at once, so all of the time is Jumar's own. Each job runs once to
fill the disk caches, then as a Python function in this process, then as a whole command.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import numpy as np

from examples.search.simulated import reply
from examples.swe.make_toy import RIGHT
from jumar.adapters.stand_in import StandInServer
from jumar.experiments.catalog import COMMANDS, load_job
from jumar.experiments.flags import SettingsCommand
from tests.experiments.reflecting.desk import learner, write_tickets
from tests.sdag import world
from tests.swe.replay import replacing, replayer

EXAMPLES = Path(__file__).parents[1] / "examples"
MODEL = "--model stand-in --no-cache --base-url"
POOL = "--labels labels.jsonl --pool pool.yaml --no-cache"
JOBS = [
    "simulate gated --runs 1e4",
    "simulate freeform --runs 3e6",
    "check theorem-2",
    "fit short.csv",
    "fit long.csv",
    "compare old-200.csv new-200.csv",
    "compare old-300000.csv new-300000.csv",
    "tune --trials 10 --runs 2000",
    f"reflect tickets-150.csv {MODEL} {{reflect}}",
    f"reflect tickets-150.csv --no-actors {MODEL} {{reflect}}",
    f"reflect tickets-5000.csv {MODEL} {{reflect}}",
    "play contest --setting hard --seeds 5",
    "play contest --setting many --seeds 200",
    "play overcooked --layout cramped_room --seeds 2 --rounds 5",
    "sdag label questions.jsonl --pool pool.yaml --no-cache --model lawyer",
    "sdag train questions.jsonl --labels labels.jsonl --out router",
    f"experts profile questions.jsonl {POOL} --out profile",
    "sdag route questions.jsonl --router router",
    "sdag ask --data questions.jsonl --router router --profile profile --pool pool.yaml --no-cache",
    f"sdag eval questions.jsonl {POOL} --methods sdag,cascade,vote",
    f"search sums.csv --generations 6 {MODEL} {{search}} --out search",
    f"search sums.csv --generations 6 --no-actors {MODEL} {{search}}",
    f"search sums.csv --generations 30 {MODEL} {{search}}",
    f"search sums.csv --generations 30 --no-actors {MODEL} {{search}}",
    f"agents eval search sums.csv {MODEL} {{search}}",
    "agents list search",
    "agents export search",
    "swe prepare --instances toy",
    "swe eval --instances toy --predictions toy/predictions.jsonl --no-cache",
    "swe validate --instances toy",
    f"swe solve --instances toy {MODEL} {{solve}}",
    "report search",
    "cluster init",
]


def write_inputs(stack: ExitStack) -> dict[str, str]:
    random = np.random.default_rng(1)
    for rows in (200, 300_000):
        for name, chance in (("old", 0.5), ("new", 0.55)):
            table = np.column_stack([np.arange(rows), random.random(rows) < chance])
            np.savetxt(f"{name}-{rows}.csv", table, "%d", ",", header="id,score", comments="")
    for name, runs, rounds in (("short", 4, 60), ("long", 200, 1000)):
        risks = [np.full(runs, 0.7)]
        for _ in range(rounds):
            risks.append(np.where(random.random(runs) < 0.6 * risks[-1] ** 0.7, 0.75, 1) * risks[-1])
        table = [(run, round, risk) for round, row in enumerate(risks) for run, risk in enumerate(row)]
        np.savetxt(f"{name}.csv", table, "%.10g", ",", header="run,round,risk", comments="")
    for count in (150, 5000):
        write_tickets(Path(f"tickets-{count}.csv"), count)
    world.write_rows(Path("questions.jsonl"), world.questions(400))
    world.write_rows(Path("labels.jsonl"), world.labels(400))
    experts = {name: stack.enter_context(StandInServer(world.script(name), models=[name])) for name in world.EXPERTS}
    Path("pool.yaml").write_text(str({"experts": [{"model": n, "base_url": own.url} for n, own in experts.items()]}))
    subprocess.run([sys.executable, EXAMPLES / "swe/make_toy.py", "toy"], check=True, capture_output=True)
    shutil.copy(EXAMPLES / "search/sums.csv", ".")
    play = {"mean.py": "from calc import mean\nassert mean([1, 2]) == 1.5\n"}, [replacing(RIGHT)]
    scripts = {"reflect": learner, "search": reply, "solve": replayer({"should be": play}).complete}
    return {name: stack.enter_context(StandInServer(script)).url for name, script in scripts.items()}


def main(wanted: list[str]) -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(chdir(folder))
        urls = write_inputs(stack)
        for line in JOBS:
            if wanted and not any(word in line for word in wanted):
                continue
            name = next(name for name in COMMANDS if line.startswith(name))
            words = line.format(**urls).split()
            job, fresh = load_job(name), words[: words.index("--out")] if "--out" in words else words
            read = SettingsCommand(name, job.settings).read
            job(**read(words[len(name.split()) :]))
            began = time.perf_counter()
            job(**read(fresh[len(name.split()) :]))
            function = time.perf_counter() - began
            subprocess.run([sys.executable, "-m", "jumar", *fresh], check=True, capture_output=True)
            command = time.perf_counter() - began - function
            title = re.split(" --(model|pool|labels|router|predictions)", line)[0]
            print(f"| `{title}` | {function:.2f} | {command:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
