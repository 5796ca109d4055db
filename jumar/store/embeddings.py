"""Embeddings that were computed before, shared between runs. They are disposable."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from jumar.engine.errors import JumarError
from jumar.store.files import cache_folder, fingerprint

TEXTS_A_COMMIT = 512
Vectors = NDArray[np.float32]


def cached_embeddings(encoder: str, texts: Sequence[str], embed: Callable[[Sequence[str]], Vectors]) -> Vectors:
    """One row a text. `embed` is given only new texts, those of like length together, and a kill loses one batch."""
    path = cache_folder("embeddings") / f"{fingerprint(encoder)[:24]}-v1.sqlite"
    keys = {text: hashlib.sha256(text.encode(errors="replace")).digest()[:16] for text in texts}
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            found = {
                text: np.frombuffer(vector, np.float32)
                for text, key in keys.items()
                for (vector,) in database.execute("SELECT vector FROM vectors WHERE key = ?", (key,))
            }
            missing = sorted((text for text in keys if text not in found), key=len)
            for start in range(0, len(missing), TEXTS_A_COMMIT):
                batch = missing[start : start + TEXTS_A_COMMIT]
                found.update(zip(batch, embed(batch), strict=True))
                with database:
                    rows = [(keys[text], found[text].tobytes()) for text in batch]
                    database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
    except (OSError, sqlite3.Error) as error:
        raise JumarError(f"Cannot use the embedding cache {path}: {error}. Delete it, or set JUMAR_CACHE.") from None
    return np.stack([found[text] for text in texts])
