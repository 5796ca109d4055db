"""What an agent's code sees: `Info`, `LLMAgentBase`, `parallel`, and on grid tasks the members of `self`.

The standard library alone may be imported here, because this text also runs in the sandbox and in exported files.
"""

import copy
import hashlib
import json
import linecache
import random
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

AGENT_FILE = "<agent>"
DEFAULT_MODEL = "gpt-3.5-turbo-0125"
"""The published agents' default. It stands for whichever model the agent is run on."""
CODE_HINT = (
    "Python source that defines `transform(grid)`, from the input grid to the output, each a list of lists of ints"
)

Json = dict[str, Any]


class Info(NamedTuple):
    name: str
    author: str
    content: Any
    iteration_idx: int


class Episode:
    """One agent's work on one question. `ask` turns requests into replies' texts, and `transform` runs grid code."""

    def __init__(
        self,
        setup: Json,
        ask: Callable[[list[Json]], list[str]],
        transform: Callable[[str, list[Any]], tuple[list[Any], str]],
    ) -> None:
        self.setup, self.ask, self.transform = setup, ask, transform
        self._agents = 0
        self._lock = threading.Lock()

    def new_id(self) -> str:
        """Ids appear in prompts, so random ones would defeat the reply cache."""
        with self._lock:
            self._agents += 1
            return hashlib.sha256(str(self._agents).encode()).hexdigest()[:4]


class LLMAgentBase:
    episode: Episode

    def __init__(
        self,
        output_fields: list[str],
        agent_name: str,
        role: str = "helpful assistant",
        model: str = DEFAULT_MODEL,
        temperature: float = 0.5,
    ) -> None:
        self.output_fields, self.agent_name, self.role = output_fields, agent_name, role
        self.model, self.temperature = model, temperature
        self.id = self.episode.new_id()

    def __repr__(self) -> str:
        return f"{self.agent_name} {self.id}"

    def __call__(self, input_infos: Iterable[Any], instruction: str, iteration_idx: int = -1) -> list[Info]:
        return self.query(input_infos, instruction, iteration_idx)

    def query(self, input_infos: Iterable[Any], instruction: str, iteration_idx: int = -1) -> list[Info]:
        return parallel([(self, input_infos, instruction, iteration_idx)])[0]

    def generate_prompt(self, input_infos: Iterable[Any], instruction: str) -> tuple[str, str]:
        wanted = json.dumps({field: self._hint(field) for field in self.output_fields}, ensure_ascii=False)
        system = f"You are a {self.role}. Reply with one JSON object that has exactly these keys: {wanted}"
        infos = [input_infos] if isinstance(input_infos, Info) else input_infos
        return system, "".join(self._block(info) for info in infos if isinstance(info, Info)) + str(instruction)

    def _hint(self, field: str) -> str:
        if "answer" in field:
            return str(self.episode.setup["hint"])
        return CODE_HINT if "code" in field and self.episode.setup["scorer"] == "grid" else f"your {field}"

    def _block(self, info: Info) -> str:
        is_grid = isinstance(info.content, list) and self.episode.setup["scorer"] == "grid"
        content = _text(info.content) if is_grid else info.content
        if info.name == "task":
            return f"# Task\n{content}\n\n"
        turn = "" if info.iteration_idx == -1 else f" #{info.iteration_idx + 1}"
        return f"## {info.name}{turn}, by {info.author}{' (you)' * (info.author == repr(self))}\n{content}\n\n"


def parallel(calls: Iterable[Sequence[Any]]) -> list[list[Info]]:
    """Make independent calls at once. Each is `(agent, input_infos, instruction)`, and may add an `iteration_idx`."""
    requests, stamps = [], []
    for agent, infos, instruction, *turn in calls:
        system, user = agent.generate_prompt(infos, instruction)
        fields = [str(field) for field in agent.output_fields]
        model = None if agent.model == DEFAULT_MODEL else agent.model
        requests.append(
            {"system": system, "user": user, "fields": fields, "model": model, "temperature": float(agent.temperature)}
        )
        stamps.append((fields, repr(agent), turn[0] if turn else -1))
    texts = agent.episode.ask(requests) if requests else []
    return [
        [Info(field, author, value, turn) for field, value in zip(fields, read_fields(text, fields), strict=True)]
        for text, (fields, author, turn) in zip(texts, stamps, strict=True)
    ]


