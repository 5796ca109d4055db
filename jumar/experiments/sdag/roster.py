"""Who a job's experts are, and opening them as a team whose calls are cached, counted and timed."""

import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jumar.adapters.scripted import RecordedModel
from jumar.engine.concurrent import gather, run_blocking
from jumar.engine.errors import InputError, unknown_name
from jumar.engine.model import Model, OnText, Reply, Request
from jumar.engine.pool import Expert, Pool
from jumar.engine.replicas import Replicas
from jumar.engine.roles import EMBEDDED, Role
from jumar.engine.sdag.evidence import Evidence
from jumar.engine.sdag.team import Member, Team, call_key
from jumar.engine.task import Example
from jumar.experiments.models import USUAL_KEY_VARIABLE, open_book
from jumar.experiments.pools import Layout, check_pool, lay_out, run_pool
from jumar.experiments.progress import log
from jumar.experiments.sdag.settings import AskingSettings
from jumar.store.files import fingerprint
from jumar.store.pools import read_pool
from jumar.store.replies import MeteredModel
from jumar.store.runs import Run
from jumar.store.tasks import read_recorded

DECIDING = {"revision", "temperature", "top_p", "reply_tokens", "extra", "chat_template"}


@dataclass(frozen=True)
class Roster:
    """A pool, or in its place each expert's recorded answers."""

    routed: list[str]
    pool: Pool | None = None
    recorded: dict[str, dict[str, str | None]] = field(default_factory=dict)

    @classmethod
    def of(cls, pool: Pool) -> "Roster":
        if not (routed := [expert.name for expert in pool.experts if expert.routed]):
            raise InputError("Every expert of the pool has `routed: false`, so no question can be routed.")
        return cls(routed, pool)

    @classmethod
    def read(cls, settings: AskingSettings, recorded: Any = None, named: Sequence[str] = ()) -> "Roster":
        """`named` are models that answer only by name."""
        if recorded is not None:
            if settings.pool is not None:
                raise InputError("--recorded stands in for the experts. Leave out --pool.")
            answers = read_recorded(recorded)
            routed = list(dict.fromkeys(settings.experts or answers))
            for name in (*routed, *named):
                if name not in answers:
                    raise unknown_name("recorded expert", name, answers)
            if not routed:
                raise InputError("The recorded answers need a column for each model, beside the id.")
            return cls(routed, recorded={name: answers[name] for name in (*routed, *named)})
        if settings.pool is None and not settings.experts:
            raise InputError("There are no experts. Give --pool, or --experts with the models to use.")
        chosen = list(dict.fromkeys(settings.experts))
        pool = read_pool([_entry(settings, name) for name in chosen] if settings.pool is None else settings.pool)
        routed = chosen or cls.of(pool).routed
        others = {name: _entry(settings, name) for name in named if name not in pool.by_name}
        experts = (*pool.experts, *(read_pool(list(others.values())).experts if others else ()))
        whole = pool.model_copy(update={"experts": tuple(_reached(settings, expert) for expert in experts)})
        return cls(routed, whole.only([*routed, *named]))

    def content(self) -> list[Any]:
        """For the run's fingerprint."""
        answers = {name: sorted(each.items()) for name, each in self.recorded.items()}
        return [self.routed, self.pool.deciding() if self.pool else answers]

    def fingerprint_of(self, name: str) -> str | None:
        """Of what decides how good an expert is, wherever and however it runs."""
        if self.pool is None:
            return None
        expert = self.pool.by_name[name]
        model = expert.model_dump(mode="json")["model"]
        stated = expert.model_dump(mode="json", include=DECIDING, exclude_defaults=True)
        return fingerprint([Path(model).name if Path(model).is_absolute() else model, stated])[:16]

    def answerable(self, examples: Sequence[Example]) -> list[Example]:
        """A question with no recording is not a wrong answer."""
        found = [example for example in examples if all(example.id in each for each in self.recorded.values())]
        if not found:
            raise InputError(f"None of the recorded ids is that of a question, such as {examples[0].id!r}.")
        if len(found) < len(examples):
            log.warning("%d questions have no recorded answers, and are left out.", len(examples) - len(found))
        return found

    def only(self, names: list[str]) -> "Roster":
        return Roster(names, self.pool and self.pool.only(names), self.recorded)

    def unprofiled(self, earlier: Evidence | None) -> list[str]:
        """The experts that are new since an earlier profile, or changed."""
        known = {name: record.fingerprint for name, record in earlier.experts.items()} if earlier else {}
        return [name for name in self.routed if not known.get(name) or known[name] != self.fingerprint_of(name)]

    def profiled_in(self, evidence: Evidence) -> Evidence:
        """The profile of just the routed experts. It must be theirs."""
        for name in self.routed:
            record, own = evidence.experts.get(name), self.fingerprint_of(name)
            if record is None or (own and record.fingerprint not in (None, own)):
                fault = "is not in the profile" if record is None else "has other settings than when it was profiled"
                raise InputError(f"{name} {fault}. `jumar experts profile --profile` profiles that expert alone.")
        return evidence.only(self.routed)

    @contextmanager
    def placed(self, settings: AskingSettings) -> Iterator[Layout | None]:
        """Refuses a pool that cannot run. Enter it before anything is spent."""
        if self.pool is None:
            yield None
            return
        facts = run_blocking(check_pool(self.pool, settings.waves))
        with lay_out(self.pool, facts, settings.address, actors=settings.actors, waves=settings.waves) as layout:
            yield layout


