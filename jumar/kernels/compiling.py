"""Compiling with Jumar's options and disk cache, leaving the caller's JAX settings as they were."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import jax
from jax.experimental.compilation_cache import compilation_cache

CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # A shard has one core. Splitting a cache-sized block between threads costs more than it gains.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
CACHE_BYTES = 1 << 30

_lock = threading.RLock()
_programs: dict[Any, Any] = {}


@cache
def on_cpu() -> bool:
    # JAX would otherwise take most of a GPU that actors are about to share.
    with patch.dict(os.environ, {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}):
        return jax.default_backend() == "cpu"


def run_compiled(function: Callable[..., Any], cache_folder: str, *arguments: Any, **fixed: Any) -> Any:
    """Call `function` with 64-bit types on, compiling it once for each structure of its arguments."""
    leaves, structure = jax.tree.flatten(arguments)
    with jax.enable_x64():
        signature = (function, structure, tuple(map(jax.typeof, leaves)), tuple(fixed.items()))
        if signature not in _programs:
            with _lock, _disk_cache(cache_folder):
                if signature not in _programs:
                    jitted = jax.jit(partial(function, **fixed), compiler_options=CPU_OPTIONS if on_cpu() else None)
                    _programs[signature] = jitted.lower(*arguments).compile()
        return _programs[signature](*arguments)


@contextmanager
def _disk_cache(folder: str) -> Iterator[None]:
    wanted = {
        "jax_compilation_cache_dir": folder,
        "jax_compilation_cache_max_size": CACHE_BYTES,  # a limit also makes JAX lock the folder against other jobs
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    before = {name: getattr(jax.config, name) for name in wanted}
    try:
        _configure(wanted)
        yield
    finally:
        _configure(before)


def _configure(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()
