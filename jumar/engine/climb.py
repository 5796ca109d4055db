"""Drive an ascent from asyncio."""

import asyncio
from collections.abc import Awaitable, Callable

from jumar.engine.ascent import Ascent
from jumar.engine.bout import Step
from jumar.engine.ledger import C, Probe
from jumar.engine.probes import OUTAGES, BudgetSpent, Crash, Outcome, retrying_async
from jumar.engine.release import Release

Score = Callable[[Probe[C]], Awaitable[float | Outcome]]
"""A probe's risk. Raises `Crash` for the candidate's own failure, `Outage` for the verifier's, or `BudgetSpent`."""


async def settle(ascent: Ascent[C], score: Score[C]) -> list[Step]:
    """Decide every queued proposal, running the probes concurrently. Returns the steps that this committed."""
    first = len(ascent.steps)
    running: dict[asyncio.Task[float | Outcome], Probe[C]] = {}
    finished: asyncio.Queue[asyncio.Task[float | Outcome]] = asyncio.Queue()
    spent = None
    try:
        while True:
            if spent is not None and not running:  # answers that were paid for are kept first
                ascent.stop(spent)
            for probe in ascent.ask() if spent is None or not running else ():
                task = asyncio.create_task(retrying_async(ascent.settings, score, probe))
                task.add_done_callback(finished.put_nowait)
                running[task] = probe
            if not running:
                return ascent.steps[first:]
            probe = running.pop(task := await finished.get())
            try:
                ascent.tell(probe, task.result())
            except Crash:
                ascent.tell(probe, Outcome(1.0, ascent.settings.max_cost))
            except OUTAGES as error:
                ascent.fail(probe, f"{type(error).__name__}: {error}")
            except BudgetSpent as error:
                spent = str(error)
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def certify(ascent: Ascent[C], score: Score[C], *, baseline: C | None = None) -> Release[C]:
    """Decide what is still queued, then put the incumbent to the held-out items, once."""
    await settle(ascent, score)
    ascent.finish(baseline=baseline)
    await settle(ascent, score)
    return ascent.result()
