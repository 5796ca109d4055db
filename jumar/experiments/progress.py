"""Progress, on stderr. Jobs log to the `jumar` logger, which the command line shows."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LINES = 10

log = logging.getLogger("jumar")


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields `advance(amount)`. A terminal gets a bar; a log gets a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=total)
            yield lambda amount: bar.advance(task, amount)
        return
    done, logged = 0.0, time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, logged
        done += amount
        if time.monotonic() - logged > SECONDS_BETWEEN_LINES:
            logged = time.monotonic()
            log.info("%s: %.0f%%", label, 100 * done / max(total, done, 1))

    yield advance
