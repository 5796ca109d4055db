"""What can be known of a model from its small files, before any weights are fetched or loaded."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, GatedRepoError

from jumar.adapters.embedded.weights import find_revision
from jumar.engine.errors import InputError
from jumar.engine.placement import LONGEST_USUAL_CONTEXT, ModelFacts
from jumar.engine.pool import Expert

GIB = 2**30
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
TEMPLATE_FILES = ("chat_template.jinja", "chat_template.json")


def inspect_model(expert: Expert) -> ModelFacts:
    """Refuses a model that is out of reach, cannot chat, or cannot be run as the pool asks."""
    try:
        return _inspect(expert)
    except InputError as error:
        if isinstance(error.__context__, GatedRepoError):
            raise InputError(f"{expert.model} is gated. Accept its terms on Hugging Face, and set HF_TOKEN.") from None
        raise
    except Exception as error:  # the hub's errors share no base class
        raise InputError(f"Cannot read the files of {expert.model}: {str(error).strip()[:200]}") from None


def _inspect(expert: Expert) -> ModelFacts:
    revision = find_revision(expert.model, expert.revision)
    whole = _read(expert.model, revision, "config.json")
    config = whole | whole.get("text_config", {})
    if not (
        expert.chat_template
        or _read(expert.model, revision, "tokenizer_config.json").get("chat_template")
        or any(_find(expert.model, revision, name) for name in TEMPLATE_FILES)
    ):
        raise InputError(f"{expert.model} has no chat template. Choose a chat model, or give vLLM a `chat_template`.")
    longest = config.get("max_position_embeddings")
    if expert.context and longest and expert.context > longest:
        raise InputError(f"{expert.model} reads at most {longest:,} tokens, so `context` cannot be {expert.context:,}.")
    context = expert.context or min(longest or LONGEST_USUAL_CONTEXT, LONGEST_USUAL_CONTEXT)
    heads = config["num_attention_heads"]
    if heads % expert.tensor_parallel:
        raise InputError(f"{expert.model} has {heads} attention heads, which `tensor_parallel` must divide.")
    width = (config.get("head_dim") or config["hidden_size"] // heads) * (config.get("num_key_value_heads") or heads)
    cache_bytes = 2 * 2 * width * config["num_hidden_layers"] * context  # keys and values, in 16 bits
    is_halved = (config.get("dtype") or config.get("torch_dtype")) == "float32"
    weights_gb = expert.weights_gb or _weight_bytes(expert.model, revision) / GIB / (2 if is_halved else 1)
    return ModelFacts(revision, weights_gb, context, cache_bytes / GIB)


def _weight_bytes(model: str, revision: str) -> int:
    for name in WEIGHT_FILES:
        here = Path(model, name) if Path(model).is_dir() else try_to_load_from_cache(model, name, revision=revision)
        if isinstance(here, str | Path) and Path(here).exists():
            return Path(here).stat().st_size
        if index := _read(model, revision, f"{name}.index.json"):
            return index["metadata"]["total_size"]
        try:
            if not Path(model).is_dir() and (found := get_hf_file_metadata(hf_hub_url(model, name, revision=revision))):
                return found.size or 0
        except EntryNotFoundError:
            continue
    raise InputError(f"{model} has neither {' nor '.join(WEIGHT_FILES)}. State its `weights_gb`.")


def _read(model: str, revision: str, name: str) -> dict[str, Any]:
    path = _find(model, revision, name)
    return json.loads(path.read_bytes()) if path else {}


def _find(model: str, revision: str, name: str) -> Path | None:
    if Path(model).is_dir():
        return Path(model, name) if Path(model, name).exists() else None
    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except EntryNotFoundError:
        return None
