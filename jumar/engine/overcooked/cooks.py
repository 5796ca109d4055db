"""What both kinds of agent share: the roles that the orchestrator gives, and the record of an episode."""

from collections.abc import Sequence
from typing import NamedTuple

from jumar.engine.notes import Edit, Note

FLEXIBLE, GATHERER, DELIVERER = COOK_ROLES = ("flexible", "gatherer", "deliverer")
PLAN = "Plan: "

Roles = tuple[str, str]


class Choice(NamedTuple):
    cook: int
    situation: int
    macro: int
    delay: int
    """The ticks by which, while this macro ran, the verifier saw the next delivery put off."""


class Experience(NamedTuple):
    """One episode, for a reflection to read."""

    roles: Roles
    choices: Sequence[Choice]
    soups: int


def plan(text: str) -> Edit:
    """The orchestrator keeps one plan, so a new one replaces the last."""
    return Edit((Note(PLAN + text),), level="strategy", topic=PLAN)
