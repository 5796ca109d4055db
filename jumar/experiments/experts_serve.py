"""`jumar experts serve`: a pool behind one OpenAI-compatible endpoint."""

import asyncio
import os
from collections.abc import Awaitable
from typing import ClassVar

from pydantic import BaseModel, Field

from jumar.adapters.endpoint.application import Endpoint, is_loopback
from jumar.adapters.endpoint.listener import Listener
from jumar.engine.concurrent import gather, run_blocking
from jumar.engine.errors import InputError
from jumar.engine.pool import METHODS_SERVED
from jumar.engine.roles import KeyVariable
from jumar.engine.sdag.batches import Batcher
from jumar.engine.sdag.panel import Method, Panel
from jumar.engine.sdag.team import Member
from jumar.engine.settings import Whole
from jumar.experiments.job import JobSettings, Summary, finish, job, running
from jumar.experiments.pools import Layout, PoolChoice, check_pool, lay_out, run_pool
from jumar.experiments.progress import log
from jumar.experiments.sdag.responders import expert_responder, method_responder
from jumar.experiments.sdag.roster import Roster
from jumar.experiments.sdag.router import Router, require_trained
from jumar.experiments.sdag.settings import CascadeSettings, TrainedSettings
from jumar.store.pools import read_pool
from jumar.store.routing import save_profile

USUAL_KEY_VARIABLE = "JUMAR_API_KEY"


class ServeSettings(JobSettings, TrainedSettings, CascadeSettings):
    free_to_change: ClassVar[frozenset[str]] = JobSettings.free_to_change | {
        *("host", "port", "key_variable", "seconds", "dry_run")
    }

    pool: PoolChoice = Field(kw_only=False)
    """A YAML file of experts, or cpu, paper-a100-40 or paper-a100-80."""
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. Any but loopback needs a key."""
    port: Whole = Field(default=8000, le=65535)
    """The port. 0 takes a free one."""
    key_variable: KeyVariable = USUAL_KEY_VARIABLE
    """The variable that holds the key which clients must send."""
    seconds: float | None = Field(default=None, gt=0)
    """Stop after serving for this long. By default, at Ctrl-C."""
    dry_run: bool = False
    """Check the pool and show where each expert would sit, and load nothing."""


class Placed(BaseModel):
    model: str
    run: str
    context: int | None
    cards: list[tuple[int, ...]]
    """Each replica's."""
    shares: list[float]
    restarts: int = 0


class Served(Summary):
    url: str | None
    hardware: str | None
    experts: dict[str, Placed]
    answered: dict[str, int] = Field(default_factory=dict)
    """Requests, by model."""


@job(ServeSettings)
def experts_serve(settings: ServeSettings) -> Served:
    """Serve each expert under its name and, given a profile, the models `sdag` and `cascade`, until Ctrl-C."""
    pool, key = read_pool(settings.pool), _key(settings)
    router, panel = None, None
    if settings.profile or settings.router:
        router, evidence = require_trained(settings)
        panel = Panel(Roster.of(pool).profiled_in(evidence), settings.call_budget)
    contents = {"pool": pool.deciding(), "router": router and router.card, "profile": panel and panel.evidence}
    with (
        Listener(settings.host, 0 if settings.dry_run else settings.port) as listener,
        running("experts serve", settings, **contents) as run,
        lay_out(pool, run_blocking(check_pool(pool)), settings.address) as layout,
    ):
        summary = Served(url=None, hardware=str(layout.hardware) if layout.hardware else None, experts=_placed(layout))
        if panel:
            save_profile(run, panel.evidence)
        if not settings.dry_run:
            run_blocking(_serve(settings, layout, listener, key, router, panel, summary))
        return finish(run, summary)


async def _serve(
    settings: ServeSettings,
    layout: Layout,
    listener: Listener,
    key: str | None,
    router: Router | None,
    panel: Panel | None,
    summary: Served,
) -> None:
    async with run_pool(layout) as opened:
        team = {name: Member(opened[name], layout.context_of(name), each) for name, each in layout.pool.by_name.items()}
        responders = {name: expert_responder(member) for name, member in team.items()}
        warming: list[Awaitable[object]] = [replicas.start() for replicas in opened.replicas.values()]
        if router and panel:
            route_of = Batcher(router.route_privately)
            responders = {
                name: method_responder(Method(name), panel, team, route_of) for name in METHODS_SERVED
            } | responders
            warming += [asyncio.to_thread(lambda: panel.cascade), route_of("The encoder loads on its first question.")]

        def health() -> dict[str, list[str]]:
            elsewhere = {name: ["failed" if member.is_resting else "served"] for name, member in team.items()}
            return elsewhere | {name: list(replicas.states) for name, replicas in opened.replicas.items()}

        async def warm_and_wait() -> None:
            await gather(warming)
            log.info("Serving %s at %s", ", ".join(responders), listener.url)
            await asyncio.sleep(settings.seconds) if settings.seconds else await asyncio.Event().wait()

        endpoint = Endpoint(responders, health, key)
        await listener.serve(endpoint.application, until=warm_and_wait())
        summary.url, summary.answered = listener.url, endpoint.answered
        for name, replicas in opened.replicas.items():
            summary.experts[name].restarts = max(replicas.starts - len(replicas.states), 0)


def _key(settings: ServeSettings) -> str | None:
    key = os.environ.get(settings.key_variable, "").strip() or None
    if key is None and not is_loopback(settings.host):
        raise InputError(
            f"Others could reach {settings.host}, so the endpoint needs a key. Set {settings.key_variable}."
        )
    if key is None and settings.key_variable != USUAL_KEY_VARIABLE:
        raise InputError(f"The key variable {settings.key_variable} is not set.")
    return key


def _placed(layout: Layout) -> dict[str, Placed]:
    seats = [seat for wave in layout.waves for seat in wave]
    has_cards = bool(layout.hardware and layout.hardware.cards)
    return {
        name: Placed(
            model=expert.model_dump(mode="json")["model"],
            run=expert.run,
            context=layout.context_of(name),
            cards=[seat.cards for seat in seats if seat.expert == name and has_cards],
            shares=[round(seat.share, 3) for seat in seats if seat.expert == name],
        )
        for name, expert in layout.pool.by_name.items()
    }
