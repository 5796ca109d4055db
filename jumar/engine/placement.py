"""Which card each replica takes, and how much of it. Sizes are in GiB."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from jumar.engine.errors import InputError
from jumar.engine.pool import Expert

USABLE_SHARE = 0.92
"""The rest of a card is left for what each process's CUDA context takes outside its own count."""
WORKING_GB = 1.5
CONTEXTS_WANTED = 4
LONGEST_USUAL_CONTEXT = 8192


@dataclass(frozen=True)
class ModelFacts:
    revision: str
    weights_gb: float
    context: int
    cache_gb: float
    """The keys and values of one full context."""


@dataclass(frozen=True)
class Hardware:
    cards: int
    """With none, the machine's memory is shared out as if it were one card."""
    memory_gb: float

    def __str__(self) -> str:
        return f"{self.cards} x {self.memory_gb:.3g} GiB" if self.cards else f"{self.memory_gb:.3g} GiB and no GPU"


@dataclass(frozen=True)
class Seat:
    """One replica's place."""

    expert: str
    cards: tuple[int, ...]
    share: float
    """Of each of those cards."""


Wave = list[Seat]
"""Replicas that are loaded together."""


def plan(experts: Sequence[Expert], facts: Mapping[str, ModelFacts], hardware: Hardware, waves: bool) -> list[Wave]:
    """Largest first, each on the emptiest cards. An expert with a `memory_share` needs no facts."""
    shares = {expert.name: _share(expert, facts.get(expert.name), hardware) for expert in experts}
    ordered = sorted(experts, key=lambda expert: (-expert.tensor_parallel, -shares[expert.name]))
    cards = max(hardware.cards, 1)
    groups: list[list[Expert]] = []
    for expert in ordered:
        if _pack([expert], shares, cards) is None:
            raise _refusal([expert], shares, hardware, "Give it fewer replicas, or more cards.")
        group = next((group for group in groups if _pack([*group, expert], shares, cards)), None)
        groups.append([expert]) if group is None else group.append(expert)
    if len(groups) > 1 and not waves:
        advice = f"Leave experts out, or give a batch job --waves to load them in {len(groups)} turns."
        raise _refusal(ordered, shares, hardware, advice)
    packed = [_pack(group, shares, cards) or [] for group in groups]
    stated = {expert.name for expert in experts if expert.memory_share}
    return [_hand_out_the_rest(wave, stated) for wave in packed] if hardware.cards else packed


def _share(expert: Expert, facts: ModelFacts | None, hardware: Hardware) -> float:
    if facts is None:
        return expert.memory_share or USABLE_SHARE
    least, wanted = (
        ((facts.weights_gb + contexts * facts.cache_gb) / expert.tensor_parallel + WORKING_GB) / hardware.memory_gb
        for contexts in (1, CONTEXTS_WANTED)
    )
    allowed = expert.memory_share or USABLE_SHARE
    if least > allowed:
        raise InputError(
            f"{expert.name} needs {least * hardware.memory_gb:.1f} GiB of a card: ({facts.weights_gb:.1f} of weights + "
            f"{facts.cache_gb:.1f} for {facts.context:,} tokens) / {expert.tensor_parallel} + {WORKING_GB} to work in. "
            f"It may have {allowed:g} x {hardware.memory_gb:.3g} = {allowed * hardware.memory_gb:.1f} GiB. "
            "Raise its `tensor_parallel` or `memory_share`, or lower its `context`."
        )
    return expert.memory_share or min(wanted, USABLE_SHARE)


def _pack(experts: Sequence[Expert], shares: Mapping[str, float], cards: int) -> Wave | None:
    """Spread out if that fits, since replicas on one card share its speed too; otherwise packed tight."""
    for direction in (1, -1):
        used, seats = [0.0] * cards, []
        for expert in (each for each in experts for _ in range(each.replicas)):
            # Ray lends several cards only whole.
            taken = USABLE_SHARE if expert.tensor_parallel > 1 else min(shares[expert.name], USABLE_SHARE)
            with_room = [card for card in range(cards) if used[card] + taken <= USABLE_SHARE + 1e-9]
            chosen = sorted(with_room, key=lambda card: direction * used[card])[: expert.tensor_parallel]
            if len(chosen) < expert.tensor_parallel:
                break
            for card in chosen:
                used[card] += taken
            seats.append(Seat(expert.name, tuple(chosen), shares[expert.name]))
        else:
            return seats
    return None


def _hand_out_the_rest(wave: Wave, stated: set[str]) -> Wave:
    """What a card has to spare becomes cache for more requests at once."""

    def grown(seat: Seat) -> Seat:
        neighbours = [other for other in wave if other.cards == seat.cards]
        spare = USABLE_SHARE - sum(other.share for other in neighbours)
        return replace(seat, share=seat.share + spare / sum(other.expert not in stated for other in neighbours))

    return [seat if seat.expert in stated else grown(seat) for seat in wave]


def _refusal(experts: Sequence[Expert], shares: Mapping[str, float], hardware: Hardware, advice: str) -> InputError:
    sizes = [
        (each.name, each.replicas * each.tensor_parallel, shares[each.name] * hardware.memory_gb) for each in experts
    ]
    total, room = sum(count * size for _, count, size in sizes), USABLE_SHARE * hardware.memory_gb
    needed = math.ceil(total / room - 1e-9)
    while _pack(experts, shares, needed) is None:
        needed += 1
    terms = " + ".join(f"{name} {f'{count} x ' * (count > 1)}{size:.1f}" for name, count, size in sizes)
    return InputError(
        f"The pool does not fit in {hardware}. It needs {terms} = {total:.1f} GiB. A card has {USABLE_SHARE} x "
        f"{hardware.memory_gb:.3g} = {room:.1f} GiB to give, so that takes {needed} cards. {advice}"
    )
