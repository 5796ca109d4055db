"""The meta-agent's work, which runs in its actor."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from pydantic_core import from_json

from jumar.engine.adas.agent import Agent, unfenced
from jumar.engine.adas.answering import META, REPLY_TOKENS, complete_json
from jumar.engine.adas.prompts import AGENT_FIELDS, REFLECTIONS, REPAIR, SYSTEM
from jumar.engine.model import Message, Models, RequestRefused, chat

TEMPERATURE = 0.8


async def design(models: Models, prompt: str, previous: str, reflections: int, sample: int) -> Agent:
    """A first draft and its reviews. A review that gives no code leaves the draft as it was."""
    messages: list[Message] = [{"role": "user", "content": prompt}]
    agent = _agent(await _ask(models, messages, AGENT_FIELDS, sample))
    for review in REFLECTIONS[:reflections]:
        beside = f", beside the archive's last entry:\n{previous}\n" if previous else ""
        messages += [_said(agent), {"role": "user", "content": review.format(previous=beside)}]
        with suppress(RequestRefused):  # the conversation has outgrown the context
            revised = await _ask(models, messages, ("reflection", *AGENT_FIELDS), sample)
            agent = _agent(agent.model_dump() | revised) if revised.get("code") else agent
    return agent


async def repair(models: Models, prompt: str, agent: Agent, fault: str, sample: int) -> Agent:
    messages = [
        {"role": "user", "content": prompt},
        _said(agent),
        {"role": "user", "content": REPAIR.format(fault=fault)},
    ]
    repaired = await _ask(models, messages, ("debug_thought", *AGENT_FIELDS), sample)
    return _agent({"name": agent.name, "thought": agent.thought} | repaired)


async def instruct(models: Models, prompt: str, sample: int) -> str:
    return (await _ask(models, [{"role": "user", "content": prompt}], ("instruction",), sample)).get("instruction", "")


async def _ask(models: Models, messages: Sequence[Message], fields: Sequence[str], sample: int) -> dict[str, str]:
    properties = {field: {"type": "string"} for field in fields}
    schema = {"type": "object", "properties": properties, "required": list(fields), "additionalProperties": False}
    request = chat(messages, SYSTEM, temperature=TEMPERATURE, max_tokens=REPLY_TOKENS, schema=schema, sample=sample)
    return _read((await complete_json(models[META], request)).text, fields)


def _read(text: str, fields: Sequence[str]) -> dict[str, str]:
    """The fields that are whole and not empty. A model that ignored the schema may still have written the code."""
    body = text[max(text.find("{"), 0) :]
    for parse in (
        lambda: json.JSONDecoder(strict=False).raw_decode(body)[0],
        lambda: from_json(body, allow_partial=True),
    ):
        with suppress(ValueError, RecursionError):
            if isinstance(found := parse(), dict) and any(field in found for field in fields):
                texts = {field: found[field] for field in fields if isinstance(found.get(field), str)}
                return {field: text.encode(errors="replace").decode() for field, text in texts.items() if text.strip()}
    blocks = re.findall(r"```(?:python)?\n(.*?)```", text, re.DOTALL)
    return {"code": blocks[-1]} if blocks else {}


def _agent(fields: dict[str, str]) -> Agent:
    return Agent.of(fields.get("name", ""), unfenced(fields.get("code", "")), fields.get("thought", ""))


def _said(agent: Agent) -> Message:
    return {"role": "assistant", "content": json.dumps({field: getattr(agent, field) for field in AGENT_FIELDS})}
