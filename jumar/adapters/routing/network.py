"""The graph network: each subject is a node that sees the question, and messages pass over the complete graph."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch_geometric.nn import SAGEConv

from jumar.engine.sdag.profiles import Floats
from jumar.store.embeddings import Vectors

QUESTION_WIDTH, NODE_WIDTH, EDGE_WIDTH, LAYERS = 256, 48, 32, 2
EDGES_A_BATCH = 2**15


class SubjectNetwork(nn.Module):  # type: ignore[misc]
    def __init__(self, subjects: int, inputs: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.register_buffer("pairs", (1 - torch.eye(subjects)).nonzero().T, persistent=False)
        self.question = nn.Sequential(nn.Dropout(0.2), nn.Linear(inputs, QUESTION_WIDTH), nn.GELU(), nn.Dropout(0.3))
        self.subject = nn.Parameter(torch.randn(subjects, NODE_WIDTH) / 2)
        self.shared = nn.Linear(QUESTION_WIDTH, NODE_WIDTH)
        # Joining the two embeddings leaves all that tells subjects apart to one narrow layer, so each node also gets
        # its own reading of the question.
        self.own = nn.Linear(QUESTION_WIDTH, subjects)
        self.start = nn.Linear(1, NODE_WIDTH)
        self.layers = nn.ModuleList(SAGEConv(NODE_WIDTH, NODE_WIDTH) for _ in range(LAYERS))
        self.node_head = nn.Sequential(nn.GELU(), nn.Linear(NODE_WIDTH, 2))
        self.edge_ends = nn.Linear(NODE_WIDTH, 2 * EDGE_WIDTH)
        self.edge_question = nn.Linear(QUESTION_WIDTH, EDGE_WIDTH)
        self.edge_head = nn.Sequential(nn.ReLU(), nn.Linear(EDGE_WIDTH, 1))

    def forward(self, embeddings: Any, with_edges: int) -> tuple[Any, Any, Any]:
        """Logits of being the main subject, of being a node, and for the first `with_edges` questions of each edge."""
        question = self.question((embeddings - self.centre) / self.spread)
        own = self.own(question)
        nodes = self.subject + self.shared(question)[:, None] + self.start(own[..., None])
        for layer in self.layers:
            nodes = nodes + layer(nn.functional.gelu(nodes), self.pairs)
        top, needed = self.node_head(nodes).unbind(2)
        # One layer over [source; target; question], with each part multiplied once and not once a pair.
        sources, targets = self.edge_ends(nodes[:with_edges]).chunk(2, 2)
        targets = targets + self.edge_question(question[:with_edges])[:, None]
        return top + own, needed, self.edge_head(sources[:, :, None] + targets[:, None])[..., 0]

    def chances(self, embeddings: Vectors) -> tuple[Floats, Floats, Floats]:
        size = max(EDGES_A_BATCH // len(self.subject) ** 2, 1)
        with torch.inference_mode():
            batches = [self(batch, len(batch)) for batch in torch.from_numpy(embeddings).split(size)]
            top, nodes, edges = map(torch.cat, zip(*batches, strict=True))
            return top.double().softmax(1).numpy(), nodes.sigmoid().numpy(), edges.sigmoid().numpy()

    def arrays(self) -> dict[str, Vectors]:
        return {name: np.ascontiguousarray(tensor.numpy()) for name, tensor in self.state_dict().items()}

    @classmethod
    def of(cls, arrays: dict[str, Vectors]) -> "SubjectNetwork":
        with torch.random.fork_rng(devices=[]):
            network = cls(len(arrays["subject"]), len(arrays["centre"]))
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return network.eval()
