"""A question's graph of subjects. Edges only run from lighter to heavier, so it has no cycle, and it has one sink."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from jumar.engine.sdag.profiles import Floats
from jumar.engine.sdag.subjects import MOST_NODES, TOLERANCE, Weights, heavy_enough, normalised

Edge = tuple[str, str]
Part = Literal["expert", "supporting", "dominant"]


@dataclass(frozen=True)
class Graph:
    weights: Weights
    """Heaviest first. The first is the sink."""
    edges: tuple[Edge, ...]

    @property
    def sink(self) -> str:
        return next(iter(self.weights))

    def sources_of(self, subject: str) -> list[str]:
        return [source for source, target in self.edges if target == subject]

    def part_of(self, subject: str) -> Part:
        return "dominant" if subject == self.sink else "supporting" if self.sources_of(subject) else "expert"

    def fully_connected(self) -> "Graph":
        return _connect(self.weights, ((light, heavy) for heavy, light in combinations(self.weights, 2)))


def graph_of(weights: Mapping[str, float]) -> Graph:
    """The paper's rule: each subject at or below the mean weight feeds each one above it."""
    ranked = normalised(weights)
    dominant = [subject for subject, weight in ranked.items() if weight > 1 / len(ranked) + TOLERANCE]
    return _connect(ranked, ((light, heavy) for light in ranked if light not in dominant for heavy in dominant))


@dataclass(frozen=True)
class Prediction:
    """The network's output for a batch of questions."""

    subjects: Sequence[str]
    top: Floats
    """Questions by subjects: the chance that each is the main one."""
    nodes: Floats | None = None
    """The chance that each is needed at all. None from a network that saw only single subjects."""
    edges: Floats | None = None
    """Questions by sources by targets."""

    def only(self, rows: Sequence[int]) -> "Prediction":
        nodes, edges = (None if each is None else each[list(rows)] for each in (self.nodes, self.edges))
        return Prediction(self.subjects, self.top[list(rows)], nodes, edges)

    def graph(self, row: int) -> Graph:
        top = np.nan_to_num(self.top[row]) + TOLERANCE
        if self.nodes is None or self.edges is None:
            return graph_of(heavy_enough(dict(zip(self.subjects, top.tolist(), strict=True))))
        nodes, edges = np.nan_to_num(self.nodes[row]), self.edges[row]
        strengths = top + nodes / max(nodes.sum(), 1)
        first, *others = np.argsort(-strengths, kind="stable").tolist()
        kept = [first, *(node for node in others if nodes[node] > 0.5)][:MOST_NODES]
        pairs = [(light, heavy) for heavy, light in combinations(kept, 2) if edges[light, heavy] > 0.5]
        return _connect(
            normalised({self.subjects[node]: float(strengths[node]) for node in kept}),
            ((self.subjects[light], self.subjects[heavy]) for light, heavy in pairs),
        )


def _connect(ranked: Weights, edges: Iterable[Edge]) -> Graph:
    """A subject that feeds nothing feeds the heaviest."""
    given = tuple(edges)
    sink, *others = ranked
    feeding = {source for source, _ in given}
    return Graph(ranked, (*given, *((subject, sink) for subject in others if subject not in feeding)))
