"""Environments for peers whose pins clash with Jumar's. Each is made once, under JUMAR_CACHE."""

import subprocess
import sys
import venv
from pathlib import Path

from jumar.store.files import cache_folder, fingerprint


def peer_python(*requirements: str) -> Path:
    """`requirements` are the words after `pip install`."""
    folder = cache_folder("peers") / fingerprint([sys.version, requirements])[:16]
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not stamp.exists():
        venv.create(folder, clear=True, symlinks=True)
        install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
        subprocess.run([*install, *requirements], check=True)
        stamp.touch()
    return python
