"""Requests and replies in the JSON of OpenAI's chat completions."""

from collections.abc import Mapping
from typing import Any

from jumar.engine.model import OnText, Reply, Request, Token, ToolCall, split_reasoning

Json = dict[str, Any]
BYTES_A_TOKEN = 4
"""For the estimate that stands in when a server reports no usage."""


def request_body(request: Request, model: str) -> Json:
    body: Json = {
        "model": model,
        "messages": list(request.messages),
        "temperature": request.temperature,
        "top_p": request.top_p,
        "max_tokens": request.max_tokens,
        "stop": list(request.stop) or None,
        "tools": list(request.tools) or None,
    }
    if request.schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
    if request.logprobs:
        body |= {"logprobs": True, "top_logprobs": request.logprobs}
    return {name: value for name, value in body.items() if value is not None}


def read_reply(body: Mapping[str, Any], request: Request) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message = choice["message"]
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    content = content.encode(errors="replace").decode()  # JSON can spell half a character, which no file can hold
    reasoning, text = split_reasoning(content)
    calls = [(call.get("id") or "", call["function"]) for call in message.get("tool_calls") or ()]
    return Reply(
        text,
        truncated=choice.get("finish_reason") == "length",
        tool_calls=tuple(ToolCall(name, called["name"], called.get("arguments") or "{}") for name, called in calls),
        reasoning=message.get("reasoning_content") or message.get("reasoning") or reasoning,
        tokens=tuple(
            Token(token["token"], token["logprob"], {t["token"]: t["logprob"] for t in token.get("top_logprobs") or ()})
            for token in (choice.get("logprobs") or {}).get("content") or ()
        ),
        prompt_tokens=usage.get("prompt_tokens") or len(str(request.messages).encode()) // BYTES_A_TOKEN,
        reply_tokens=usage.get("completion_tokens") or -(-len(content.encode()) // BYTES_A_TOKEN),
    )


def reply_body(reply: Reply, model: str) -> Json:
    """The inverse of `read_reply`, for a server."""
    tokens = [
        {
            "token": token.text,
            "logprob": token.logprob,
            "top_logprobs": [{"token": text, "logprob": value} for text, value in token.likeliest.items()],
        }
        for token in reply.tokens
    ]
    choice = {
        "index": 0,
        "message": {**reply.message(), **({"reasoning_content": reply.reasoning} if reply.reasoning else {})},
        "finish_reason": "length" if reply.truncated else "tool_calls" if reply.tool_calls else "stop",
        "logprobs": {"content": tokens} if tokens else None,
    }
    usage = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.reply_tokens}
    usage["total_tokens"] = sum(usage.values())
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [choice],
        "usage": usage,
    }


def read_request(body: Mapping[str, Any]) -> Request:
    """The inverse of `request_body`, for a server."""
    stop = body.get("stop") or ()
    return Request(
        body["messages"],
        body.get("temperature"),
        body.get("top_p"),
        body.get("max_completion_tokens") or body.get("max_tokens"),
        (stop,) if isinstance(stop, str) else tuple(stop),
        tuple(body.get("tools") or ()),
        (body.get("response_format") or {}).get("json_schema", {}).get("schema"),
        logprobs=body.get("top_logprobs") or int(bool(body.get("logprobs"))),
    )


class StreamedReply:
    """Joins a stream's chunks into the body that an unstreamed call would have given."""

    def __init__(self, on_text: OnText) -> None:
        self._on_text = on_text
        self.text = self._reasoning = ""
        self._calls: dict[int, Json] = {}
        self._tokens: list[Json] = []
        self._usage: Json | None = None
        self._finish: str | None = None

    def add(self, chunk: Mapping[str, Any]) -> None:
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            self._finish = choice.get("finish_reason") or self._finish
            self._reasoning += delta.get("reasoning_content") or delta.get("reasoning") or ""
            self._tokens += (choice.get("logprobs") or {}).get("content") or ()
            for part in delta.get("tool_calls") or ():
                call = self._calls.setdefault(part.get("index", 0), {"function": {"name": "", "arguments": ""}})
                call["id"] = part.get("id") or call.get("id")
                for name in call["function"]:
                    call["function"][name] += (part.get("function") or {}).get(name) or ""
            if piece := delta.get("content"):
                self.text += piece
                self._on_text(piece)

    def whole(self) -> Json:
        if self._finish is None:
            raise ConnectionError("the stream ended before the reply did")
        message = {"content": self.text, "reasoning": self._reasoning, "tool_calls": list(self._calls.values())}
        choice = {"message": message, "finish_reason": self._finish, "logprobs": {"content": self._tokens}}
        return {"choices": [choice], "usage": self._usage}