def reply_schema(fields: Sequence[str]) -> Json:
    properties = {field: {"type": "string"} for field in fields}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def read_fields(reply: str, fields: Sequence[str]) -> list[str]:
    """Each field's value as text, in the order asked. A missing one is empty, unless it is only misnamed."""
    found: Any = None
    for start in (reply.find("{"), reply.rfind('{"'), reply.rfind("{\n")):  # prose or a fence may come first
        if found is None and start >= 0:
            with suppress(ValueError, RecursionError):
                found = json.JSONDecoder(strict=False).raw_decode(reply, start)[0]
    values = {key.casefold(): value for key, value in (found or {}).items()}
    names = [field.casefold() for field in fields]
    spare = iter([value for key, value in values.items() if key not in names and len(values) == len(names)])
    texts = (_text(values[name] if name in values else next(spare, "")) for name in names)
    return [text.encode(errors="replace").decode() for text in texts]  # JSON can spell half a character


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return "" if value is None else str(value)


class AgentSystem:
    """The `self` of `forward`."""


class GridSystem(AgentSystem):
    def __init__(self, episode: Episode, examples: list[Json], test_input: Any) -> None:
        self._episode, self.examples = episode, examples
        self.test_iuput = self.test_input = test_input  # the first spelling is the published one

    def run_examples_and_get_feedback(self, code: Any) -> tuple[Info, list[Json], list[Json]]:
        grids, error = self._run(code, [example["input"] for example in self.examples])
        lines, solved, failed = [], list[Json](), list[Json]()
        for number, (example, grid) in enumerate(zip(self.examples, grids, strict=False), 1):
            is_right = grid == example["output"]
            (solved if is_right else failed).append(example)
            miss = f"wrong. The code gave {_text(grid)}, and the right output is {_text(example['output'])}."
            lines.append(f"Example {number}: {'right.' if is_right else miss}")
        return Info("feedback", "Code Evaluator", error or "\n".join(lines), -1), solved, failed

    def get_test_output_from_code(self, code: Any) -> Info:
        grids, error = self._run(code, [self.test_iuput])
        # A message may quote a grid, which must not be taken for the answer.
        return Info("answer", "Code Evaluator", error.replace("[", "(") or _text(grids[0]), -1)

    def _run(self, code: Any, grids: list[Any]) -> tuple[list[Any], str]:
        return self._episode.transform(str(code.content if isinstance(code, Info) else code), grids)


def apply_transform(code: str, grids: list[Any]) -> tuple[list[Any], str]:
    """The grids that `code` gave before any error, and that error."""
    names: Json = {"__name__": "solution"}
    results: list[Any] = []
    try:
        exec(code, names)
        if not callable(names.get("transform")):
            return [], "Error: the code defines no function `transform`."
        for grid in grids:
            result = names["transform"](copy.deepcopy(grid))
            results.append(json.loads(json.dumps(result, default=lambda array: array.tolist())))
    except (Exception, SystemExit) as error:
        return results, f"Error in the code: {type(error).__name__}: {error}"[:2000]
    return results, ""


@cache
def compiled(code: str) -> CodeType:
    linecache.cache[AGENT_FILE] = (len(code), None, code.splitlines(keepends=True), AGENT_FILE)  # for tracebacks
    return compile(code, AGENT_FILE, "exec")


def run_agent(code: str, question: Json, episode: Episode) -> str | list[str]:
    """The agent's answer: a text, or on a task of spans a list of them."""
    draw = json.dumps([episode.setup["seed"], question["text"], question.get("repeat", 0)])
    seed = int.from_bytes(hashlib.sha256(draw.encode()).digest()[:4], "big")
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)
    given = {
        "__name__": "agent",
        "Info": Info,
        "LLMAgentBase": type("LLMAgentBase", (LLMAgentBase,), {"episode": episode}),
        "parallel": parallel,
        "EXPERTS": list(episode.setup["experts"]),
    }
    names: Json = dict(given)
    exec(compiled(code), names)
    bound = [value for name, value in names.items() if name not in (*given, "__builtins__", "__doc__")]
    forward = names.get("forward", bound[0] if len(bound) == 1 else None)
    if not callable(forward):
        raise TypeError("The code must define the function forward(self, taskInfo).")
    is_grid = "train" in question
    system = GridSystem(episode, question["train"], question["input"]) if is_grid else AgentSystem()
    return _answer(forward(system, Info("task", "User", question["text"], -1)), episode.setup["scorer"])


def _answer(result: Any, scorer: str) -> str | list[str]:
    if isinstance(result, list) and scorer == "choice" and len(result) > 1:
        result = result[1]
    result = result.content if isinstance(result, Info) else result
    result = result.tolist() if hasattr(result, "tolist") else result
    if isinstance(result, list) and not any(isinstance(item, Info) for item in result):
        if scorer == "grid":
            return _text(result)
        if scorer == "f1":
            return [_text(span) for span in result]
    if not isinstance(result, str | int | float):
        raise TypeError(f"forward must return one Info or a string, not {type(result).__name__}.")
    return str(result)
