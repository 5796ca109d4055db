"""Build a local environment: the project as a git repository of one commit, and a virtual environment beside it."""

import hashlib
import json
import os
import sys
import tarfile
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from jumar.adapters.swe.host import call, folder_size
from jumar.engine.swe.environments import TESTBED, BrokenEnvironment, Checkout, MachineFailure, Release, SourceNeeded
from jumar.store.files import cache_folder, write_atomically

GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Jumar" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "jumar@localhost" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_DATE": "2000-01-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")},
}
TEST_GROUPS = ("test", "tests", "testing")
USUAL_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")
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
    installed = _uv("pip", "freeze", "--exclude-editable", "--python", python)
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
    """A release is not installed: its instances' commands import it from the copy under test."""
    if environment.pip == ():
        return
    install = ["pip", "install", "--compile-bytecode", "--python", python]
    if isinstance(environment, Release):
        _uv(*install, "--no-deps", "--", *environment.pip, cwd=python.parent)
        return
    wanted = environment.pip or ["pytest"]
    files = [name for name in wanted if (tree / name).is_file()]
    options = [f"--requirements={name}" for name in files] if environment.pip else _declared(tree)
    _uv(*install, *options, "--", *(name for name in wanted if name not in files), cwd=tree)
    if "project" in _pyproject(tree) or (tree / "setup.py").is_file():
        with suppress(MachineFailure):  # an application may declare its needs and yet not be a package
            _uv(*install, "--no-deps", "--editable", ".", cwd=tree)
    _point_at_testbed(tree, python.parent.parent)


def _point_at_testbed(tree: Path, venv: Path) -> None:
    """An editable install gave the project its metadata and built files. It must import the copy under test."""
    for pattern in ("*.pth", "*editable*.py"):
        for pointer in venv.glob(f"lib/python*/site-packages/{pattern}"):
            content = pointer.read_bytes().replace(bytes(tree.resolve()), TESTBED.encode())
            write_atomically(pointer, content)  # a new file, since uv links its files to its cache
    call("git", "checkout", "--quiet", "--force", cwd=tree, env=GIT)
    built = call("git", "ls-files", "-z", "--others", "--exclude-standard", cwd=tree, env=GIT).split(b"\0")[:-1]
    with (tree / ".git" / "info" / "exclude").open("ab") as exclude:  # or they would be part of every patch
        exclude.writelines(b"/%s\n" % name for name in built)


def _declared(tree: Path) -> list[str]:
    """uv's options for what a project says that it and its tests need."""
    declared = _pyproject(tree)
    files = ["pyproject.toml" if "project" in declared else "setup.py", *USUAL_REQUIREMENTS]
    extras = declared.get("project", {}).get("optional-dependencies", {})
    return [
        *(f"--requirements={name}" for name in files if (tree / name).is_file()),
        *(f"--extra={name}" for name in TEST_GROUPS if name in extras),
        *(f"--group={name}" for name in TEST_GROUPS if name in declared.get("dependency-groups", {})),
    ]


def _pyproject(tree: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((tree / "pyproject.toml").read_text(encoding="utf-8"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise BrokenEnvironment(f"The project's pyproject.toml cannot be read: {error}") from None
