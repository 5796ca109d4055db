"""One stint of mini-swe-agent's own `DefaultAgent`, with a Jumar model and a Jumar sandbox."""

import json
import os
import re
import shlex
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from jumar.engine.attempts import clipped
from jumar.engine.budget import Usage
from jumar.engine.model import BlockingModel, Reply, RequestRefused, chat
from jumar.engine.swe import briefs
from jumar.engine.swe.briefs import Brief, Stint
from jumar.engine.swe.environments import BrokenEnvironment
from jumar.engine.swe.patches import MAX_PATCH_BYTES
from jumar.engine.swe.workspace import Workspace
from jumar.store.files import cache_folder

SHOWN_OUTPUT = 10_000
LONGEST_SCRIPT = 64 << 10
FENCED = re.compile(r"```(?:bash|sh|shell|mswea_bash_command)[ \t]*\n(.*?)\n[ \t]*```", re.S)
BASH = {
    "type": "function",
    "function": {
        "name": "bash",
        "description": "Run a command in /testbed and see its output.",
        "parameters": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
    },
}

DIFF = """git add --all -- . ':(exclude,glob)**/__pycache__/**' ':(exclude,glob)**/.pytest_cache/**' 2>/dev/null
git diff --cached --binary --no-color --no-ext-diff --no-renames --src-prefix=a/ --dst-prefix=b/ {base} 2>/dev/null"""
ALL_BINARY = "mkdir -p .git/info; echo '* -diff' > .git/info/attributes\n"

_importing = threading.Lock()


@cache
def _mini() -> Any:
    """On import it would print a banner, make a folder in the user's home and load keys from there."""
    quiet = {"MSWEA_SILENT_STARTUP": "1", "MSWEA_GLOBAL_CONFIG_DIR": str(cache_folder("swe") / "mini")}
    with _importing:
        added = [name for name in quiet if name not in os.environ]
        os.environ.update({name: quiet[name] for name in added})
        try:
            agent = import_module("minisweagent.agents.default").DefaultAgent
            return SimpleNamespace(Agent=agent, **vars(import_module("minisweagent.exceptions")))
        finally:
            for name in added:
                del os.environ[name]


def run_agent(workspace: Workspace, model: BlockingModel, brief: Brief) -> Stint:
    """The patch is read from the tree, since an agent that meets a limit submits nothing."""
    ready = workspace.bash("git rev-parse 'HEAD^{tree}'")
    for step in (ready, *([workspace.apply(brief.patch)] if brief.patch else [])):
        if step.status:
            raise BrokenEnvironment(f"The work tree cannot be set up: {step.text[-300:]}")
    speaker = _Model(model, brief)
    system = briefs.SYSTEM.format(how=briefs.BY_TOOL if brief.uses_tools else briefs.BY_TEXT)
    templates = {"system_template": system, "instance_template": "{{task}}"}
    agent = _mini().Agent(speaker, _Environment(workspace, brief), **templates, step_limit=brief.steps, cost_limit=0)
    ending = agent.run(brief.task)
    patch = _diff(workspace, ready.text.split()[-1])
    return Stint(
        brief.patch if patch is None else patch,
        ending["submission"].strip(),
        _scripts(workspace),
        ending["exit_status"],
        *(speaker.usage.calls, speaker.usage.prompt_tokens, speaker.usage.reply_tokens),
        agent.serialize(),
    )


def _diff(workspace: Workspace, base: str) -> str | None:
    """None if the agent wrecked the repository. A file that is not UTF-8 survives as text only in a binary patch."""
    for before in ("", ALL_BINARY):
        done = workspace.bash(before + DIFF.format(base=base))
        with suppress(UnicodeDecodeError):
            return None if done.status or len(done.output) > MAX_PATCH_BYTES else done.output.decode()
    return None


def _scripts(workspace: Workspace) -> dict[str, str]:
    listed = workspace.bash("find /tmp/repro -maxdepth 1 -type f -printf '%f\\n' 2>/dev/null").text.splitlines()
    names = sorted(name for name in listed if re.fullmatch(r"[\w.-]+\.(py|sh)", name))[: briefs.MOST_SCRIPTS]
    return {
        name: workspace.bash(f"head -c {LONGEST_SCRIPT} {shlex.quote(f'/tmp/repro/{name}')}").text for name in names
    }


def _exit(status: str, submission: str = "") -> dict[str, Any]:
    return {"role": "exit", "content": submission, "extra": {"exit_status": status, "submission": submission}}


class _Part:
    """What mini-swe-agent asks of a model and of an environment alike."""

    config = None

    def get_template_vars(self, **_: Any) -> dict[str, Any]:
        return {}

    def serialize(self) -> dict[str, Any]:
        return {}


class _Model(_Part):
    def __init__(self, model: BlockingModel, brief: Brief) -> None:
        self._model, self._brief, self.usage = model, brief, Usage()

    def query(self, messages: list[dict[str, Any]], **_: Any) -> dict[str, Any]:
        plain = [{key: value for key, value in message.items() if key != "extra"} for message in messages]
        try:
            reply = self._model.complete(chat(plain, tools=[BASH] * self._brief.uses_tools, sample=self._brief.sample))
        except RequestRefused as error:
            raise _mini().LimitsExceeded(_exit("RequestRefused") | {"content": str(error)}) from None
        self.usage.add(reply.prompt_tokens, reply.reply_tokens, cached=False)
        if actions := _actions(reply):
            return {**reply.message(), "extra": {"actions": actions}}
        problem = "Your reply was cut short." if reply.truncated else "Your reply held no usable command."
        advice = f"{problem} Run one bash command: {briefs.BY_TOOL if self._brief.uses_tools else briefs.BY_TEXT}."
        raise _mini().FormatError(
            {"role": "assistant", "content": reply.text or "..."}, {"role": "user", "content": advice}
        )

    def format_message(self, **message: Any) -> dict[str, Any]:
        return message

    def format_observation_messages(self, message: Any, outputs: list[Any], _: Any = None) -> list[dict[str, Any]]:
        return [
            {"content": f"{output['exception_info'] or 'Exit status ' + str(output['returncode'])}\n{output['output']}"}
            | (
                {"role": "tool", "tool_call_id": action["tool_call_id"]}
                if "tool_call_id" in action
                else {"role": "user"}
            )
            for action, output in zip(message["extra"]["actions"], outputs, strict=True)
        ]


def _actions(reply: Reply) -> list[dict[str, str]]:
    if not reply.tool_calls:
        blocks = FENCED.findall(reply.text)
        return [{"command": blocks[0]}] if len(blocks) == 1 else []
    with suppress(ValueError, KeyError, TypeError):
        actions = [
            {"command": json.loads(call.arguments)["command"], "tool_call_id": call.id} for call in reply.tool_calls
        ]
        if all(call.name == "bash" for call in reply.tool_calls) and all(type(a["command"]) is str for a in actions):
            return actions
    return []


class _Environment(_Part):
    def __init__(self, workspace: Workspace, brief: Brief) -> None:
        self._workspace, self._seconds = workspace, brief.command_seconds

    def execute(self, action: dict[str, str], cwd: str = "") -> dict[str, Any]:
        done = self._workspace.improvise(action["command"], self._seconds)
        first, _, rest = done.text.lstrip().partition("\n")
        if first.strip() == briefs.SUBMIT and not done.status:
            raise _mini().Submitted(_exit("Submitted", rest))
        stopped = f"Stopped at the limit on {done.exceeded}." if done.exceeded else ""
        return {"output": clipped(done.text, SHOWN_OUTPUT), "returncode": done.status, "exception_info": stopped}
