"""What every job that calls models shares: their settings, and opening them with the cache, the budget and a crew."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from jumar.engine.bilevel import Stopped
from jumar.engine.budget import Budget
from jumar.engine.concurrent import collecting_seldom
from jumar.engine.crew import Crew, CrewFailure, LocalCrew
from jumar.engine.errors import InputError, JumarError
from jumar.engine.model import Model, Models
from jumar.engine.pool import Expert, Pool
from jumar.engine.probes import Outage
from jumar.engine.roles import CONNECTION, EMBEDDED, BaseUrl, KeyVariable, ModelChoice, Role, located
from jumar.engine.settings import Count
from jumar.experiments.job import JobSettings, new_folder
from jumar.experiments.pools import PoolChoice, experts_for, open_pool
from jumar.experiments.progress import log
from jumar.store.pools import read_pool
from jumar.store.replies import CallBook, MeteredModel, ReplyCache
from jumar.store.runs import Run

USUAL_KEY_VARIABLE = "OPENAI_API_KEY"


class ModelJobSettings(JobSettings):
    """A job declares each of its roles as a field of type `Role`."""

    free_to_change: ClassVar[frozenset[str]] = JobSettings.free_to_change | CONNECTION | {"cache", "actors", "dry_run"}

    model: ModelChoice = None
    """A Hugging Face id or a folder, run by Jumar; with a base URL, a model on that server."""
    pool: PoolChoice = None
    """A pool of experts: a YAML file, or cpu, paper-a100-40 or paper-a100-80. Any model may name one of its experts."""
    base_url: BaseUrl | None = None
    """An OpenAI-compatible server. By default OPENAI_BASE_URL; `embedded` ignores that."""
    key_variable: KeyVariable | None = None
    """The variable that holds the server's key. By default OPENAI_API_KEY."""
    concurrency: Count | None = None
    """Requests in flight to one model on a server. By default 32."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for one reply. By default 300."""
    max_calls: Count | None = None
    """The most model calls in the whole run."""
    max_tokens: Count | None = None
    """The most tokens, read and written, in the whole run."""
    cache: bool = True
    """Share replies with other runs."""
    actors: bool = True
    """Run the roles as Ray actors. Without, all runs in this process, where a debugger can reach it."""
    dry_run: bool = False
    """Estimate the calls and tokens, and stop. No model is called and no folder is made."""

    @model_validator(mode="before")
    @classmethod
    def _settle_places(cls, given: Any) -> Any:
        """The server and models' folders are stored with the run, so that it resumes on the same ones."""
        given = {"base_url": os.environ.get("OPENAI_BASE_URL") or None} | given
        for name, field in cls.model_fields.items():
            if field.annotation is Role and isinstance(given.get(name), Role | dict):
                role = dict(given[name])
                given[name] = role | {"model": located(role.get("model"), role.get("base_url") or given["base_url"])}
        return given | {"model": located(given["model"], given["base_url"])} if "model" in given else given

    def with_folder(self, command: str) -> Self:
        """Calls cost money, so they are journalled even for a caller who names no folder."""
        return self if self.out else self.model_copy(update={"out": new_folder(command)})

    def deciding_roles(self) -> dict[str, Any]:
        """For `running`: each role without how its model is reached, and what the pool's file says."""
        return {
            name: role.model_dump(mode="json", exclude=set(CONNECTION)) for name, role in self if isinstance(role, Role)
        } | ({} if self.pool is None else {"pool": read_pool(self.pool).deciding()})

    def role(self, name: str) -> Role:
        """A role, with the job's settings filled in. The job's key goes to no server but the job's."""
        own: Role = getattr(self, name)
        filled = {
            field: getattr(own, field) or getattr(self, field)
            for field in ("model", "base_url", "concurrency", "timeout")
        }
        if filled["model"] is None:
            raise InputError(f"The {name} has no model. Give --model, or --{name.replace('_', '-')}-model.")
        is_jobs_server = self.base_url in (None, EMBEDDED, filled["base_url"])
        inherited = (self.key_variable or USUAL_KEY_VARIABLE) if is_jobs_server else None
        filled["key_variable"] = own.key_variable or inherited
        return own.model_copy(update=filled | ({"base_url": None} if filled["base_url"] == EMBEDDED else {}))


@dataclass(frozen=True)
class Staff:
    models: Models
    crew: Crew
    """A `RayCrew`, unless the settings ask for no actors."""
    book: CallBook

    @property
    def budget(self) -> Budget:
        return self.book.budget

    def hire(self, *roles: str) -> None:
        """Start these roles' actors side by side, and not each when it is first needed."""
        for role in roles:
            self.crew.hire(role)


@contextmanager
def resumable(run: Run) -> Iterator[None]:
    """An outage ends the job with the way to go on."""
    try:
        yield
    except (Outage, Stopped, CrewFailure) as error:
        raise JumarError(f"{error}\nNothing is lost. Continue with: jumar resume {run.path}") from None


