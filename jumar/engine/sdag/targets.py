"""Labels as arrays to learn from, and how well a prediction matches them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from jumar.engine.interval import Interval
from jumar.engine.scores import score_interval
from jumar.engine.sdag.graph import Graph, Prediction, graph_of
from jumar.engine.sdag.profiles import Floats
from jumar.engine.sdag.subjects import Weights


@dataclass(frozen=True)
class Label:
    weights: Weights
    is_whole: bool
    """Whether it lists every subject needed. A category names the main one, and says nothing of the others."""


@dataclass(frozen=True)
class Targets:
    weights: Floats
    """Questions by subjects."""
    whole: NDArray[np.intp]
    """The rows whose labels are whole. Only they have `nodes` and `edges`."""
    nodes: NDArray[np.bool_]
    edges: NDArray[np.bool_]

    @classmethod
    def of(cls, labels: Sequence[Label], subjects: Sequence[str]) -> "Targets":
        weights = np.array([[label.weights.get(subject, 0.0) for subject in subjects] for label in labels])
        whole = np.flatnonzero([label.is_whole for label in labels])
        return cls(weights, whole, *_as_arrays([graph_of(labels[row].weights) for row in whole.tolist()], subjects))

    @property
    def main(self) -> NDArray[np.bool_]:
        """Each question's heaviest subjects."""
        return self.weights == self.weights.max(1, keepdims=True)


class Agreement(BaseModel):
    top_subject: Interval
    """The share of questions whose likeliest subject is the label's heaviest."""
    node_f1: float | None
    edge_f1: float | None
    """Both on the decoded graphs, over the questions with whole labels."""


def agreement(prediction: Prediction, targets: Targets, groups: Sequence[str]) -> Agreement:
    hits = targets.main[np.arange(len(targets.weights)), prediction.top.argmax(1)]
    nodes, edges = _as_arrays([prediction.graph(row) for row in targets.whole.tolist()], prediction.subjects)
    return Agreement(
        top_subject=score_interval(hits, groups), node_f1=_f1(nodes, targets.nodes), edge_f1=_f1(edges, targets.edges)
    )


def _as_arrays(graphs: Sequence[Graph], subjects: Sequence[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    index = {subject: number for number, subject in enumerate(subjects)}
    nodes, edges = np.zeros((len(graphs), len(index)), bool), np.zeros((len(graphs), len(index), len(index)), bool)
    for row, graph in enumerate(graphs):
        nodes[row, [index[subject] for subject in graph.weights]] = True
        for source, target in graph.edges:
            edges[row, index[source], index[target]] = True
    return nodes, edges


def _f1(given: NDArray[np.bool_], right: NDArray[np.bool_]) -> float | None:
    return float(2 * (given & right).sum() / (given.sum() + right.sum())) if right.any() else None
