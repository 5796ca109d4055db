"""What answers each model name at the endpoint: an expert, or a method over all of them."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from jumar.adapters.endpoint.application import Responder
from jumar.adapters.openai_wire import Json
from jumar.engine.model import OnText, Reply, Request, RequestRefused
from jumar.engine.sdag.panel import Answer, Method, Panel, Route
from jumar.engine.sdag.questions import REPLY_TOKENS, Question
from jumar.engine.sdag.team import Consultation, Member, Team

TURNS_TO_ROUTE_ON = 3
"""A follow-up such as "And why?" has no subject of its own."""


def expert_responder(member: Member) -> Responder:
    async def respond(request: Request, on_text: OnText | None) -> tuple[Reply, Json]:
        stated = {name: getattr(request, name) for name in ("temperature", "top_p", "max_tokens")}
        filled = replace(member.role.apply(request), **{name: v for name, v in stated.items() if v is not None})
        return await member.model.complete(filled, on_text), {}

    return respond


def method_responder(
    method: Method, panel: Panel, team: Team, route_of: Callable[[str], Awaitable[Route]]
) -> Responder:
    async def respond(request: Request, on_text: OnText | None) -> tuple[Reply, Json]:
        *history, last = request.messages
        if request.tools:
            raise RequestRefused(f"{method.name} calls no tools. Name one expert as the model.")
        if last["role"] != "user" or not last["content"].strip():
            raise RequestRefused(f"{method.name} answers a question, so the last message must be a user's, with text.")
        asked = [turn["content"] for turn in reversed(request.messages) if turn["role"] == "user"]
        route = await route_of("\n".join(asked[:TURNS_TO_ROUTE_ON]))
        question = Question.typed(
            last["content"],
            is_marked=method.kind == "cascade" and request.schema is None,  # votes must be comparable
            history=history,
            temperature=request.temperature or 0.0,
            reply_tokens=REPLY_TOKENS,
            sample=request.sample,
        )
        names = ("temperature", "top_p", "max_tokens", "stop", "schema", "logprobs")
        final: dict[str, Any] = {name: getattr(request, name) for name in names if getattr(request, name) is not None}
        consultation = Consultation(team, question)
        reply = await panel.reply(method, consultation, route, on_text, **final)
        spent: dict[str, Any] = {
            name: sum(getattr(step, name) for step in consultation.steps) for name in ("prompt_tokens", "reply_tokens")
        }
        told = Answer.of(reply, consultation, method, route).model_dump(mode="json", exclude={"text", "truncated"})
        return replace(reply, **spent), {"jumar": told}

    return respond
