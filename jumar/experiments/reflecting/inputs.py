"""Everything that a run of `jumar reflect` reads, checked before a call is made."""

import inspect
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jumar.adapters.command_scorer import CommandScorer
from jumar.engine import team
from jumar.engine.attempts import Grader, Solo
from jumar.engine.errors import InputError
from jumar.engine.scorers import FORMATS, SCORERS
from jumar.engine.task import Example, Splits, Task, split
from jumar.engine.user_calls import Code, takes_model
from jumar.engine.warehouse import warehouse_task
from jumar.experiments.progress import log
from jumar.experiments.reflecting.settings import ReflectSettings
from jumar.store.memory import Memory
from jumar.store.tasks import read_task
from jumar.store.user_code import UserCode

PASSAGE_CHARACTERS = 80


@dataclass(frozen=True)
class Inputs:
    task: Task
    splits: Splits
    start: Memory
    solo: Solo
    grader: Grader
    team: Code | None
    acting_roles: tuple[str, ...]
    """The roles whose models answer. None do for an agent that calls a model of its own."""
    contents: dict[str, Any]
    """For the run's fingerprints."""


def read_inputs(settings: ReflectSettings) -> Inputs:
    named = settings.scorer if isinstance(settings.scorer, str) and settings.scorer in SCORERS else None
    own_scorer = UserCode.of(settings.scorer, settings.code_timeout) if settings.scorer and not named else None
    agent = UserCode.of(settings.agent, settings.code_timeout) if settings.agent else None
    is_team = bool(agent and inspect.isclass(agent.function()))
    scorer: Code | None = own_scorer
    if own_scorer:
        _check_signature(own_scorer.function(), "score(example, output)", 2)
    elif settings.scorer_command:
        scorer = CommandScorer(settings.scorer_command, str(settings.scorer_folder), settings.code_timeout)
    if is_team and (scorer or named):
        raise InputError("A team is scored by its own `value`, so it takes no scorer.")
    data = warehouse_task(settings.seed) if settings.data is None else settings.data
    task = read_task(data, settings.columns, named, show=settings.show, needs_answers=not (scorer or is_team))
    task = replace(task, labels=()) if is_team else task
    if not agent and (unread := _unread_columns(task, settings)):
        log.info("The model is not shown the columns %s. To show one, give --show.", ", ".join(unread))
    start = _start(settings.memory)
    asked = f"Reply with one of: {', '.join(task.labels)}." if task.labels else "" if scorer else FORMATS[task.scorer]
    instruction = task.instruction if settings.instruction is None else settings.instruction
    if settings.instruction is None and not instruction:
        instruction = start.task
    turns = bool(task.labels) if settings.turns is None else settings.turns
    solo = Solo(" ".join(filter(None, [instruction, asked])), task.labels, turns, agent)
    contents = {
        "data": sorted((e.id, e.prompt, e.answer, e.group, e.references, repr(e.fields)) for e in task.examples),
        "agent": agent and agent.content(),
        "scorer": own_scorer.content() if own_scorer else named,
        "scorer_folder": None,
        "memory": start.memories.key,
    }
    task = replace(task, instruction=instruction)
    splits, grader = _split(task, start, settings), Grader(scorer or task.scorer, task.labels)
    return Inputs(task, splits, start, solo, grader, agent if is_team else None, _roles(agent), contents)


def _unread_columns(task: Task, settings: ReflectSettings) -> list[str]:
    """Those with text as long as a passage, without which a question may make no sense."""
    fields = task.examples[0].fields if task.examples and not settings.show else {}
    return [name for name, cell in fields.items() if isinstance(cell, str) and len(cell) > PASSAGE_CHARACTERS]


def _start(given: Any) -> Memory:
    if not (given is None or isinstance(given, Path | Memory)):
        raise InputError("`memory` takes a path or a jumar.Memory.")
    return Memory.load(given) if isinstance(given, Path) else given or Memory()


def _roles(agent: UserCode | None) -> tuple[str, ...]:
    if agent is None:
        return ("worker",)
    function = agent.function()
    if not inspect.isclass(agent.function()):
        _check_signature(function, "run(example, memory)", 2)
        return ("worker",) if takes_model(function) else ()
    if missing := [name for name in team.METHODS if not hasattr(function, name)]:
        raise InputError(f"A team needs the methods {', '.join(team.METHODS)}. {function.__name__} lacks {missing[0]}.")
    methods = {"worker": function.respond, "orchestrator": function.decompose}
    return tuple(role for role, method in methods.items() if takes_model(method))


def _check_signature(function: Any, wanted: str, count: int) -> None:
    try:
        inspect.signature(function).bind(*range(count), **({"model": None} if takes_model(function) else {}))
    except TypeError:
        raise InputError(f"Your function takes {inspect.signature(function)}. It must be like {wanted}.") from None


def _split(task: Task, start: Memory, settings: ReflectSettings) -> Splits:
    """A group that the starting memory already quotes is train data, whatever its hash says."""
    quoted = {note.text for note in start.notes if note.answer is not None}
    seen = {example.group for example in task.examples if example.prompt in quoted}
    train, gate, test = split(task.examples, settings.seed, settings.train_share, settings.test_share)

    def unseen(examples: list[Example]) -> list[Example]:
        return [example for example in examples if example.group not in seen]

    splits = Splits(train + [example for example in gate + test if example.group in seen], unseen(gate), unseen(test))
    if not all(splits):
        groups = len({example.group for example in task.examples})
        raise InputError(
            f"{task.name} has {len(task.examples)} examples in {groups} groups: too few for train, gate and test "
            "splits. About 150 independent examples are a good start."
        )
    return splits
