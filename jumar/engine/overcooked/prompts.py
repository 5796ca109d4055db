"""Cooks played by a model. Prompts hold the rules, the memories and what was seen, and no advice on how to play."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import product

from jumar.engine.answers import read_label
from jumar.engine.bilevel import Turn
from jumar.engine.model import Models, chat
from jumar.engine.notes import Edit, Memories, Notes
from jumar.engine.overcooked.cooks import COOK_ROLES, FLEXIBLE, Experience, Roles, plan
from jumar.engine.overcooked.layout import COOKING_TICKS, RECIPE, Layout
from jumar.engine.overcooked.situations import Situation, macro_name, situations
from jumar.engine.reflection import LONGEST_RULE, read_edit

TEMPERATURE = 0.7
SHOWN_DELAYS = 5
LONGEST_SHOWN_DELAY = 1000
ASSIGNMENTS = tuple(map(", ".join, product(COOK_ROLES, repeat=2)))

RULES = """\
Two cooks serve as many soups as they can. A soup needs {recipe} onions in one pot, cooks for {ticks} ticks, is taken \
out with a dish and is served at a hatch. A cook holds one thing and cannot put it down. To use a pot is to add the \
onion in hand or to fill the dish in hand, after waiting there if need be. A gatherer brings onions, a deliverer \
brings dishes, and a flexible cook does either. The kitchen (O onions, D dishes, P pots in reading order, S hatch, \
X wall, 1 and 2 the cooks):
{grid}

The team's notes:
{notes}"""
CHOOSE = """\
You are cook {cook}, {role}. Now {situation}. Your choice stands whenever this comes up again. Reply with exactly one \
of: {menu}."""
ASSIGN = "You are the head chef. Reply with cook 1's role, a comma, and cook 2's role. The roles: {roles}."
SEEN = "Cook 1 was {roles[0]} and cook 2 {roles[1]}. Soups served: {soups}. The choices that lost most time:\n{delays}"
REPLAN = "You are the head chef. {seen}\n\nWrite one sentence to guide your next choice of roles."
REFLECT = """\
You are cook {cook}. {seen}

Change the notes so that less time is lost. Reply with one change on each line:
ADD: a new note
REWRITE number: a better text for that note
REMOVE number"""


@dataclass(frozen=True)
class ModelCooks:
    layout: Layout

    async def assign(self, models: Models, memories: Memories) -> Roles | None:
        """None if the reply names no two roles."""
        prompt, system = ASSIGN.format(roles=", ".join(COOK_ROLES)), self._system(memories.strategy)
        reply = await models["orchestrator"].complete(chat(prompt, system, temperature=0.0, choices=ASSIGNMENTS))
        named = re.findall("|".join(COOK_ROLES), reply.text.lower())
        return (named[-2], named[-1]) if len(named) > 1 and not reply.truncated else None

    async def choose(self, models: Models, memories: Memories, role: str, at: Situation, sample: int) -> int | None:
        """None if the reply names no one macro."""
        menu = {macro_name(macro): macro for macro in at.menu}
        role = role if role == FLEXIBLE else f"the {role}"
        prompt = CHOOSE.format(cook=at.cook + 1, role=role, situation=at, menu="; ".join(menu))
        request = chat(
            prompt, self._system(memories.execution), temperature=TEMPERATURE, choices=[*menu], sample=sample
        )
        reply = await models["worker"].complete(request)
        return None if reply.truncated else menu.get(read_label(reply.text, [*menu]) or "")

    async def reflect(self, models: Models, turn: Turn, experience: Experience, sample: int) -> Edit:
        is_chef, notes = turn.level == "strategy", turn.memories.at(turn.level)
        seen = self._seen(experience, (0, 1) if is_chef else (turn.worker,))
        prompt = (REPLAN if is_chef else REFLECT).format(cook=turn.worker + 1, seen=seen)
        request = chat(prompt, self._system(notes), temperature=TEMPERATURE, sample=sample)
        reply = await models["orchestrator" if is_chef else "worker"].complete(request)
        if not is_chef:
            return read_edit(reply, notes)
        return plan(text) if (text := " ".join(reply.text.split())[:LONGEST_RULE]) else Edit()

    def _seen(self, experience: Experience, cooks: tuple[int, ...]) -> str:
        lost: Counter[tuple[int, int]] = Counter()
        for choice in experience.choices:
            lost[choice.situation, choice.macro] += choice.delay * (choice.cook in cooks)
        lines = [
            f"- When {situations(self.layout)[situation]}, it chose to {macro_name(macro)}: "
            + (f"{ticks} ticks lost" if ticks < LONGEST_SHOWN_DELAY else "no soup could be served after that")
            for (situation, macro), ticks in (+lost).most_common(SHOWN_DELAYS)
        ]
        return SEEN.format(roles=experience.roles, soups=experience.soups, delays="\n".join(lines) or "(none)")

    def _system(self, notes: Notes) -> str:
        numbered = "\n".join(f"{number}. {note.text}" for number, note in enumerate(notes, 1)) or "(none)"
        return RULES.format(recipe=RECIPE, ticks=COOKING_TICKS, grid="\n".join(self.layout.rows), notes=numbered)
