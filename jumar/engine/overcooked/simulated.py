"""Simulated cooks. They obey their notes, and whatever else they choose, write or judge is wrong at a stated rate."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from jumar.engine.bilevel import Turn
from jumar.engine.notes import Edit, Memories, Note
from jumar.engine.overcooked.cooks import COOK_ROLES, DELIVERER, FLEXIBLE, GATHERER, Experience, Roles, plan
from jumar.engine.overcooked.layout import DISH_SOURCE, ONION_SOURCE, Layout
from jumar.engine.overcooked.situations import UNDECIDED, macro_name, situations
from jumar.engine.simulated import errs, pick, simulated_verdict

NOTES_IN_AN_EDIT = 5
FETCHES = {GATHERER: ONION_SOURCE, DELIVERER: DISH_SOURCE}
PLANS = {roles: plan("cook 1 is {}, cook 2 is {}.".format(*roles)) for roles in product(COOK_ROLES, COOK_ROLES)}
ROLES_OF = {edit.add: roles for roles, edit in PLANS.items()}


class SimulatedCooks:
    """To be right is to follow `playbook`, a macro for each situation. `faultless` is an episode played by it."""

    def __init__(self, layout: Layout, playbook: Sequence[int], faultless: Experience) -> None:
        self._situations, self._playbook = situations(layout), playbook
        self._notes = {
            (number, macro): Note(f"If {situation}: {macro_name(macro)}.")
            for number, situation in enumerate(self._situations)
            for macro in situation.menu
        }
        self._meanings = {note.text: meaning for meaning, note in self._notes.items()}
        self._mistakes = [
            [macro for macro in situation.menu if macro != right]
            for situation, right in zip(self._situations, playbook, strict=True)
        ]
        self._duties = {roles: self._duty(roles) for roles in PLANS}
        fetched = [{each.macro for each in faultless.choices if each.cook == cook} for cook in range(2)]
        self._right_plan = PLANS[_role(fetched[0]), _role(fetched[1])]

    def roles(self, memories: Memories) -> Roles:
        return ROLES_OF.get(memories.strategy, (FLEXIBLE, FLEXIBLE))

    def orders(self, memories: Memories) -> NDArray[np.uint8]:
        """A macro for each situation that the memories settle. A note overrides a role, and a later note an earlier."""
        orders = self._duties[self.roles(memories)].copy()
        for note in memories.execution:
            situation, orders[situation] = self._meanings[note.text]
        return orders

    def reflect(self, turn: Turn, experience: Experience, error: float, seed: int, number: int) -> Edit:
        """A right note cures the cook's next mistake. A wrong one gives a wrong macro for any choice that it made."""
        occasion = seed, turn.level, turn.round, turn.worker, number
        if turn.level == "strategy":
            wrong = [edit for edit in PLANS.values() if edit != self._right_plan]
            return wrong[pick(len(wrong), *occasion)] if errs(error, *occasion) else self._right_plan
        own = [each for each in experience.choices if each.cook == turn.worker and self._mistakes[each.situation]]
        slips = iter(dict.fromkeys(each.situation for each in own if each.macro != self._playbook[each.situation]))
        advice: dict[int, int] = {}
        for place in range(NOTES_IN_AN_EDIT if own else 0):
            if errs(error, *occasion, place):
                blamed = own[pick(len(own), *occasion, place, "choice")].situation
                advice[blamed] = self._mistakes[blamed][pick(len(self._mistakes[blamed]), *occasion, place, "macro")]
            elif (slip := next(slips, None)) is not None:
                advice[slip] = self._playbook[slip]
        contrary = (
            (at, other) for at, macro in advice.items() for other in self._situations[at].menu if other != macro
        )
        return Edit(
            tuple(map(self._notes.__getitem__, advice.items())), remove=tuple(map(self._notes.__getitem__, contrary))
        )

    def judge(self, edit: Edit, error: float, seed: int, number: int) -> str | None:
        if edit.level == "strategy":
            return simulated_verdict(edit == self._right_plan, error, seed, number)
        meanings = (self._meanings[note.text] for note in edit.add)
        return simulated_verdict(all(self._playbook[where] == macro for where, macro in meanings), error, seed, number)

    def _duty(self, roles: Sequence[str]) -> NDArray[np.uint8]:
        fetches = ((FETCHES.get(roles[situation.cook]), situation.menu) for situation in self._situations)
        return np.array([macro if macro in menu else UNDECIDED for macro, menu in fetches], np.uint8)


def _role(macros: set[int]) -> str:
    roles = [role for role, macro in FETCHES.items() if macro in macros]
    return roles[0] if len(roles) == 1 else FLEXIBLE
