"""`--dry-run`: what a job would ask of its models, worked out from its settings and data alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from statistics import fmean
from typing import TypeVar, cast

from pydantic import BaseModel

from jumar.engine.roles import Role
from jumar.experiments.job import Summary
from jumar.experiments.models import ModelJobSettings

BYTES_A_TOKEN = 4
TEMPLATE_TOKENS = 12
"""What a chat template puts around a prompt."""

S = TypeVar("S", bound=ModelJobSettings)
R = TypeVar("R", bound=Summary)


@dataclass(frozen=True)
class Calls:
    """Calls of one kind. The tokens are those of a usual call."""

    role: str
    count: float
    prompt_tokens: float
    reply_tokens: float
    most: float | None = None
    """The count cannot pass this. None where nothing bounds it, as in a user's own agent."""


Plan = Iterable[Calls | str]
"""A job's calls, and sentences that say what they assume."""


def tokens_in(texts: str | Iterable[str]) -> float:
    """Of one text, or the mean of several. No tokenizer is loaded, so it is rough."""
    sizes = [len(text.encode(errors="replace")) for text in ([texts] if isinstance(texts, str) else texts)]
    return fmean(sizes or [0]) / BYTES_A_TOKEN


class Cost(BaseModel):
    calls: int
    most_calls: int | None
    prompt_tokens: int
    reply_tokens: int
    tokens: int

    @classmethod
    def of(cls, planned: list[Calls], share: float, limit: int | None) -> "Cost":
        bounds = [each.most for each in planned if each.most is not None]
        ceilings = [round(sum(bounds))] * (len(bounds) == len(planned)) + ([limit] if limit else [])
        read = round(share * sum(each.count * each.prompt_tokens for each in planned))
        written = round(share * sum(each.count * each.reply_tokens for each in planned))
        return cls(
            calls=round(share * sum(each.count for each in planned)),
            most_calls=min(ceilings, default=None),
            prompt_tokens=read,
            reply_tokens=written,
            tokens=read + written,
        )


class Estimate(Summary, Cost):
    """What a job returns for `dry_run=True`."""

    dry_run: bool = True
    roles: dict[str, Cost]
    assumes: list[str]


def estimated(plan: Callable[[S], Plan]) -> Callable[[Callable[[S], R]], Callable[[S], R]]:
    """Put it under `@job`. In a dry run `plan` reads the input, and the job itself is not called."""

    def decorate(function: Callable[[S], R]) -> Callable[[S], R]:
        @wraps(function)
        def call(settings: S) -> R:
            # Typed as the job's own result, or every caller would have to rule out an estimate.
            return cast(R, estimate(settings, plan(settings))) if settings.dry_run else function(settings)

        return call

    return decorate


def estimate(settings: ModelJobSettings, plan: Plan) -> Estimate:
    roles: dict[str, list[Calls]] = defaultdict(list)
    assumes = []
    for entry in plan:
        if isinstance(entry, str):
            assumes.append(entry)
        elif entry.count or entry.most:
            roles[entry.role].append(_as_sent(settings, entry))
    planned = [each for own in roles.values() for each in own]
    unlimited = Cost.of(planned, 1, None)
    limits = ((settings.max_calls, unlimited.calls), (settings.max_tokens, unlimited.tokens))
    share = min((limit / wanted for limit, wanted in limits if limit and wanted > limit), default=1)
    if share < 1:
        assumes.append(f"The budget covers about {share:.0%} of the {unlimited.calls:,} calls that are wanted.")
    by_role = {role: Cost.of(own, share, settings.max_calls) for role, own in sorted(roles.items())}
    return Estimate(**dict(Cost.of(planned, share, settings.max_calls)), roles=by_role, assumes=assumes)


def _as_sent(settings: ModelJobSettings, calls: Calls) -> Calls:
    role = getattr(settings, calls.role, None)
    longest = role.reply_tokens if isinstance(role, Role) else None
    read = calls.prompt_tokens and calls.prompt_tokens + TEMPLATE_TOKENS
    written = min(calls.reply_tokens, longest or calls.reply_tokens)
    return Calls(calls.role, calls.count, read, written, calls.most)
