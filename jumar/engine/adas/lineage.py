"""The course of a search: its entries, the gate's decision on each, and who should be a parent next.

Only what decisions rested on is read here, never an answer that a trial ran ahead to get. So timing changes nothing.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from jumar.engine.adas.agent import likeness
from jumar.engine.adas.archive import Entry, Results, Standing
from jumar.engine.bout import Step
from jumar.engine.task import Example

SCORE_SCALE = 0.04
"""A parent that is this much worse is chosen 1/e as often."""
NOVELTY_FLOOR = 0.25
SHRINK_ITEMS = 16


class Lineage:
    def __init__(self, results: Results, gate: Sequence[Example]) -> None:
        self._results, self._gate = results, gate
        self.entries: list[Entry] = []
        self.steps: dict[int, Step] = {}
        """By entry. The first has none: it is the first incumbent."""
        self.first: dict[str, Entry] = {}
        """The earliest entry under each id."""
        self._judged: dict[str, set[int]] = defaultdict(set)
        self._ratings: dict[str, float] = {}

    def add(self, entry: Entry) -> None:
        if not self.entries:
            self._ratings[entry.id] = 0.0
        self.entries.append(entry)
        self.first.setdefault(entry.id, entry)

    def decide(self, number: int, step: Step, order: Sequence[int]) -> None:
        """`order` is that in which the race met the gate's questions."""
        self.steps[number] = step
        for agent_id in (step.incumbent, step.candidate):
            self.judge(agent_id, order[: step.probes])
        if step.gain:  # agents met different questions, so they are ranked by their paired gains
            trusted = step.gain.estimate * step.probes / (step.probes + SHRINK_ITEMS)
            self._ratings.setdefault(step.candidate, self._ratings.get(step.incumbent, 0.0) + trusted)

    def judge(self, agent_id: str, items: Sequence[int]) -> None:
        self._judged[agent_id].update(items)

    def judged_on(self, agent_id: str) -> list[Example]:
        return [self._gate[item] for item in sorted(self._judged[agent_id])]

    def standing(self, agent_id: str) -> Standing | None:
        return self._results.standing(agent_id, self.judged_on(agent_id))

    def ranked(self) -> list[Entry]:
        return [self.first[name] for name in sorted(self._ratings, key=lambda name: -self._ratings[name])]

    def parents(self, count: int, random: np.random.Generator) -> list[Entry]:
        """Drawn for a high score, for being unlike the other good agents, and for having had few children."""
        ranked = self.ranked()[:50]
        children = Counter(entry.parent for entry in self.entries if not entry.repairs)
        merit = []
        for entry in ranked:
            nearest = max((likeness(entry.code, other.code) for other in ranked if other is not entry), default=0.0)
            behind = self._ratings[ranked[0].id] - self._ratings[entry.id]
            merit.append(math.exp(-behind / SCORE_SCALE) * (NOVELTY_FLOOR + 1 - nearest))
        chosen = []
        for _ in range(count):
            weights = np.array(merit) / [1 + children[entry.id] for entry in ranked]
            chosen.append(ranked[random.choice(len(ranked), p=weights / weights.sum())])
            children[chosen[-1].id] += 1
        return chosen
