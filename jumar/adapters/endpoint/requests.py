"""Checking a chat completion request before any model sees it."""

import secrets
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from jumar.adapters.openai_wire import read_request
from jumar.engine.model import Request

MOST_MESSAGES = 2048


class Refusal(Exception):
    """An error to send back, in OpenAI's form."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.status, self.body = status, {"error": {"message": message, "type": kind, "param": param, "code": code}}


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Text(_Part):
    type: Literal["text"]
    text: str


class _Message(_Part):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | Annotated[list[_Text], Field(fail_fast=True)] | None = None
    name: str | None = None
    tool_calls: list[dict[str, Any]] | None = Field(default=None, fail_fast=True)
    tool_call_id: str | None = None

    def plain(self) -> dict[str, Any]:
        """In the form that every chat template reads."""
        text = "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content
        role = "system" if self.role == "developer" else self.role
        return self.model_dump(exclude_none=True) | {"role": role, "content": text or ""}


class _Schema(_Part):
    given: dict[str, Any] = Field(alias="schema")


class _Format(_Part):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class _StreamOptions(_Part):
    include_usage: bool | None = None


class ChatRequest(_Part):
    """Fields that are not listed, such as `user`, are ignored."""

    model: str
    messages: list[_Message] = Field(min_length=1, max_length=MOST_MESSAGES, fail_fast=True)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int | None = Field(default=None, ge=1, lt=2**31)
    max_completion_tokens: int | None = Field(default=None, ge=1, lt=2**31)
    stop: str | Annotated[list[str], Field(max_length=16)] | None = None
    tools: list[dict[str, Any]] | None = Field(default=None, max_length=512)
    tool_choice: Literal["auto", "none"] | None = None
    response_format: _Format | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = Field(default=None, ge=0, le=20)
    seed: int | None = None
    n: Literal[1] | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None

    @classmethod
    def read(cls, body: bytes | bytearray) -> "ChatRequest":
        try:
            return cls.model_validate(from_json(body, allow_inf_nan=False))
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
            param = ".".join(map(str, problem["loc"])).removesuffix(".str")
            raise Refusal(400, f"{param or 'The body'}: {problem['msg']}.", param=param or None) from None
        except ValueError as error:
            raise Refusal(400, f"The body is not JSON: {error}.") from None

    def request(self) -> Request:
        body = self.model_dump(exclude_none=True, by_alias=True, exclude={"messages"})
        if self.response_format and self.response_format.type == "json_object":
            body["response_format"] = {"json_schema": {"schema": {"type": "object"}}}
        if self.tool_choice == "none":
            body.pop("tools", None)
        request = read_request(body | {"messages": [message.plain() for message in self.messages]})
        # An embedded model gives equal requests equal replies, and a client that asks again wants another draw.
        return replace(request, sample=secrets.randbits(31) if self.seed is None else self.seed % 2**31)
