"""Finding a model's files, their revision and a device for them. Importing this does not load torch."""

import hashlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jumar.engine.errors import InputError


def require_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers", "llguidance"))):
        raise InputError(
            "Running a model in Jumar needs: pip install 'jumar[models]'. For a model on a server, give --base-url."
        )


def best_device() -> tuple[Any, Any]:
    """A device and a dtype. bfloat16 doubles a CPU's speed where it is native, and is far slower where it is not."""
    import torch

    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    is_native = device.type != "cpu" or torch.cpu._is_avx512_bf16_supported()
    return device, torch.bfloat16 if is_native else torch.float32


def find_revision(name: str, revision: str | None = None) -> str:
    """A hub model's commit, or for a folder a hash of its files' names, sizes and times."""
    if (folder := Path(name)).is_dir():
        if not (folder / "config.json").exists():
            raise InputError(f"The model folder {name} has no config.json.")
        files = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in folder.iterdir())
        return hashlib.sha256(repr(files).encode()).hexdigest()
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:  # the hub's errors share no base class
        raise InputError(
            f"The model {name!r} is neither a folder nor a Hugging Face model that can be fetched "
            f"({type(error).__name__}). For a model on a server, give --base-url."
        ) from None
