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
    "play overcooked": "Play Overcooked against the exact optimum.",
    "experts serve": "Serve a pool of experts behind one OpenAI-compatible endpoint.",
    "experts profile": "Measure each expert's accuracy by subject.",
    "sdag label": "Label questions with weighted subjects.",
    "sdag train": "Train the network that routes questions.",
    "sdag route": "Show a question's graph and experts, without calling any.",
    "sdag ask": "Answer a question through the experts.",
    "sdag eval": "Compare ways of answering with a pool.",
    "search": "Search over agent code for a task.",
    "agents eval": "Score archived agents on a data set.",
    "agents list": "List the agents of an archive.",
    "agents export": "Write an agent out as a Python file that runs by itself.",
    "swe eval": "Grade SWE-bench patches.",
    "swe solve": "Repair issues with gated workers.",
    "swe validate": "Find broken environments with gold and empty patches.",
    "swe prepare": "Build or pull environments ahead of a run.",
    "submit": "Run any of these on a Ray cluster, and bring the run folder back.",
    "fetch": "Bring a submitted job's run folder back.",
    "stop": "Stop a submitted job.",
    "cluster init": "Write templates for starting a cluster.",
    "report": "Redraw the report of a finished run.",
    "resume": "Continue a run that was stopped.",
}


def load_job(command: str) -> Any:
    name = command.replace(" ", "_")
    return getattr(import_module(f"jumar.experiments.{name}"), name)
