"""Whole-file writes, fingerprints and the shared cache folder."""

import errno
import hashlib
import os
import uuid
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from pydantic_core import to_json

from jumar.engine.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, even after a kill."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def read_text(path: Path) -> str:
    """A user's text file."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(read_text(path))
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def fingerprint(value: Any) -> str:
    """A hash of anything that JSON can hold."""
    return hashlib.sha256(to_json(value)).hexdigest()


def cache_folder(name: str) -> Path:
    """A folder shared between runs, under JUMAR_CACHE. Whoever writes there creates it."""
    return Path(os.environ.get("JUMAR_CACHE") or user_cache_path("jumar")).absolute() / name
