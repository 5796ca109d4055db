"""Attention for many sequences packed into one row, over a key-value store that they share. Nothing is padded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

from jumar.engine.errors import InputError

NAME = "jumar_packed"
CALL_COST = 6_000
"""What one more attention call costs, in query-key pairs."""
KEY_COST = 12
"""What fetching a key costs, in query-key pairs."""


@dataclass(frozen=True)
class Span:
    """One sequence's part of a step: the slots of all its tokens so far, of which the last `new` are computed now."""

    path: Sequence[int]
    new: int


class _Group:
    """Neighbouring spans that attend in one call, over the union of their slots."""

    def __init__(self, first_row: int, spans: Sequence[Span], device: Any) -> None:
        slots, columns = np.unique(np.concatenate([span.path for span in spans]), return_inverse=True)
        distances = np.full((sum(span.new for span in spans), len(slots)), -1, np.int32)
        row = column = 0
        for span in spans:
            positions = np.arange(len(span.path))
            own = columns[column : column + len(positions)]
            distances[row : row + span.new, own] = positions[-span.new :, None] - positions
            row, column = row + span.new, column + len(positions)
        self.rows = slice(first_row, first_row + row)
        self.slots = torch.from_numpy(slots).to(device)
        self._distances = torch.from_numpy(distances).to(device)
        self._masks: dict[int | None, Any] = {}

    def mask(self, window: int | None, dtype: Any) -> Any:
        if window not in self._masks:
            hidden = (self._distances < 0) | (self._distances >= (window or 2**30))
            self._masks[window] = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, float("-inf"))
        return self._masks[window]


class Step:
    """The layout of one forward pass, which every layer uses."""

    def __init__(self, spans: Sequence[Span], store: dict[int, Any], capacity: int, device: Any) -> None:
        self.store, self.capacity = store, capacity
        self.written = torch.tensor([slot for span in spans for slot in span.path[-span.new :]], device=device)
        self.groups: list[_Group] = []
        members: list[Span] = []
        union: set[int] = set()
        rows = 0
        for span in spans:
            added = set(span.path) - union
            apart = (rows + KEY_COST) * len(union) + (span.new + KEY_COST) * len(span.path) + CALL_COST
            if members and (rows + span.new + KEY_COST) * (len(union) + len(added)) > apart:
                self._close(members, device)
                members, union, added, rows = [], set(), set(span.path), 0
            members.append(span)
            union |= added
            rows += span.new
        self._close(members, device)

    def _close(self, members: Sequence[Span], device: Any) -> None:
        self.groups.append(_Group(self.groups[-1].rows.stop if self.groups else 0, members, device))


def _attend(module: Any, query: Any, key: Any, value: Any, _mask: Any, **options: Any) -> tuple[Any, None]:
    step = options.get("step")
    if step is None or any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise InputError("The embedded engine lacks this model's kind of attention. Serve it, and give --base-url.")
    if module.layer_idx not in step.store:
        step.store[module.layer_idx] = [
            new.new_empty(step.capacity, new.shape[1], new.shape[3]) for new in (key, value)
        ]
    keys, values = step.store[module.layer_idx]
    keys.index_copy_(0, step.written, key[0].transpose(0, 1))
    values.index_copy_(0, step.written, value[0].transpose(0, 1))
    outputs = [
        torch.nn.functional.scaled_dot_product_attention(
            query[:, :, group.rows],
            keys.index_select(0, group.slots).transpose(0, 1)[None],
            values.index_select(0, group.slots).transpose(0, 1)[None],
            attn_mask=group.mask(options.get("sliding_window"), query.dtype),
            scale=options.get("scaling"),
            enable_gqa=True,
        ).transpose(1, 2)
        for group in step.groups
    ]
    return torch.cat(outputs, dim=1), None


AttentionInterface.register(NAME, _attend)
