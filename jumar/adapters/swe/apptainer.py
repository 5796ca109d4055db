"""Apptainer, for clusters without Docker. The image stays read-only, under a copy of its /testbed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from jumar.adapters.swe.copies import fresh_copy, remove_folder, remove_unless_used
from jumar.adapters.swe.host import call, needing_room
from jumar.adapters.swe.images import OFFLINE, ContainerOptions, ContainerSandbox, pull_name, pulling
from jumar.engine.sandbox import Sandbox
from jumar.engine.swe.environments import TESTBED, BrokenEnvironment, Held, Image
from jumar.store.files import cache_folder

PROGRAM = "apptainer"
CONFINED = (PROGRAM, "--silent", "exec", "--containall", "--no-eval", "--no-mount", "hostfs,bind-paths,cwd")
COPIED = "copied"


class Apptainer:
    """An image whose name ends in .sif is that file. Any other is pulled from its registry."""

    def __init__(self, options: ContainerOptions) -> None:
        call(PROGRAM, "--version")
        self._options, self._root = options, cache_folder("swe") / "apptainer-v1"

    def held(self, image: Image) -> Held | None:
        file, copied = self._file(image), self._root / image.key / COPIED
        if not (file.exists() and copied.exists() and copied.read_text() == _identity(file)):
            return None
        return Held(_identity(file), file.stat().st_size)

    def prepare(self, image: Image) -> Held:
        folder, file = self._root / image.key, self._file(image)
        self._root.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(f"{folder}.lock"):
            while not (held := self.held(image)):
                remove_folder(folder)
                (folder / "original" / "tmp").mkdir(parents=True)
                if not image.name.endswith(".sif"):
                    name = pull_name(image.name, self._options.registry)
                    pulling(name, lambda: call(PROGRAM, "--silent", "pull", "--force", file, f"docker://{name}"))  # noqa: B023
                elif not file.exists():
                    raise BrokenEnvironment(f"There is no image file {file}.")
                call(*CONFINED, "--bind", f"{folder / 'original'}:/mnt", file, "cp", "-a", TESTBED, "/mnt/")
                (folder / COPIED).write_text(_identity(file))
        return held

    @contextmanager
    def open(self, image: Image) -> Iterator[Sandbox]:
        folder = self._root / image.key
        with (
            needing_room(self._root),
            fresh_copy(folder / "original", folder / "copies") as copy,
            _Contained(self._file(image), copy, self._options) as sandbox,
        ):
            yield sandbox

    def remove(self, image: Image) -> None:
        folder = self._root / image.key
        with FileLock(f"{folder}.lock"):
            remove_unless_used(folder, folder / "copies")

    def _file(self, image: Image) -> Path:
        return Path(image.name) if image.name.endswith(".sif") else self._root / image.key / "image.sif"


class _Contained(ContainerSandbox):
    def __init__(self, file: Path, copy: Path, options: ContainerOptions) -> None:
        super().__init__(options.limits)
        self._file, self._copy, self._is_online = file, copy, options.network

    def wrap(self, command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> list[str]:
        variables = [f"{name}={value}" for name, value in (({} if self._is_online else OFFLINE) | dict(env)).items()]
        return [
            *(*CONFINED, "--writable-tmpfs", "--pwd", cwd or TESTBED),
            *([] if self._is_online else ["--net", "--network", "none"]),
            *("--bind", f"{self._copy / 'testbed'}:{TESTBED}", "--bind", f"{self._copy / 'tmp'}:/tmp"),
            *(str(self._file), "env", *variables, *command),
        ]


def _identity(file: Path) -> str:
    return f"{file.stat().st_size}-{file.stat().st_mtime_ns}"
