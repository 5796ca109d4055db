"""Counting calls and tokens by role, and holding them under a limit however many are in flight."""

import asyncio
import json
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from pydantic import BaseModel

from jumar.engine.model import Request
from jumar.engine.probes import BudgetSpent

TEMPLATE_TOKENS = 64
"""Room for what a chat template adds to a request, such as a default system prompt."""


class Usage(BaseModel):
    calls: int = 0
    """Distinct requests, whether a model or the cache answered. So a warm cache does not change a result."""
    cached: int = 0
    """Those of them that an earlier run had paid for."""
    prompt_tokens: int = 0
    reply_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def add(self, prompt_tokens: int, reply_tokens: int, cached: bool) -> None:
        self.calls += 1
        self.cached += cached
        self.prompt_tokens += prompt_tokens
        self.reply_tokens += reply_tokens


def most_tokens(request: Request) -> int:
    """An upper bound on what a request costs: no tokenizer makes more tokens than bytes."""
    text = json.dumps([request.messages, request.tools, request.schema], ensure_ascii=False, default=dict)
    return len(text.encode(errors="replace")) + TEMPLATE_TOKENS + (request.max_tokens or 0)


class Budget:
    def __init__(self, max_calls: int | None = None, max_tokens: int | None = None) -> None:
        self.max_calls, self.max_tokens = max_calls or math.inf, max_tokens or math.inf
        self.reply_tokens = min(4096, max(256, max_tokens // 50)) if max_tokens else None
        """Under a limit on tokens every reply needs one too, since its room is held before it is written."""
        self.total = Usage()
        self.roles: dict[str, Usage] = defaultdict(Usage)
        self._calls_out = self._tokens_out = 0
        self._settled = asyncio.Event()

    def count(self, role: str, prompt_tokens: int, reply_tokens: int, cached: bool) -> None:
        for usage in (self.total, self.roles[role]):
            usage.add(prompt_tokens, reply_tokens, cached)

    @contextmanager
    def holding_back(self, calls: float, tokens: float) -> Iterator[None]:
        """Lower the limits for a while, to keep something for the end of a job."""
        limits = self.max_calls, self.max_tokens
        self.max_calls, self.max_tokens = self.max_calls - calls, self.max_tokens - tokens
        try:
            yield
        finally:
            self.max_calls, self.max_tokens = limits

    @asynccontextmanager
    async def room_for(self, tokens: int) -> AsyncIterator[None]:
        """Hold room for one call of at most `tokens`. Calls in flight may free some, so they are awaited first."""
        while limit := self._limit_passed(self._calls_out + 1, self._tokens_out + tokens):
            if not self._calls_out:
                raise BudgetSpent(f"The budget of {limit} is spent.")
            await self._settled.wait()
        self._calls_out += 1
        self._tokens_out += tokens
        try:
            yield
        finally:
            self._calls_out -= 1
            self._tokens_out -= tokens
            self._settled.set()
            self._settled.clear()

    def _limit_passed(self, calls: int, tokens: int) -> str | None:
        if self.total.calls + calls > self.max_calls:
            return "calls"
        return "tokens" if self.total.tokens + tokens > self.max_tokens else None
