"""Cheap private copies of a folder. A used copy is put right file by file, in place of making a new one."""

import itertools
import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from jumar.adapters.swe.host import call
from jumar.store.files import write_atomically

Marks = dict[str, list[int]]
"""For each path, numbers that any change to it alters. No program can set a file's change time back."""


@contextmanager
def fresh_copy(original: Path, copies: Path) -> Iterator[Path]:
    """A folder equal to `original`, which no other thread or process is given until the block ends."""
    copies.mkdir(exist_ok=True)
    for number in itertools.count():
        try:
            held = FileLock(copies / f"{number}.lock", timeout=0).acquire()
        except Timeout:
            continue
        with held:
            _restore(original, copies / str(number), copies / f"{number}.json")
            yield copies / str(number)
            return


def remove_folder(folder: Path) -> None:
    """Even if a test took away its own leave to enter a part of it, or nested it deeper than Python can follow."""
    if folder.exists():
        call("sh", "-c", 'chmod -R u+rwX "$1"; rm -rf "$1"', "sh", folder)


def remove_unless_used(environment: Path, copies: Path) -> None:
    with suppress(Timeout):
        for lock in copies.glob("*.lock"):
            with FileLock(lock, timeout=0):
                pass
        remove_folder(environment)


def _restore(original: Path, copy: Path, record: Path) -> None:
    try:
        _put_right(original, copy, record)
    except (OSError, RecursionError):  # there is no copy yet, or it is past repair
        record.unlink(missing_ok=True)
        remove_folder(copy)
        call("cp", "-a", original, copy)
        write_atomically(record, json.dumps(_mark(copy)).encode())


def _put_right(original: Path, copy: Path, record: Path) -> None:
    wanted: Marks = json.loads(record.read_bytes())
    found = _mark(copy)
    spoilt: set[str] = set()
    for name, marks in found.items():  # a folder comes before its contents
        if name.rpartition("/")[0] in spoilt:
            spoilt.add(name)
        elif wanted.get(name) != marks:
            spoilt.add(name)
            shutil.rmtree(copy / name) if stat.S_ISDIR(marks[0]) else (copy / name).unlink()
    lost = [name for name in wanted if name in spoilt or name not in found]
    for name in lost:
        if stat.S_ISDIR(wanted[name][0]):
            (copy / name).mkdir()
            (copy / name).chmod(stat.S_IMODE(wanted[name][0]))
        else:
            shutil.copy2(original / name, copy / name, follow_symlinks=False)
        wanted[name] = _marks_of((copy / name).lstat())
    if lost:
        write_atomically(record, json.dumps(wanted).encode())


def _mark(folder: Path) -> Marks:
    """Links are never followed, so nothing that was planted in a copy can lead outside it."""
    marks: Marks = {}
    waiting = [(str(folder), "")]
    while waiting:
        path, prefix = waiting.pop()
        with os.scandir(path) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                marks[prefix + entry.name] = _marks_of(status)
                if stat.S_ISDIR(status.st_mode):
                    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                        Path(entry.path).chmod(status.st_mode | stat.S_IRWXU)
                    waiting.append((entry.path, f"{prefix}{entry.name}/"))
    return marks


def _marks_of(status: os.stat_result) -> list[int]:
    return [status.st_mode] if stat.S_ISDIR(status.st_mode) else [status.st_mode, status.st_ino, status.st_ctime_ns]
