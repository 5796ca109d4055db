"""A frozen BERT-family encoder.

A text's embedding is the mean of its tokens' states at an early layer, which keeps its wording, and at the last.
"""

import hashlib
from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jumar.adapters.embedded.weights import best_device, find_revision
from jumar.engine.errors import InputError

MOST_TOKENS, MOST_CHARACTERS = 256, 8192
TOKENS_A_BATCH = 2048
LENGTH_STEP = 16
"""A CPU compiles its kernels anew for each length, which takes longer than one question does."""


def open_encoder(name: str, revision: str | None = None) -> "Encoder":
    """A folder's revision comes from its content, so that a copy on another machine is the same encoder."""
    if not all(map(find_spec, ("torch", "transformers", "torch_geometric"))):
        raise InputError("The routing network needs: pip install 'jumar[models]'.")
    try:
        revision = find_revision(name, revision)
    except InputError as error:
        raise InputError(str(error).replace("The model", "The encoder").partition(" For a model on")[0]) from None
    if (folder := Path(name)).is_dir():
        contents = b"".join(file.read_bytes() for file in sorted(folder.glob("*.safetensors")))
        name, revision = str(folder.absolute()), hashlib.sha256(contents).hexdigest()
    return _kept(name, revision)


@lru_cache(maxsize=1)
def _kept(name: str, revision: str) -> "Encoder":
    """A script that routes question after question loads it once."""
    return Encoder(name, revision)


class Encoder:
    """The weights load on first use, so texts that are all cached never load them."""

    def __init__(self, name: str, revision: str) -> None:
        self.name, self.revision = name, revision

    @property
    def identity(self) -> str:
        return f"{self.name}@{self.revision}"

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        import torch

        tokenizer, network = self._loaded
        readable = [text[:MOST_CHARACTERS].encode(errors="replace").decode() for text in texts]
        tokens = tokenizer(readable, truncation=True, max_length=MOST_TOKENS)["input_ids"]
        waiting = sorted(range(len(texts)), key=lambda row: -len(tokens[row]))
        vectors = np.empty((len(texts), 2 * network.config.hidden_size), np.float32)
        while waiting:
            count = TOKENS_A_BATCH // len(tokens[waiting[0]])
            rows, waiting = waiting[:count], waiting[count:]
            batch = tokenizer.pad(
                {"input_ids": [tokens[row] for row in rows]}, pad_to_multiple_of=LENGTH_STEP, return_tensors="pt"
            ).to(network.device)
            with torch.inference_mode():
                layers = network(**batch, output_hidden_states=True).hidden_states
                mask = batch["attention_mask"][:, None].float()
                sums = torch.cat([mask @ layers[depth].float() for depth in (len(layers) // 3, -1)], 1)
                vectors[rows] = torch.nn.functional.normalize(sums, dim=2).flatten(1).cpu().numpy()
        return vectors

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        revision = None if Path(self.name).is_dir() else self.revision
        device, dtype = best_device()
        try:
            tokenizer = AutoTokenizer.from_pretrained(self.name, revision=revision)
            network = AutoModel.from_pretrained(self.name, revision=revision, dtype=dtype, use_safetensors=True)
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"Cannot load the encoder {self.name!r}: {str(error).strip().splitlines()[0]}") from None
        if tokenizer.pad_token is None or network.config.is_encoder_decoder:
            raise InputError(f"{self.name} is not a BERT-family encoder.")
        return tokenizer, network.to(device).eval()
