"""What a cook knows when choosing a macro action, and what is on offer.

A macro is numbered after the station that it goes to. WAIT goes to none.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

from jumar.engine.overcooked.layout import (
    DISH,
    DISH_SOURCE,
    FIRST_POT,
    NO_STATION,
    NOTHING,
    ONION,
    ONION_SOURCE,
    RECIPE,
    SERVING_HATCH,
    SOUP,
    Layout,
)

WAIT = NO_STATION
WAIT_TICKS = 5
UNDECIDED = 255

COOKING, READY = RECIPE, RECIPE + 1
"""A pot's status. A lower one is its number of onions."""
STATUSES = ("is empty", "has 1 onion", "has 2 onions", "is cooking", "is ready")
HANDS = ("nothing", "an onion", "a dish", "a soup")
ERRANDS = ("is free", "is bringing an onion", "is bringing a dish", "is serving")
"""By the item that the other cook holds or has gone for, as the workboard shows."""


@dataclass(frozen=True)
class Situation:
    cook: int
    held: int
    errand: int
    pots: tuple[int, ...]
    menu: tuple[int, ...]

    def __str__(self) -> str:
        pots = ", ".join(f"pot {pot} {STATUSES[status]}" for pot, status in enumerate(self.pots, 1))
        return f"cook {self.cook + 1} holds {HANDS[self.held]}, the other {ERRANDS[self.errand]}, {pots}"


def macro_name(macro: int) -> str:
    names = {WAIT: "wait", ONION_SOURCE: "fetch an onion", DISH_SOURCE: "fetch a dish", SERVING_HATCH: "serve"}
    return names.get(macro) or f"use pot {macro - FIRST_POT + 1}"


@cache
def situations(layout: Layout) -> tuple[Situation, ...]:
    """All of them, in the order in which the kernel numbers them."""
    stations = layout.stations(0), layout.stations(1)
    pots = list(product(range(len(STATUSES)), repeat=len(layout.pots)))
    return tuple(
        Situation(cook, held, errand, statuses, _menu(stations[cook], held, errand, statuses))
        for cook, held, errand, statuses in product(range(2), range(len(HANDS)), range(len(ERRANDS)), pots)
    )


def _menu(stations: set[int], held: int, errand: int, pots: tuple[int, ...]) -> tuple[int, ...]:
    """Nothing can be put down, so a cook may not take what the other has unless a pot can relieve one of them."""
    if held == NOTHING:
        onion = [ONION_SOURCE] * (errand != ONION or min(pots) < COOKING)
        dish = [DISH_SOURCE] * (errand != DISH or max(pots) >= COOKING)
        return (*(macro for macro in onion + dish if macro in stations), WAIT)
    wanted = [SERVING_HATCH] if held == SOUP else range(FIRST_POT, FIRST_POT + len(pots))
    return tuple(macro for macro in wanted if macro in stations) or (WAIT,)
