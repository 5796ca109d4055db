"""A solved kitchen, from the disk cache or built now. Each process loads it once."""

import threading
from functools import lru_cache

from jumar.engine.overcooked.layout import Layout
from jumar.experiments.progress import log
from jumar.kernels.overcooked.solved import Solved
from jumar.store.files import cache_folder
from jumar.store.kitchens import Arrays, cached_tables

_loading = threading.Lock()


def solved_kitchen(layout: Layout, horizon: int) -> Solved:
    with _loading:  # or every episode that an actor starts with would load its own copy
        return _load(layout, horizon)


@lru_cache(maxsize=4)
def _load(layout: Layout, horizon: int) -> Solved:
    compiled = str(cache_folder("jax"))

    def build() -> Arrays:
        log.info("Searching the kitchen. Its tables will be cached.")
        return Solved.solve(layout, horizon, compiled).arrays

    return Solved(layout, horizon, cached_tables(layout, horizon, build), compiled)