@contextmanager
def open_book(settings: ModelJobSettings, run: Run) -> Iterator[CallBook]:
    with collecting_seldom(), closing(ReplyCache()) if settings.cache else nullcontext() as shared:
        book = CallBook(run, Budget(settings.max_calls, settings.max_tokens), shared)
        if calls := book.budget.total.calls:
            log.info("Continuing: the replies to %s calls are in the journal.", f"{calls:,}")
        yield book


@asynccontextmanager
async def open_staff(settings: ModelJobSettings, run: Run, *names: str, experts: bool = False) -> AsyncIterator[Staff]:
    """The models of the named roles, checked before Ray starts, and a crew whose work can call them.

    With `experts`, each expert of the settings' pool is a role too, called "expert NAME".
    """
    if settings.dry_run:
        raise InputError("This job cannot estimate its calls. Bound them with --max-calls or --max-tokens.")
    pool = None if settings.pool is None else read_pool(settings.pool)
    listed = pool.by_name if pool else {}
    roles = {name: settings.role(name) for name in names}
    roles |= {f"expert {name}": Role(model=name) for name in listed if experts}
    pooled = {name: listed[role.model] for name, role in roles.items() if _is_listed(role, listed)}
    async with AsyncExitStack() as stack:
        book = stack.enter_context(open_book(settings, run))
        models: dict[str, Model] = {}
        opener = _Opener(stack, settings, models, tuple(roles))
        embedded = {name: role for name, role in roles.items() if name not in pooled and _is_embedded(role)}
        opened = {name: opener.open(roles[name]) for name in roles if name not in pooled | embedded}
        identities = {name: await model.identify() for name, model in opened.items()}
        pooled |= opener.as_experts(embedded, shares_cards=any(each.run != "served" for each in pooled.values()))
        if pooled:
            wanted = tuple({expert.name: expert for expert in pooled.values()}.values())
            whole = pool.model_copy(update={"experts": wanted}) if pool else Pool(experts=wanted)
            members = await stack.enter_async_context(open_pool(whole, settings.address, actors=settings.actors))
            opened |= {name: members[expert.name] for name, expert in pooled.items()}
            roles |= {name: expert.sampling_under(roles[name]) for name, expert in pooled.items()}
        distinct = len({(role.model, role.revision) for role in embedded.values()})
        for name, role in roles.items():
            model = opened[name] if name in opened else opener.open(role, gpu_share=1 / distinct)
            identity = identities[name] if name in identities else await model.identify()
            models[name] = MeteredModel(name, role, model, identity, book)
        yield Staff(models, opener.crew(), book)


def _is_listed(role: Role, experts: Mapping[str, Expert]) -> bool:
    return isinstance(role.model, str) and role.model in experts


def _is_embedded(role: Role) -> bool:
    return isinstance(role.model, str) and not role.base_url


class _Opener:
    """Roles that name the same model share it, and with it its batch or its bound on requests in flight."""

    def __init__(
        self, stack: AsyncExitStack, settings: ModelJobSettings, models: Models, names: tuple[str, ...]
    ) -> None:
        self._stack, self._settings, self._models, self._names = stack, settings, models, names
        self._opened: dict[str, Model] = {}
        self._crew: Any = None

    def crew(self) -> Any:
        if self._crew is None and not self._settings.actors:
            if self._settings.address:
                raise InputError("--address names a Ray to run on, and --no-actors asks for none. Give one of them.")
            self._crew = LocalCrew(self._models)
        elif self._crew is None:
            from jumar.actors.crew import RayCrew
            from jumar.cluster.session import ray_session

            self._stack.enter_context(ray_session(self._settings.address))
            self._crew = RayCrew(self._models, self._names)
            self._stack.push_async_callback(self._crew.close)
        return self._crew

    def as_experts(self, embedded: Mapping[str, Role], shares_cards: bool) -> dict[str, Expert]:
        """Embedded roles join the pool where vLLM can run them, or where they need room on the pool's cards."""
        from jumar.adapters.embedded.weights import find_revision

        for role in embedded.values():
            find_revision(role.model, role.revision)  # a wrong name fails before Ray starts
        if not (embedded and self._settings.actors):
            return {}
        self.crew()
        return experts_for(embedded, shares_cards)

    def open(self, role: Role, gpu_share: float = 1.0) -> Model:
        if not isinstance(role.model, str):
            return role.model
        deciding = {"model", "revision"} if _is_embedded(role) else {"model", "revision", "extra", *CONNECTION}
        if (key := role.model_dump_json(include=deciding)) not in self._opened:
            self._opened[key] = self._embed(role, gpu_share) if _is_embedded(role) else self._connect(role)
        return self._opened[key]

    def _connect(self, role: Role) -> Model:
        from jumar.adapters.openai_server import ServerModel

        model = ServerModel(role)
        self._stack.push_async_callback(model.close)
        return model

    def _embed(self, role: Role, gpu_share: float) -> Model:
        from jumar.adapters.embedded.weights import require_extra

        require_extra()
        if not self._settings.actors:
            from jumar.adapters.embedded.model import EmbeddedModel

            return EmbeddedModel(role.model, role.revision)
        from jumar.actors.embedded import ActorModel

        return ActorModel(self.crew(), role.model, role.revision, gpu_share)
