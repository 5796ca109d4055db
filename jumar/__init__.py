"""Jumar runs and improves multi-agent LLM systems, keeping a change only when it is shown to be better.

Names load on first use, so `import jumar` brings in neither Ray, JAX nor torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jumar.engine.errors import InputError as InputError
from jumar.engine.errors import JumarError as JumarError
from jumar.experiments.catalog import COMMANDS as _COMMANDS

if TYPE_CHECKING:
    from jumar.experiments.report import report as report
    from jumar.experiments.resume import resume as resume

_JOBS = [command.replace(" ", "_") for command in _COMMANDS]
_HOMES = {
    **{name: f"jumar.experiments.{name}" for name in _JOBS},
    "Gate": "jumar.engine.gate",
    "Ascent": "jumar.engine.ascent",
    "AscentSettings": "jumar.engine.gate_settings",
    **dict.fromkeys(["Crash", "Outage", "Outcome"], "jumar.engine.probes"),
    "Memory": "jumar.store.memory",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jumar' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "InputError", "JumarError"])
