"""Training the graph network, and the logistic baseline that it is judged against."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from jumar.adapters.routing.network import SubjectNetwork
from jumar.engine.sdag.graph import Prediction
from jumar.engine.sdag.targets import Targets
from jumar.store.embeddings import Vectors

LEAST_STEPS = 150
BATCH, WHOLE_BATCH = 128, 24
LEARNING_RATE, WEIGHT_DECAY, SMOOTHING = 2e-3, 0.1, 0.1
NODE_WEIGHT, EDGE_WEIGHT = 2.0, 2.0
LOGISTIC_PENALTIES = (1.0, 10.0, 100.0)


@contextmanager
def _one_thread() -> Iterator[None]:
    """The layers are too small to gain from more, and the weights then do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def edge_loss(logits: Any, nodes: Any, edges: Any) -> Any:
    """The paper's masked loss: a pair is left out only when neither end is a subject of the question."""
    counted = (nodes[:, :, None] | nodes[:, None]) & ~torch.eye(nodes.shape[1], dtype=torch.bool)
    return binary_cross_entropy_with_logits(logits[counted], edges[counted].float())


def train_network(
    embeddings: Vectors, targets: Targets, seed: int, epochs: int, advance: Callable[[float], None] = lambda _: None
) -> SubjectNetwork:
    """Whole labels are often few, so every step draws some. `advance` is told the share of the work just done."""
    inputs, main = torch.from_numpy(embeddings), _main_shares(targets)
    whole, nodes, edges = map(torch.from_numpy, (targets.whole, targets.nodes, targets.edges))
    steps = max(math.ceil(epochs * len(inputs) / BATCH), LEAST_STEPS)
    with _one_thread(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = SubjectNetwork(main.shape[1], inputs.shape[1])
        network.centre[:], network.spread[:] = _scale(inputs)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps)
        size = min(BATCH, len(inputs))
        order = torch.cat([torch.randperm(len(inputs)) for _ in range(math.ceil(steps * size / len(inputs)))])
        for rows in order.split(size)[:steps]:
            drawn = torch.randperm(len(whole))[:WHOLE_BATCH]
            top, needed, joined = network(inputs[torch.cat([whole[drawn], rows])], len(drawn))
            loss = cross_entropy(top[len(drawn) :], main[rows], label_smoothing=SMOOTHING)
            if len(drawn):
                loss = loss + NODE_WEIGHT * binary_cross_entropy_with_logits(needed[: len(drawn)], nodes[drawn].float())
                loss = loss + EDGE_WEIGHT * edge_loss(joined, nodes[drawn], edges[drawn])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            advance(1 / steps)
    return network.eval()


@_one_thread()
def logistic_baseline(train: Vectors, targets: Targets, test: Vectors, subjects: Sequence[str]) -> Prediction:
    """A logistic regression for the main subject, for each node and for each edge, on the same scaled embeddings."""
    centre, spread = _scale(torch.from_numpy(train))
    known, new = ((torch.from_numpy(vectors) - centre) / spread for vectors in (train, test))
    top = _regress(known, _main_shares(targets), new, cross_entropy).softmax(1).numpy()
    if not len(targets.whole):
        return Prediction(subjects, top)
    nodes, edges = (
        _regress(known[targets.whole], torch.from_numpy(seen).flatten(1).float(), new, binary_cross_entropy_with_logits)
        for seen in (targets.nodes, targets.edges)
    )
    return Prediction(subjects, top, nodes.sigmoid().numpy(), edges.sigmoid().unflatten(1, (len(subjects), -1)).numpy())


def _regress(inputs: Any, outputs: Any, new: Any, loss: Any) -> Any:
    """Logits for `new`. The penalty is the one that does best on the last fifth of the rows."""

    def fitted(rows: int, penalty: float) -> Callable[[Any], Any]:
        slopes = torch.zeros(inputs.shape[1], outputs.shape[1], requires_grad=True)
        offsets = torch.logit(outputs[:rows].mean(0), 1e-4).requires_grad_()
        optimiser = torch.optim.LBFGS([slopes, offsets], max_iter=40, history_size=10, line_search_fn="strong_wolfe")

        def objective() -> Any:
            optimiser.zero_grad()
            misfit = loss(inputs[:rows] @ slopes + offsets, outputs[:rows], reduction="sum")
            value = (misfit + penalty * slopes.square().sum()) / rows
            value.backward()
            return value

        optimiser.step(objective)
        return lambda vectors: (vectors @ slopes + offsets).detach()

    cut = max(len(inputs) * 4 // 5, 1)
    best = min(
        LOGISTIC_PENALTIES, key=lambda each: loss(fitted(cut, each)(inputs[cut:]), outputs[cut:], reduction="sum")
    )
    return fitted(len(inputs), best)(new)


def _main_shares(targets: Targets) -> Any:
    return torch.from_numpy(targets.main / targets.main.sum(1, keepdims=True)).float()


def _scale(inputs: Any) -> tuple[Any, Any]:
    """Some of an encoder's dimensions hardly vary, and must not be blown up."""
    spread = inputs.std(0, correction=0)
    return inputs.mean(0), spread + spread.mean() / 5 + 1e-6
