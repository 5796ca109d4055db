"""Each recipe of the paper's tables runs, cut down, on a stand-in server and on made-up data of the right layout."""

import json
from pathlib import Path

import pytest
import yaml

from jumar.adapters.stand_in import StandInServer
from tests.adas.world import skilled

RECIPES = sorted((Path(__file__).parents[2] / "recipes").glob("adas-*.yaml"))
GRID_PAIR = {"input": [[1]], "output": [[1]]}
ROWS = {
    "drop": lambda n: {"context": f"Passage: {n}\nQuestion: How many? {n}\nAnswer:", "ref_text": "1|one"},
    "gpqa": lambda n: {"Question": n, "Correct Answer": 1} | {f"Incorrect Answer {k}": k + 1 for k in (1, 2, 3)},
    "mmlu": lambda n: {"Question": n, "A": 1, "B": 2, "C": 3, "D": 4, "Answer": "A"},
    "GSM8k": lambda n: {"question": n, "answer": "So\n#### 1"},
}


def write_data(named):
    Path("data").mkdir()
    for number in range(30):
        if "ARC" in named:
            Path(f"data/{number}.json").write_text(
                json.dumps({"train": [GRID_PAIR] * (1 + number), "test": [GRID_PAIR]})
            )
    if "mgsm" in named:
        Path("data/mgsm_en.tsv").write_text("".join(f"Problem {number}\t1\n" for number in range(30)))
    for kind, row in ROWS.items():
        if kind in named:
            Path("data/rows.json").write_text(json.dumps([row(f"Problem {number}") for number in range(30)]))


def reply(request):
    fields = request.schema["properties"]
    code = skilled(1) if "name" in fields else "def transform(grid): return grid"
    return json.dumps({field: code if field == "code" else "1" for field in fields})


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_runs(recipe, cli):
    settings, first_line = yaml.safe_load(recipe.read_text()), recipe.read_text().splitlines()[0]
    command, _, named = first_line.removeprefix("# jumar ").partition(" --config ")
    assert named == f"recipes/{recipe.name}"
    write_data(settings["data"])
    if is_search := command == "search":
        given = ["data", "--generations", 1, "--repairs", 0, "--gate-questions", 2, "--test-questions", 2]
    else:
        archive = [{"code": skilled(number), "fitness": f"95% (0%, 9%) {number}%"} for number in range(6)]
        Path("archive.json").write_text(json.dumps(archive))
        given = ["archive.json", "data", "--limit", 2]
    with StandInServer(reply, models=["gpt-3.5-turbo-0125", "gpt-4o-2024-05-13"]) as server:
        local = ("--base-url", server.url, "--no-actors", "--no-cache", "--json")
        summary = cli(*command.split(), *given, "--config", recipe, *local).json
    scored = [row["gate"] for row in summary["archive"]] if is_search else summary["agents"]
    assert {got["questions"] for got in scored} == {2 * settings["repeats"]}
    assert not any("crashed" in got["outcomes"] for got in scored)
    assert len({request["model"] for request in server.requests}) == 1 + is_search
