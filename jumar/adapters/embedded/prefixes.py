"""Which slot of the key-value store holds which token. Sequences that begin alike share their slots."""

from collections.abc import Iterable, Sequence

import numpy as np

ROOT = -1


class PrefixTree:
    def __init__(self, capacity: int) -> None:
        self._slots: dict[tuple[int, int], int] = {}  # (the slot before, a token) -> that token's slot
        self._free = list(reversed(range(capacity)))
        self._last_used = np.zeros(capacity, np.int64)
        self._clock = 0

    def follow(self, path: list[int], tokens: Sequence[int]) -> None:
        """Extend `path`, the slots of the first tokens, over those that are stored already.

        The last token is left out, since its logits are still needed.
        """
        for index in range(len(path), len(tokens) - 1):
            slot = self._slots.get((path[-1] if path else ROOT, tokens[index]))
            if slot is None:
                return
            path.append(slot)

    def extend(self, path: list[int], tokens: Iterable[int]) -> None:
        for token in tokens:
            edge = (path[-1] if path else ROOT, token)
            if edge not in self._slots:
                self._slots[edge] = self._free.pop()
            path.append(self._slots[edge])

    def touch(self, path: list[int]) -> None:
        self._clock += 1
        self._last_used[path] = self._clock

    def make_room(self, needed: int, live: Sequence[list[int]]) -> None:
        """Forget the least recently used tokens. Paths are touched whole, so a slot never goes before its children."""
        if len(self._free) >= needed:
            return
        oldest_live = self._clock + 1
        for path in live:
            self.touch(path)
        ages = np.sort(self._last_used[list(self._slots.values())])
        cutoff = min(int(ages[min(len(ages) - 1, max(needed, len(ages) // 4))]), oldest_live - 1)
        stale = (self._last_used <= cutoff).tolist()
        self._free += [slot for slot in self._slots.values() if stale[slot]]
        self._slots = {edge: slot for edge, slot in self._slots.items() if not stale[slot]}
