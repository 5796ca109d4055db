"""The batch: each step reads prompts and writes one token for every request at once."""

from typing import Any

import psutil
import torch

from jumar.adapters.embedded.attention import Span, Step
from jumar.adapters.embedded.generation import Generation
from jumar.adapters.embedded.prefixes import PrefixTree
from jumar.engine.model import Reply

MAX_BATCH = 128
MAX_CPU_STORE_BYTES = 8 << 30


class Decoder:
    def __init__(self, network: Any, capacity: int | None = None) -> None:
        self._network = network
        self.capacity = capacity or _capacity(network)
        self._step_tokens = 512 if network.device.type == "cpu" else 4096
        self._tree = PrefixTree(self.capacity)
        self._store: dict[int, Any] = {}
        self.active: list[Generation] = []

    def has_room(self, generation: Generation) -> bool:
        promised = sum(other.limit for other in self.active)
        return len(self.active) < MAX_BATCH and promised + generation.limit <= self.capacity

    def remove(self, generation: Generation) -> None:
        self._tree.touch(generation.path)
        self.active.remove(generation)

    def forget(self) -> None:
        """After a failed step, whose slots were promised and never written."""
        self._tree, self.active = PrefixTree(self.capacity), []

    def step(self) -> list[tuple[Generation, Reply]]:
        """Returns the requests that finished."""
        wanted = sum(len(generation.tokens) - len(generation.path) for generation in self.active)
        self._tree.make_room(min(wanted, self._step_tokens), [generation.path for generation in self.active])
        tokens: list[int] = []
        positions: list[int] = []
        spans, ready, rows = [], [], []
        for generation in self.active:
            if len(tokens) == self._step_tokens:
                break
            # This also finds what an earlier request of this same step is about to compute.
            self._tree.follow(generation.path, generation.tokens)
            start = len(generation.path)
            new = generation.tokens[start : start + self._step_tokens - len(tokens)]
            self._tree.extend(generation.path, new)
            tokens += new
            positions += range(start, start + len(new))
            spans.append(Span(generation.path, len(new)))
            if len(generation.path) == len(generation.tokens):
                ready.append(generation)
                rows.append(len(tokens) - 1)
        device = self._network.device
        logits = self._network(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            logits_to_keep=torch.tensor(rows or [0], device=device),
            use_cache=False,
            step=Step(spans, self._store, self.capacity, device),
        ).logits[0]
        replies = [(each, each.advance(row)) for each, row in zip(ready, logits.float().cpu(), strict=False)]
        finished = [(generation, reply) for generation, reply in replies if reply]
        for generation, _ in finished:
            self.remove(generation)
        return finished


def _capacity(network: Any) -> int:
    """How many tokens' keys and values fit. On a CPU, memory is taken only as it is used."""
    config = network.config.get_text_config()
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    if network.device.type == "cuda":
        room = torch.cuda.mem_get_info(network.device)[0] // 2
    else:
        room = min(psutil.virtual_memory().total // 6, MAX_CPU_STORE_BYTES)
    return min(room // (2 * config.num_hidden_layers * heads * width * network.dtype.itemsize), 1 << 18)
