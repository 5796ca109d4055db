"""What the agents are told, and what a stint of work brings back."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

SUBMIT = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
MOST_SCRIPTS = 5
WHOLE_ISSUE = "Resolve the whole issue."

SYSTEM = f"""\
You are a software engineer at a shell in /testbed, a project's source tree. There is no network.
Work in steps. In each, think briefly and then run one bash command: {{how}}.
Every command starts in a new shell. Files persist. Keep scratch files in /tmp.
When you are done, run this, with a few sentences for your colleagues on what you found and did:
echo {SUBMIT}; echo 'YOUR NOTE'"""
BY_TOOL, BY_TEXT = "call the tool `bash`", "write it in a single ```bash block"

REPRODUCE = f"""\
Do not fix the issue. Write up to {MOST_SCRIPTS} short scripts in /tmp/repro/, each a .py or .sh file that stands alone.
Each must fail now, for the reason that the issue reports, and exit with status 0 once the issue is properly fixed.
Assert only the behaviour that the issue asks for. A .py file is run as `python FILE` from /testbed, not by pytest."""
REPAIR = "Edit the source code in /testbed to do your part, and check your change. Leave test configuration alone."
SPLIT = """\
You lead {workers} engineers who resolve this issue at the same time, each in a copy of the project.
Their changes to different files are combined. Give each one a task: a separate part, or else a different approach.
Reply with JSON only: {{"tasks": [one text for each engineer]}}"""


@dataclass(frozen=True)
class Brief:
    task: str
    patch: str
    """In place when the agent starts."""
    steps: int
    command_seconds: float
    uses_tools: bool
    sample: int


@dataclass(frozen=True)
class Stint:
    patch: str
    """From the base to where the agent left the tree."""
    note: str
    scripts: dict[str, str]
    status: str
    calls: int
    prompt_tokens: int
    reply_tokens: int
    trajectory: dict[str, Any] = field(repr=False, default_factory=dict)


def page(parts: Mapping[str, str]) -> str:
    """The issue comes first, so that a server's prefix cache serves every agent."""
    return "\n\n".join(f"# {title}\n{text.strip()}" for title, text in parts.items() if text.strip())


def tasks_schema(workers: int) -> dict[str, Any]:
    tasks = {"type": "array", "items": {"type": "string"}, "minItems": workers, "maxItems": workers}
    return {"type": "object", "properties": {"tasks": tasks}, "required": ["tasks"], "additionalProperties": False}


def read_tasks(reply: str, workers: int) -> Sequence[str]:
    """A worker whom the reply gives nothing takes on the whole issue."""
    try:
        tasks = json.loads(found[0])["tasks"] if (found := re.search(r"\{.*\}", reply, re.S)) else []
    except (ValueError, KeyError, RecursionError):
        tasks = []
    given = (
        [task.strip() for task in tasks if isinstance(task, str) and task.strip()] if isinstance(tasks, list) else []
    )
    return [*given, *[WHOLE_ISSUE] * workers][:workers]
