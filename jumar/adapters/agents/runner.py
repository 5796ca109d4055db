"""Putting a question to an agent: its sandbox is kept warm, and its model calls are counted and passed on."""

import asyncio
import weakref
from collections import Counter
from contextlib import suppress

from jumar.adapters.agents.process import AgentProcess, Call, OutOfTime, Vanished
from jumar.adapters.agents.runtime import Json, reply_schema
from jumar.engine.adas.answering import WORKER, Question, Response, Setup, complete_json, expert_role
from jumar.engine.concurrent import gather
from jumar.engine.errors import unknown_name
from jumar.engine.model import Models, Reply, Request, RequestRefused, chat
from jumar.engine.probes import Crash

IDLE_SANDBOXES = 4
HOPELESS_TIMEOUTS = 8
"""An agent that runs out of time on this many questions, and ends no other, is not given more."""
SAMPLES_A_SEED = 1 << 20
RETRY_SECONDS = (0.02, 0.2)
"""Before each new try at a question whose process vanished. The run already holds the replies that it had."""


class _Seat:
    def __init__(self, code: str, setup: Setup) -> None:
        self._code, self._setup = code, setup
        self._process: AgentProcess | None = None
        self._slots = asyncio.Semaphore(setup.sandbox.questions)
        self._timeouts: list[OutOfTime] = []
        self._has_ended_one = False
        self.load = 0

    async def answer(self, question: Question, calls: "_Calls") -> str | list[str]:
        async with self._slots:
            for pause in RETRY_SECONDS:
                with suppress(Vanished):
                    return await self._try(question, calls)
                await asyncio.sleep(pause)
            return await self._try(question, calls)

    async def _try(self, question: Question, calls: "_Calls") -> str | list[str]:
        if len(self._timeouts) >= HOPELESS_TIMEOUTS and not self._has_ended_one:
            raise Crash(str(self._timeouts[0]))
        if not (self._process and self._process.is_alive):
            self.close()
            self._process = AgentProcess(self._code, self._setup)
        calls.begin()
        try:
            answer = await self._process.answer(question.shown, calls.ask)
        except OutOfTime as error:
            self._timeouts.append(error)
            raise
        self._has_ended_one = True
        return answer

    def close(self) -> None:
        if self._process:
            self._process.close()
            self._process = None


class _Calls:
    """One question's calls. Equal requests are numbered as they come, so a vote sees independent samples."""

    def __init__(self, models: Models, setup: Setup, question: Question) -> None:
        self._models, self._setup, self._question = models, setup, question
        self._first_sample = setup.seed * SAMPLES_A_SEED + question.shown.get("repeat", 0) * setup.sandbox.calls
        self.begin()

    def begin(self) -> None:
        self._seen: Counter[str] = Counter()
        self.count = self.tokens = 0
        self.last: Reply | None = None
        self.was_truncated = False

    async def ask(self, calls: list[Call]) -> Json:
        if self.count + len(calls) > self._setup.sandbox.calls:
            raise Crash(f"The agent made more than {self._setup.sandbox.calls} model calls on one question.")
        self.count += len(calls)
        for call in calls:
            if call.model is not None and call.model not in self._setup.experts:
                return {"error": str(unknown_name("expert", call.model[:100], self._setup.experts))}
        replies = await gather([self._complete(call, self._request(call)) for call in calls])
        texts = [reply.text for reply in replies if isinstance(reply, Reply)]
        refusal = next((reply for reply in replies if isinstance(reply, RequestRefused)), None)
        return {"error": str(refusal)} if refusal else {"texts": texts}

    def _request(self, call: Call) -> Request:
        self._seen[key := call.model_dump_json()] += 1
        return chat(
            call.user,
            call.system,
            temperature=call.temperature,
            max_tokens=self._setup.reply_tokens,
            schema=reply_schema(call.fields),
            sample=self._first_sample + self._seen[key] - 1,
            item=self._question.id,
        )

    async def _complete(self, call: Call, request: Request) -> Reply | RequestRefused:
        try:
            reply = await complete_json(self._models[expert_role(call.model) if call.model else WORKER], request)
        except RequestRefused as refusal:
            return refusal
        self.tokens += reply.prompt_tokens + reply.reply_tokens
        self.was_truncated |= reply.truncated
        self.last = reply
        return reply


class Runner:
    """The sandboxes of one event loop."""

    def __init__(self) -> None:
        self._seats: dict[tuple[str, Setup], _Seat] = {}

    async def answer(self, models: Models, code: str, setup: Setup, question: Question) -> Response:
        seat = self._seats.pop((code, setup)) if (code, setup) in self._seats else _Seat(code, setup)
        self._seats[code, setup] = seat  # last, as the most recently used
        seat.load += 1
        for key in [key for key, other in self._seats.items() if not other.load][:-IDLE_SANDBOXES]:
            self._seats.pop(key).close()
        calls, error = _Calls(models, setup, question), ""
        answer: str | list[str] = ""
        try:
            answer = await seat.answer(question, calls)
        except Crash as crash:
            error = str(crash) or "The agent failed."
        finally:
            seat.load -= 1
        last = calls.last.text if calls.last else ""
        return Response.clipped(answer, error, last, calls.was_truncated, calls.count, calls.tokens)

    def close(self) -> None:
        while self._seats:
            self._seats.popitem()[1].close()


_runners: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Runner] = weakref.WeakKeyDictionary()


async def run_question(models: Models, code: str, setup: Setup, question: Question) -> Response:
    """A crew's work. An outage or a spent budget is raised here, where the agent cannot catch it."""
    return await _runners.setdefault(asyncio.get_running_loop(), Runner()).answer(models, code, setup, question)


def close_sandboxes() -> None:
    """Those of this event loop. An actor's end with the actor."""
    if runner := _runners.pop(asyncio.get_running_loop(), None):
        runner.close()
