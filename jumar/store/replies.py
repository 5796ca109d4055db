"""Replies that were paid for: in the run's journal, and in a cache that runs share."""

import asyncio
import hashlib
import json
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import TypeAdapter

from jumar.engine.budget import Budget, most_tokens
from jumar.engine.errors import JumarError
from jumar.engine.model import Model, OnText, Reply, Request
from jumar.engine.roles import Role
from jumar.store.files import cache_folder
from jumar.store.runs import Run

CACHE_FILE = "replies-v1.sqlite"


@cache
def _replies() -> TypeAdapter[Reply]:
    return TypeAdapter(Reply)


def request_key(owner: str, request: Request) -> str:
    """Unset fields are left out, so that a field added in a later release leaves stored keys as they are."""
    fields = {name: value for name, value in vars(request).items() if value not in (None, (), [])}
    return hashlib.sha256(json.dumps([owner, sorted(fields.items())], default=dict).encode()).hexdigest()[:32]


class ReplyCache:
    """Safe under concurrent jobs. The first reply stored under a key stays."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or cache_folder("replies")) / CACHE_FILE
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with FileLock(f"{self.path}.lock"):  # SQLite does not wait for another's change of journal mode
                self._database = sqlite3.connect(self.path, timeout=60, isolation_level=None)
                self._database.executescript(
                    "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=8192;"
                    "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT);"
                )
        except (OSError, sqlite3.Error) as error:
            raise self._failure(error) from None

    def get(self, key: str) -> Reply | None:
        row = self._execute("SELECT reply FROM replies WHERE key = ?", key)
        return _replies().validate_json(row[0]) if row else None

    def put(self, key: str, reply: Reply) -> None:
        self._execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", key, _replies().dump_json(reply).decode())

    def close(self) -> None:
        self._database.close()

    def _execute(self, statement: str, *values: str) -> Any:
        try:
            return self._database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> JumarError:
        return JumarError(f"Cannot use the reply cache {self.path}: {error}. Set JUMAR_CACHE, or give --no-cache.")


class CallBook:
    """Every call of one run. Each is made, counted and journalled once; asked again, even after a kill, it is free."""

    def __init__(self, run: Run, budget: Budget, shared: ReplyCache | None = None) -> None:
        self.budget, self._run, self._shared = budget, run, shared
        self._replies: dict[str, Reply] = {}
        self._in_flight: dict[str, asyncio.Event] = {}
        for record in run.records("reply"):
            self._note(record["key"], record["role"], _replies().validate_python(record["reply"]), record["cached"])

    async def once(
        self, role: str, key: str, call: Callable[[], Awaitable[Reply]], tokens: int = 0, shared_key: str | None = None
    ) -> Reply:
        """The reply under `key`, from `call` only if nothing holds it. `tokens` is the most that it can cost."""
        while key in self._in_flight:
            await self._in_flight[key].wait()
        if key in self._replies:
            return self._replies[key]
        self._in_flight[key] = asyncio.Event()
        try:
            async with self.budget.room_for(tokens):
                found = self._shared.get(shared_key) if self._shared and shared_key else None
                reply = found or await call()
                stored = _replies().dump_python(reply, exclude_defaults=True)
                self._run.append("reply", key=key, role=role, reply=stored, cached=bool(found))
                self._note(key, role, reply, bool(found))
                if self._shared and shared_key and not found and not reply.is_empty:
                    self._shared.put(shared_key, reply)
                return reply
        finally:
            self._in_flight.pop(key).set()

    def _note(self, key: str, role: str, reply: Reply, cached: bool) -> None:
        self._replies[key] = reply
        self.budget.count(role, reply.prompt_tokens, reply.reply_tokens, cached)


class MeteredModel:
    """A model in one role of a run: with the role's sampling, through the call book."""

    def __init__(self, name: str, role: Role, model: Model, identity: str | None, book: CallBook) -> None:
        self._name, self._role, self._model, self._identity, self._book = name, role, model, identity, book

    async def identify(self) -> str | None:
        return self._identity

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        request = self._role.apply(request)
        is_limited = self._book.budget.reply_tokens is not None
        if is_limited and request.max_tokens is None:
            request = replace(request, max_tokens=self._book.budget.reply_tokens)
        was_called = False

        def call() -> Awaitable[Reply]:
            nonlocal was_called
            was_called = True
            return self._model.complete(request, on_text)

        shared_key = self._identity and request_key(self._identity, replace(request, item=None))
        tokens = most_tokens(request) if is_limited else 0
        reply = await self._book.once(self._name, request_key(self._name, request), call, tokens, shared_key)
        if on_text and reply.text and not was_called:
            on_text(reply.text)
        return reply
