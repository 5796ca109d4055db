"""Jumar runs and improves multi-agent LLM systems, keeping a change only when it is shown to be better.

Names load on first use, so `import jumar` brings in neither Ray, JAX nor torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jumar.engine.errors import InputError as InputError
from jumar.engine.errors import JumarError as JumarError
from jumar.experiments.catalog import COMMANDS as _COMMANDS

if TYPE_CHECKING:
    from jumar.engine.ascent import Ascent as Ascent
    from jumar.engine.gate import Gate as Gate
    from jumar.engine.gate_settings import AscentSettings as AscentSettings
    from jumar.engine.probes import Crash as Crash
    from jumar.engine.probes import Outage as Outage
    from jumar.engine.probes import Outcome as Outcome
    from jumar.experiments.agents_eval import agents_eval as agents_eval
    from jumar.experiments.agents_export import agents_export as agents_export
    from jumar.experiments.agents_list import agents_list as agents_list
    from jumar.experiments.check import check as check
    from jumar.experiments.cluster_init import cluster_init as cluster_init
    from jumar.experiments.compare import compare as compare
    from jumar.experiments.experts_profile import experts_profile as experts_profile
    from jumar.experiments.experts_serve import experts_serve as experts_serve
    from jumar.experiments.fetch import fetch as fetch
    from jumar.experiments.fit import fit as fit
    from jumar.experiments.play_contest import play_contest as play_contest
    from jumar.experiments.play_overcooked import play_overcooked as play_overcooked
    from jumar.experiments.reflect import reflect as reflect
    from jumar.experiments.report import report as report
    from jumar.experiments.resume import resume as resume
    from jumar.experiments.sdag_ask import sdag_ask as sdag_ask
    from jumar.experiments.sdag_eval import sdag_eval as sdag_eval
    from jumar.experiments.sdag_label import sdag_label as sdag_label
    from jumar.experiments.sdag_route import sdag_route as sdag_route
    from jumar.experiments.sdag_train import sdag_train as sdag_train
    from jumar.experiments.search import search as search
    from jumar.experiments.simulate import simulate as simulate
    from jumar.experiments.stop import stop as stop
    from jumar.experiments.submit import submit as submit
    from jumar.experiments.swe_eval import swe_eval as swe_eval
    from jumar.experiments.swe_prepare import swe_prepare as swe_prepare
    from jumar.experiments.swe_solve import swe_solve as swe_solve
    from jumar.experiments.swe_validate import swe_validate as swe_validate
    from jumar.experiments.tune import tune as tune
    from jumar.store.memory import Memory as Memory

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
