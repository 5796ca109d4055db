"""Putting one question to experts: the prompt, the context, the next best after a failure, and a record of it all."""

import asyncio
import hashlib
import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel

from jumar.engine.budget import TEMPLATE_TOKENS
from jumar.engine.model import Model, ModelOutage, OnText, Reply, Request, RequestRefused
from jumar.engine.roles import Role
from jumar.engine.sdag.context import fit_texts, tokens_in
from jumar.engine.sdag.questions import Question

SECONDS_OF_REST = 30.0
"""After an outage an expert goes to the back of the queue, so that not every question waits for it to fail."""
MOST_FAILURES = 4
SQUEEZES = (1, 2, 4)


@dataclass
class Member:
    model: Model
    context: int | None = None
    role: Role = field(default_factory=Role)
    """Its own sampling settings, which win over the question's."""
    resting_until: float = 0.0

    @property
    def is_resting(self) -> bool:
        return self.resting_until > time.monotonic()


Team = Mapping[str, Member]


def call_key(expert: str, request: Request) -> str:
    called = (expert, request.messages[-1]["content"], request.temperature, request.sample)
    return hashlib.sha256(ascii(called).encode()).hexdigest()[:16]


class Step(BaseModel):
    expert: str
    subject: str = ""
    part: str = ""
    text: str
    failed: dict[str, str] = {}
    """The better experts that were passed over, and why."""
    was_cut: bool = False
    """Whether what it read of the others was shortened."""
    prompt_tokens: int
    reply_tokens: int
    ended: float
    """Seconds into the question."""


class Consultation:
    """One question's calls.

    With `timings`, by `call_key`, a call is charged the seconds that its model once took, and not those of a look in
    the cache. One that was never timed takes infinitely long.
    """

    def __init__(self, team: Team, question: Question, timings: Mapping[str, float] | None = None) -> None:
        self.question, self._team, self._timings = question, team, timings
        self.steps: list[Step] = []

    @property
    def seconds(self) -> float:
        return max((step.ended for step in self.steps), default=0.0)

    @property
    def fallbacks(self) -> list[str]:
        """A sentence for each expert that failed and was replaced."""
        return [
            f"{failed} failed, so {step.expert} answered{f' for {step.subject}' * bool(step.subject)}: {why}"
            for step in self.steps
            for failed, why in step.failed.items()
        ]

    async def ask(
        self,
        experts: Sequence[str],
        instruction: str,
        notes: Mapping[str, str] | None = None,
        *,
        subject: str = "",
        part: str = "",
        after: Collection[str] | None = None,
        on_text: OnText | None = None,
        **settings: Any,
    ) -> Reply:
        """The first of `experts` that answers. `notes` are others' texts by heading, and `settings` the request's.

        `after` names the subjects that it waited for, where that is not every call so far.
        """
        waited = [step.ended for step in self.steps if after is None or step.subject in after]
        began, started = max(waited, default=0.0), time.monotonic()
        await asyncio.sleep(0)  # calls made together begin together, even if the cache answers at once
        failed: dict[str, str] = {}
        error: Exception = ModelOutage("No expert is left to ask.")
        has_spoken = False

        def relay(piece: str) -> None:
            nonlocal has_spoken
            has_spoken = True
            if on_text:
                on_text(piece)

        for name in sorted(experts, key=lambda name: self._team[name].is_resting)[:MOST_FAILURES]:
            try:
                reply, was_cut, request = await self._call(name, instruction, notes or {}, on_text and relay, settings)
            except (ModelOutage, RequestRefused) as failure:
                if isinstance(failure, ModelOutage):
                    self._team[name].resting_until = time.monotonic() + SECONDS_OF_REST
                if has_spoken:  # another's text cannot follow on from it
                    raise
                error = error if failed and isinstance(error, ModelOutage) else failure
                failed[name] = str(failure)
                continue
            passed = dict.fromkeys(experts[: experts.index(name)], "It failed a moment ago.") | failed
            if self._timings is None:
                seconds = time.monotonic() - started
            else:
                seconds = self._timings.get(call_key(name, request), math.inf) if self._timings else math.inf
            step = Step(
                expert=name,
                subject=subject,
                part=part,
                text=reply.text,
                failed=passed,
                was_cut=was_cut,
                prompt_tokens=reply.prompt_tokens,
                reply_tokens=reply.reply_tokens,
                ended=began + seconds,
            )
            self.steps.append(step)
            return reply
        raise error

    async def _call(
        self, name: str, instruction: str, notes: Mapping[str, str], on_text: OnText | None, settings: Mapping[str, Any]
    ) -> tuple[Reply, bool, Request]:
        member = self._team[name]
        for squeeze in SQUEEZES:
            request, was_cut = self._request(member, instruction, notes, settings, squeeze)
            try:
                reply = await member.model.complete(request, on_text)
            except RequestRefused:
                if squeeze == SQUEEZES[-1] or not (notes or member.context):
                    raise
                continue
            break
        return reply, was_cut, request

    def _request(
        self, member: Member, instruction: str, notes: Mapping[str, str], settings: Mapping[str, Any], squeeze: int
    ) -> tuple[Request, bool]:
        """The question comes first, so that an expert's calls on it share a cached prefix."""
        question, texts = self.question, list(notes.values())
        usual = Request((), question.temperature, None, question.reply_tokens, sample=question.sample, item=question.id)
        request = replace(member.role.apply(usual), **settings)
        room = sum(map(tokens_in, texts))
        if member.context:
            fixed = [question.text, instruction, *notes, *(str(turn.get("content")) for turn in question.history)]
            free = member.context - TEMPLATE_TOKENS - sum(tokens_in(text) + 2 for text in fixed)
            longest = max(free - room, free // 2, member.context // 16) // squeeze
            request = replace(request, max_tokens=max(min(request.max_tokens or longest, longest), 1))
            room = min(room, free - (request.max_tokens or 0))
        fitted = fit_texts(texts, room // squeeze)
        sections = [question.text, *(f"{heading}:\n{text}" for heading, text in zip(notes, fitted, strict=True))]
        turn = {"role": "user", "content": "\n\n".join([*sections, instruction])}
        return replace(request, messages=[*question.history, turn]), fitted != texts
