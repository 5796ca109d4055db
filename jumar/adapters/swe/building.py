"""Build a local environment: the project as a git repository of one commit, and a virtual environment beside it."""

import hashlib
import json
import os
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from jumar.adapters.swe.host import call, folder_size
from jumar.engine.swe.environments import TESTBED, BrokenEnvironment, Checkout, MachineFailure, Release, SourceNeeded
from jumar.store.files import cache_folder

GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Jumar" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "jumar@localhost" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_DATE": "2000-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")},
}
USUAL_REQUIREMENTS = ("pyproject.toml", "setup.py", "requirements.txt", "requirements-dev.txt", "requirements-test.txt")
NOT_IMPORTED = r"/original/testbed/(.*/)?(tests?|docs?|examples|\.git)/"
ASK_PYTHON = "import json, sys; print(json.dumps([sys.version, sys.base_prefix]))"


def build(environment: Release | Checkout, folder: Path) -> dict[str, Any]:
    """Fills `folder`, and returns what must be known to use it."""
    tree, venv = folder / "original" / "testbed", folder / "venv"
    (folder / "original" / "tmp").mkdir(parents=True)
    if isinstance(environment, Checkout) and environment.pack is None:
        raise SourceNeeded(environment.path)
    python = _make_venv(environment.python, venv)
    _make_repository(environment, tree)
    _install(environment, tree, python)
    # Checked by hash, since an edit may keep a file's size and come within the same second.
    with suppress(MachineFailure):  # a project may hold files that are meant not to compile
        compiling = ["-I", "-m", "compileall", "-qq", "-d", TESTBED, "-x", NOT_IMPORTED, tree]
        call(python, *compiling, env={"SOURCE_DATE_EPOCH": "1"})
    (folder / "empty").mkdir()
    (folder / "hosts").write_text("127.0.0.1 localhost sandbox\n::1 localhost\n")
    (folder / "passwd").write_text(f"tester:x:{os.getuid()}:{os.getgid()}::/tmp:/bin/bash\n")
    version, prefix = json.loads(call(python, "-I", "-c", ASK_PYTHON))
    installed = _uv("pip", "freeze", "--python", python)
    identity = hashlib.sha256(version.split()[0].encode() + installed).hexdigest()[:16]
    return {"identity": identity, "size": folder_size(folder), "prefix": prefix}


def _uv(*arguments: Any, **options: Any) -> bytes:
    from uv import find_uv_bin

    return call(find_uv_bin(), "--quiet", *arguments, **options)


def _make_venv(version: str, venv: Path) -> Path:
    """uv takes an installed Python of that version, or downloads one. It does not know pyenv's folders."""
    pyenv = sorted(Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/*/bin"))
    path = os.pathsep.join([*map(str, pyenv), os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    try:
        _uv("venv", "--no-project", "--relocatable", f"--python={version}", venv, cwd=venv.parent, env={"PATH": path})
    except MachineFailure as error:
        raise MachineFailure(
            f"Python {version} is not installed and could not be downloaded. Install it (`uv python install {version}`,"
            f" pyenv, conda or the system's packages), and put it on PATH. {error}"
        ) from None
    return venv / "bin" / "python"


def _make_repository(environment: Release | Checkout, tree: Path) -> None:
    def git(*arguments: str, stdin: bytes = b"") -> None:
        call("git", *arguments, cwd=tree, env=GIT, stdin=stdin)

    _unpack(_download(environment), tree) if isinstance(environment, Release) else tree.mkdir()
    git("init", "--quiet", "--template=", "--initial-branch=main")
    # So that the index still fits a copy, whose inodes and change times differ.
    git("config", "core.checkStat", "minimal")
    git("config", "core.trustCtime", "false")
    if isinstance(environment, Release):  # straight into one pack, in place of thousands of files to copy
        git("-c", "core.bigFileThreshold=1", "-c", "core.compression=1", "add", "--all", "--force")
    else:
        git("index-pack", "--stdin", stdin=environment.pack or b"")
        git("read-tree", "--reset", "-u", environment.tree)
    git("-c", "gc.auto=0", "commit", "--quiet", "--allow-empty", "--message", "Base")
    (tree / ".git" / "info").mkdir(exist_ok=True)
    (tree / ".git" / "info" / "exclude").write_text("__pycache__/\n")


def _download(release: Release) -> Path:
    """pip checks the hash before it runs any of the release's code."""
    folder = cache_folder("swe") / "releases"
    folder.mkdir(parents=True, exist_ok=True)
    archive = folder / release.sha256
    with FileLock(f"{archive}.lock"), tempfile.TemporaryDirectory(dir=folder) as scratch:
        if not archive.exists():
            (wanted := Path(scratch, "wanted")).write_text(f"{release.requirement} --hash=sha256:{release.sha256}\n")
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", Path(scratch, "got")]
            try:
                call(*pip, "--no-binary", release.requirement.partition("==")[0], "--requirement", wanted)
            except MachineFailure as error:
                if "Expected sha256" in str(error):
                    raise BrokenEnvironment(
                        f"{release.requirement} does not have the instance's sdist_sha256."
                    ) from None
                raise
            next(Path(scratch, "got").iterdir()).replace(archive)
    return archive


def _unpack(archive: Path, tree: Path) -> None:
    unpacked = tree.with_name("unpacked")
    try:
        with tarfile.open(archive) as members:
            members.extractall(unpacked, filter="data")
        [top] = unpacked.iterdir()
    except (tarfile.TarError, ValueError) as error:
        raise BrokenEnvironment(f"The release is not a tar archive of one folder: {error}") from None
    top.rename(tree)
    unpacked.rmdir()


def _install(environment: Release | Checkout, tree: Path, python: Path) -> None:
    """The project itself is never installed: it is imported from the copy under test."""
    install = ["pip", "install", "--compile-bytecode", "--python", python]
    if isinstance(environment, Release):
        if environment.pip:
            _uv(*install, "--no-deps", "--", *environment.pip, cwd=python.parent)
        return
    wanted = list(environment.pip) or ["pytest", *_usual_requirements(tree)]
    files = [name for name in wanted if (tree / name).is_file()]
    options = [f"--requirements={name}" for name in files]
    _uv(*install, *options, "--", *(name for name in wanted if name not in files), cwd=tree)
    call("git", "clean", "-qfdx", cwd=tree, env=GIT)  # what a build back end left


def _usual_requirements(tree: Path) -> list[str]:
    found = [name for name in USUAL_REQUIREMENTS if (tree / name).is_file()]
    is_declared = "pyproject.toml" in found and b"[project]" in (tree / "pyproject.toml").read_bytes()
    return [name for name in found if name != ("setup.py" if is_declared else "pyproject.toml")]
