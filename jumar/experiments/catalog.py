"""Every command, with its line of help. `swe eval` would be the function `swe_eval` in the module of that name.

Nothing heavy may be imported here: `jumar --help` reads this alone.
"""

from importlib import import_module
from typing import Any

COMMANDS = {
    "check": "Test the SRMA theory on simulated runs.",
    "simulate": "Simulate one process, or sweep its parameters.",
    "fit": "Find the regime, constants and forecast in a log of risks.",
    "compare": "Decide whether new results are better than old ones.",
    "tune": "Choose gate settings for a probe budget.",
    "reflect": "Learn a gated memory for a task or an agent.",
    "play contest": "Play the Resource Contest testbed.",
    "report": "Redraw the report of a finished run.",
    "resume": "Continue a run that was stopped.",
}


def load_job(command: str) -> Any:
    name = command.replace(" ", "_")
    return getattr(import_module(f"jumar.experiments.{name}"), name)