@dataclass(frozen=True)
class OpenTeam:
    members: Team
    timings: dict[str, float]
    width: int
    """How many questions to keep in flight."""


@asynccontextmanager
async def open_team(
    settings: AskingSettings, run: Run, roster: Roster, layout: Layout | None
) -> AsyncIterator[OpenTeam]:
    if layout is None:
        members = {name: Member(RecordedModel(name, answers)) for name, answers in roster.recorded.items()}
        yield OpenTeam(members, {}, width=1)
        return
    timings = {record["key"]: record["seconds"] for record in run.records("timing")}
    has_turns = len(layout.waves) > 1
    async with run_pool(layout) as opened:
        identities = await gather(model.identify() for model in opened.values())
        with open_book(settings, run) as book:
            members = {}
            for name, identity in zip(opened, identities, strict=True):
                timed = _Timed(name, opened[name], None if has_turns else opened.replicas.get(name), timings, run)
                metered = MeteredModel(f"expert {name}", Role(), timed, identity, book)
                members[name] = Member(metered, layout.context_of(name), layout.pool.by_name[name])
            yield OpenTeam(members, timings, 2**31 if has_turns else settings.in_flight)


@dataclass
class _Timed:
    """Under the cache, so that only real calls are timed. Loading the model is no part of a call."""

    name: str
    model: Model
    replicas: Replicas | None
    timings: dict[str, float]
    run: Run

    async def identify(self) -> str | None:
        return await self.model.identify()

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        if self.replicas:
            await self.replicas.ready()
        key, started = call_key(self.name, request), time.monotonic()
        reply = await self.model.complete(request, on_text)
        self.timings[key] = round(time.monotonic() - started, 4)
        self.run.append("timing", key=key, seconds=self.timings[key])
        return reply


def _entry(settings: AskingSettings, model: str) -> dict[str, Any]:
    is_served = settings.base_url not in (None, EMBEDDED)
    return {"name": model, "model": model} | ({"base_url": settings.base_url} if is_served else {"run": EMBEDDED})


def _reached(settings: AskingSettings, expert: Expert) -> Expert:
    """The job's settings fill in the expert's. The job's key goes to no server but the job's."""
    filled = {name: getattr(expert, name) or getattr(settings, name) for name in ("concurrency", "timeout")}
    if expert.base_url and expert.base_url == settings.base_url:
        filled["key_variable"] = expert.key_variable or settings.key_variable or USUAL_KEY_VARIABLE
    return expert.model_copy(update=filled)
