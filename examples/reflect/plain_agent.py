"""An agent in plain Python, on the model that Jumar was given.

jumar reflect examples/reflect/tickets.csv --agent examples/reflect/plain_agent.py:run --model MODEL
"""

from collections.abc import Callable
from typing import Any


def run(example: Any, memory: str, model: Callable[..., str]) -> tuple[str, str]:
    """Returns the answer, and a trace for the reflection to read. Calls to `model` are cached, counted and capped."""
    system = f"You route support tickets.\n\n{memory}"
    topic = model(f"In a few words, what is this about?\n\n{example.question}")
    answer = model(f"It is about: {topic}\nReply with the team alone.\n\n{example.question}", system)
    return answer, f"It took the ticket to be about: {topic}"
