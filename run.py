"""Run a command in the project's own environment, which is made on first use.

python3 run.py jumar check        the base install
python3 run.py pytest             the base install, every CPU extra and the development tools
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / "bin"


def install(target: str) -> None:
    """Once for each state of pyproject.toml."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = ENVIRONMENT / f"installed{target}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {target} into {ENVIRONMENT}. This takes a few minutes, once.", file=sys.stderr)
    if not (PROGRAMS / "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--editable", target]
    if subprocess.run(pip, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit("The install failed. pip's message is above.")
    stamp.write_text(wanted)


def main(command: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Jumar needs Python 3.11 or newer.")
    if not command:
        sys.exit(__doc__)
    install("." if command[0] == "jumar" else ".[dev]")
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
