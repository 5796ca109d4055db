"""Run every agent that the ADAS authors published, unchanged and in the sandbox, on a scripted model.

git clone https://github.com/ShengranHu/ADAS && python benchmarks/search_published.py ADAS/results
"""

import sys
import tempfile
from pathlib import Path

import jumar
from jumar.adapters.agents.rehearsal import filling
from jumar.engine.task import Example, Task

FILLER = "1.00"
"""Some agents read a field as a number, and one takes its third character."""
GRIDS = {"train": [{"input": [[1]], "output": [[1]]}], "input": [[1]]}
KINDS = {"arc": ("grid", "[[1]]"), "drop": ("f1", FILLER), "mgsm": ("number", "1")}

if __name__ == "__main__":
    agents = []
    for archive in sorted(Path(sys.argv[1]).glob("*.json")):
        scorer, answer = next((kind for name, kind in KINDS.items() if archive.name.startswith(name)), ("choice", "A"))
        task = Task("made up", [Example(str(n), f"Question {n}", answer, fields=GRIDS) for n in range(3)], scorer)
        with tempfile.TemporaryDirectory() as out:
            agents += (scored := jumar.agents_eval(archive, task, model=filling(FILLER, scorer), out=out).agents)
        for agent in scored:
            print(f"{archive.stem} {agent.number}: {agent.calls:g} calls, score {agent.score:g} {agent.first_error}")
    print(f"{sum(not agent.errors for agent in agents)} of {len(agents)} agents ran with no error")
