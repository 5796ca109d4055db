"""An agent is its code. Its id comes from that code, less whatever cannot change what it does."""

import ast
import builtins
import hashlib
import re
import textwrap
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Self

from pydantic import BaseModel, ConfigDict

MOST_CHARACTERS = 100_000
GIVEN_NAMES = frozenset({"Info", "LLMAgentBase", "parallel", "EXPERTS", *dir(builtins)})
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Agent(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    name: str
    code: str
    thought: str = ""

    @classmethod
    def of(cls, name: str, code: str, thought: str = "") -> Self:
        digest = hashlib.sha256(normalised(code).encode(errors="replace")).hexdigest()[:10]
        return cls(id=digest, name=" ".join(name.split())[:80] or "Unnamed", code=code, thought=thought)


def unfenced(code: str) -> str:
    """Models wrap code in Markdown even inside JSON."""
    fenced = re.fullmatch(r"\s*```\w*\n(.*?)\s*```\s*", code, re.DOTALL)
    return textwrap.dedent(fenced[1] if fenced else code).strip() + "\n"


def flaw(code: str) -> str | None:
    """Why this cannot be an agent, as far as can be told without running it."""
    if len(code) > MOST_CHARACTERS:
        return f"The code is longer than {MOST_CHARACTERS:,} characters."
    try:
        tree = _parse(code)
    except UNREADABLE as error:
        line = (getattr(error, "text", None) or "").strip()[:200]
        return f"In the line: {line}\n" * bool(line) + f"{type(error).__name__}: {error}"
    has_function = any(isinstance(node, ast.FunctionDef | ast.Lambda) for node in ast.walk(tree))
    return None if has_function else "The code must define the function forward(self, taskInfo)."


def normalised(code: str) -> str:
    """Without comments, docstrings, layout or the names of variables."""
    with suppress(*UNREADABLE):
        if len(code) <= MOST_CHARACTERS:
            return ast.unparse(_renamed(_parse(code)))
    return code


def likeness(first: str, second: str) -> float:
    """The share of three-token runs that two programs have in common."""
    ours, theirs = _runs(first), _runs(second)
    return len(ours & theirs) / max(len(ours | theirs), 1)


@lru_cache(1024)
def _runs(code: str) -> frozenset[tuple[str, ...]]:
    tokens = re.findall(r"\w+|\S", re.sub(r"\b_v\d+\b", "_", normalised(code)))
    return frozenset(zip(tokens, tokens[1:], tokens[2:], strict=False))


def _parse(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code, "<agent>")


def _renamed(tree: ast.Module) -> ast.Module:
    nodes = list(ast.walk(tree))
    bound, fixed = [], set(GIVEN_NAMES)
    for node in nodes:
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
        if isinstance(node, ast.arg):
            bound.append(node.arg)
        elif isinstance(node, ast.Name):
            bound += [node.id] if isinstance(node.ctx, ast.Store) else []
        elif not isinstance(node, ast.Constant):  # a name that is also a keyword, an attribute or an import must stay
            for _, value in ast.iter_fields(node):
                fixed.update(item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str))
    names = {name: f"_v{number}" for number, name in enumerate(dict.fromkeys(bound)) if name not in fixed}
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.arg):
            node.arg = names.get(node.arg, node.arg)
    return tree
