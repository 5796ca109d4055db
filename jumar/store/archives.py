"""Reading agents: from a search's folder, the ADAS authors' JSON, or a Python file."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from jumar.engine.adas.agent import UNREADABLE, Agent, flaw, unfenced
from jumar.engine.adas.archive import Entry
from jumar.engine.errors import InputError, unknown_name
from jumar.engine.interval import Interval
from jumar.store.files import read_text
from jumar.store.runs import SUMMARY, StoredRun

PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?)%")


class Archived(Entry):
    scores: dict[str, Interval] = Field(default_factory=dict)
    """What the archive records, from 0 to 1: `gate` and `test`, or the authors' `fitness`, `test_fitness`..."""


class Archive(BaseModel):
    agents: list[Archived]
    best: str | None = None
    """A finished search's result. In the authors' files, the highest on validation."""
    setup: dict[str, Any] = {}
    """How a search ran its agents."""
    seen: list[str] = []
    """The keys of the questions that a search learnt from or chose on."""

    def select(self, wanted: Sequence[str]) -> list[Archived]:
        """By position, id, name or `best`. With none wanted, all that can be run."""
        return [self._find(each) for each in wanted] or [agent for agent in self.agents if not agent.fault]

    def _find(self, wanted: str) -> Archived:
        if wanted == "best" and not self.best:
            raise InputError(
                "This archive names no best agent. Choose one with --agent; `jumar agents list` shows all."
            )
        key = self.best if wanted == "best" else wanted.strip()
        for field in ("id", "number", "name"):
            found = [agent for agent in self.agents if str(getattr(agent, field)).casefold() == str(key).casefold()]
            if len({agent.id for agent in found}) > 1:
                raise InputError(
                    f"Several agents are called {wanted!r}. Choose by number: {[a.number for a in found]}."
                )
            if found:
                return found[0]
        raise unknown_name("agent", wanted, dict.fromkeys(agent.name for agent in self.agents[:40]))


def read_archive(source: Any) -> Archive:
    """`source` is a run folder, a JSON or Python file, or a list of mappings that have `code`."""
    if not isinstance(source, str | Path):
        return _from_entries(source, "The archive")
    path = Path(source)
    if path.is_dir():
        return _from_run(StoredRun(path))
    text = read_text(path)
    if path.suffix.lower() == ".py":
        return _from_python(text, path)
    try:
        return _from_entries(json.loads(text), str(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not JSON ({error}). Give a search's folder, a JSON archive or a .py file."
        ) from None


def _from_run(run: StoredRun) -> Archive:
    if run.manifest.job != "search":
        raise InputError(f"{run.path} holds a run of `jumar {run.manifest.job}`, and not a search.")
    summary = run.summary() if (run.path / SUMMARY).exists() else {}
    rows = {row["number"]: row for row in summary.get("archive", ())}
    agents = []
    for record in run.records("agent"):
        row = rows.get(record["number"], {})
        scores = {
            name: Interval(estimate=row[name]["score"], **row[name]) for name in ("gate", "test") if row.get(name)
        }
        agents.append(Archived(**record, scores=scores))
    if not agents:
        raise InputError(f"The search in {run.path} has no agent yet.")
    return Archive(agents=agents, best=summary.get("best", {}).get("id"), **next(run.records("setup"), {}))


def _from_python(text: str, path: Path) -> Archive:
    """A file that defines `forward`, or one that `agents export` wrote. Nothing in it is run."""
    if problem := flaw(text):
        raise InputError(f"{path} holds no agent. {problem}")
    constants = {}
    for node in ast.parse(text).body:
        with suppress(*UNREADABLE, TypeError):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                constants[node.targets[0].id] = ast.literal_eval(node.value)
    is_export = isinstance(constants.get("AGENT"), str) and isinstance(constants.get("SETUP"), dict)
    code, setup = (constants["AGENT"], constants["SETUP"]) if is_export else (text, {})
    agent = Archived(**dict(Agent.of(path.stem, code)), number=0)
    return Archive(agents=[agent], best=agent.id, setup=setup)


def _from_entries(entries: Any, origin: str) -> Archive:
    entries = [entries] if isinstance(entries, dict) else entries
    if not isinstance(entries, list | tuple) or not entries:
        raise InputError(f"{origin} must be a list of agents, each with a `name` and its `code`.")
    agents = []
    for number, given in enumerate(entries):
        entry = {str(key).strip().lower(): value for key, value in given.items()} if isinstance(given, dict) else {}
        if not isinstance(entry.get("code"), str):
            raise InputError(f"{origin}: agent {number} has no `code`.")
        name, code, thought = (
            str(entry.get(key) or "").encode(errors="replace").decode() for key in ("name", "code", "thought")
        )
        generation = int(written) if (written := str(entry.get("generation"))).isdecimal() else 0
        scores = {key: got for key, text in entry.items() if "fitness" in key and (got := _fitness(str(text)))}
        agent = Agent.of(name, code if not flaw(code) else unfenced(code), thought)
        agents.append(Archived(**dict(agent), number=number, generation=generation, scores=scores))
    validated = [agent for agent in agents if "fitness" in agent.scores]
    best = max(validated, key=lambda agent: agent.scores["fitness"].estimate, default=None)
    return Archive(agents=agents, best=best.id if best else agents[0].id if len(agents) == 1 else None)


def _fitness(text: str) -> Interval | None:
    """The level, the two bounds and the median. In the published DROP file the median lies outside the bounds."""
    numbers = [round(float(number) / 100, 10) for number in PERCENTAGE.findall(text)]
    return Interval(estimate=numbers[3], low=numbers[1], high=numbers[2]) if len(numbers) == 4 else None
