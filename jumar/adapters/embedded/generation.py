"""One request as it is written: its prompt, its sampling, its constraint and its end."""

import json
import re
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch
from jinja2 import TemplateError

from jumar.engine.model import OnText, Reply, Request, RequestRefused, Token, ToolCall, split_reasoning

DEFAULT_REPLY_TOKENS = 1024
TOOL_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)
TOOL_GUIDE = (
    'To use a tool, write <tool_call>{"name": NAME, "arguments": {...}}</tool_call>. These tools are available:\n'
)


class Generation:
    def __init__(self, request: Request, tokenizer: Any, ends: set[int], context: int, on_text: OnText | None) -> None:
        self.request, self._tokenizer, self._ends, self._on_text = request, tokenizer, ends, on_text
        self.tokens = _prompt(request, tokenizer)
        self.prompt_length = len(self.tokens)
        if self.prompt_length >= context:
            raise RequestRefused(f"A prompt of {self.prompt_length:,} tokens is over the context of {context:,}.")
        self.limit = min(context, self.prompt_length + (request.max_tokens or DEFAULT_REPLY_TOKENS))
        self.path: list[int] = []
        self._matcher = _matcher(request, tokenizer)
        self._random = np.random.default_rng([zlib.crc32(np.array(self.tokens).tobytes()), request.sample % 2**64])
        self._logprobs: list[Token] = []
        self._sent = 0

    def advance(self, logits: Any) -> Reply | None:
        """Choose the next token. Returns the reply once it is whole."""
        request, token = self.request, self._choose(logits)
        self.tokens.append(token)
        if request.logprobs and token not in self._ends:
            self._logprobs.append(_describe(token, logits, request.logprobs, self._tokenizer.decode))
        ended = token in self._ends
        if self._matcher and not ended:
            self._matcher.consume_token(token)
            ended = self._matcher.is_stopped()
        is_full = len(self.tokens) >= self.limit
        if not (ended or is_full or request.stop or request.choices or self._on_text):
            return None
        written = self.tokens[self.prompt_length : -1 if token in self._ends else None]
        text = self._tokenizer.decode(written, skip_special_tokens=False)
        if cuts := [text.index(stop) for stop in request.stop if stop in text]:
            text, ended = text[: min(cuts)], True
        if len(left := [choice for choice in request.choices if choice.startswith(text)]) == 1:
            text, ended = left[0], True  # the rest is forced, so it need not be computed
        # What may yet turn out to be a stop string, or half a character, is held back.
        held = 0 if ended or is_full else max(map(len, request.stop), default=1) - 1 + text.endswith("\ufffd")
        if self._on_text and len(text) - held > self._sent:
            self._on_text(text[self._sent : len(text) - held])
            self._sent = len(text) - held
        return self._reply(text, truncated=not ended) if ended or is_full else None

    def _choose(self, logits: Any) -> int:
        scores = logits.numpy()
        if self._matcher:
            allowed = np.frombuffer(self._matcher.compute_logit_bias(), np.uint8)[: len(scores)]
            scores = np.where(allowed > 0, scores[: len(allowed)], -np.inf)
        if not self.request.temperature:
            return int(scores.argmax())
        weights = np.exp((scores - scores.max()) / self.request.temperature, dtype=np.float64)
        if (self.request.top_p or 1) < 1:
            falling = np.sort(weights)[::-1]
            last = np.searchsorted(falling.cumsum(), (self.request.top_p or 1) * weights.sum())
            weights[weights < falling[min(last, len(falling) - 1)]] = 0
        totals = weights.cumsum()
        return int(np.searchsorted(totals, self._random.random() * totals[-1], side="right"))

    def _reply(self, text: str, truncated: bool) -> Reply:
        reasoning, text = split_reasoning(text)
        calls = _tool_calls(text) if self.request.tools else ()
        return Reply(
            TOOL_CALL.sub("", text).strip() if calls else text,
            truncated,
            calls,
            reasoning,
            tuple(self._logprobs),
            self.prompt_length,
            len(self.tokens) - self.prompt_length,
        )


def _prompt(request: Request, tokenizer: Any) -> list[int]:
    messages, tools = [dict(message) for message in request.messages], [dict(tool) for tool in request.tools]
    if tools and "tools" not in str(tokenizer.chat_template):
        system = messages.pop(0)["content"] + "\n\n" if messages[0]["role"] == "system" else ""
        messages.insert(0, {"role": "system", "content": system + TOOL_GUIDE + json.dumps(tools)})
    try:
        text = tokenizer.apply_chat_template(messages, tools=tools or None, add_generation_prompt=True, tokenize=False)
    except (TemplateError, TypeError) as error:
        raise RequestRefused(f"The model's chat template refuses these messages: {error}") from None
    return tokenizer.encode(text, add_special_tokens=False, verbose=False)


def _matcher(request: Request, tokenizer: Any) -> Any:
    if request.choices:
        grammar = llguidance.grammar_from("choice", json.dumps(list(request.choices)))
    elif request.schema is not None:
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(request.schema), defaults=spacing)  # type: ignore[arg-type]
    else:
        return None
    matcher = llguidance.LLMatcher(_vocabulary(tokenizer), grammar, log_level=0)
    if matcher.is_error():
        raise RequestRefused(f"The reply's schema cannot be enforced: {matcher.get_error()}")
    return matcher


@cache
def _vocabulary(tokenizer: Any) -> Any:
    return llguidance.hf.from_tokenizer(tokenizer)


def _describe(token: int, logits: Any, count: int, decode: Callable[[int], str]) -> Token:
    logprobs = torch.log_softmax(logits, dim=-1)
    top = logprobs.topk(min(count, len(logprobs)))
    likeliest = dict(zip(map(decode, top.indices.tolist()), top.values.tolist(), strict=True))
    return Token(decode(token), float(logprobs[token]), likeliest)


def _tool_calls(text: str) -> tuple[ToolCall, ...]:
    try:
        found = [json.loads(body) for body in TOOL_CALL.findall(text)]
        calls = [call for entry in found for call in (entry if isinstance(entry, list) else [entry])]
        return tuple(ToolCall(f"call_{n}", c["name"], json.dumps(c.get("arguments", {}))) for n, c in enumerate(calls))
    except (ValueError, KeyError, TypeError):
        return ()  # the caller sees what was written, as text
