"""Patches against git's own reading of them, and used copies against the folder that they came from."""

import os
import random
import shutil
import subprocess

import pytest

from jumar.adapters.swe.copies import fresh_copy
from jumar.engine.swe.patches import only, rebased, sections, touched
from tests.swe import toy

NAMES = ["a.py", "b/a.py", "with space.py", "é.py", 'quo"te.py', "deep/er/x b/y.txt", "tests/test_a.py", "empty"]
LINES = ["x = 1\n", "-- a/trap\n", "++ b/trap\n", "@@ -1 +1 @@\n", "diff --git a/trap b/trap\n", "\0\n", "no end"]


def text(draw):
    return "".join(draw.choices(LINES, k=draw.randrange(6)))


@pytest.mark.parametrize("seed", range(8))
def test_a_patch_splits_into_the_files_that_git_names(tmp_path, seed):
    draw = random.Random(seed)
    toy.commit(tmp_path, {name: text(draw) for name in draw.sample(NAMES, 5)})
    for name in draw.sample(NAMES, 6):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.unlink() if file.exists() and draw.random() < 0.3 else file.write_text(text(draw))
    toy.git(tmp_path, "add", "-A")
    patch = toy.git(tmp_path, "diff", "--cached", "--binary")
    named = toy.git(tmp_path, "diff", "--cached", "--name-only", "--no-renames", "-z").split("\0")[:-1]
    assert sorted(touched(patch)) == sorted(named)
    assert only(patch, lambda _: True) == patch
    for section in sections(patch):
        subprocess.run(["git", "apply", "--check", "--reverse"], input=section.text.encode(), cwd=tmp_path, check=True)


def test_a_workers_changes_are_laid_over_anothers_file_by_file():
    first, second, other = (toy.diff(name, f"{value}\n") for name, value in (("a", 1), ("a", 2), ("b", 3)))
    assert rebased(first, second, onto=first + other) == second + other
    assert rebased(first, first + other, onto=second) == second + other
    assert rebased(first, "", onto=first + other) == other


def contents(folder):
    def of(path):
        return path.lstat().st_mode, path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path.relative_to(folder): of(path) for path in folder.rglob("*")}


def edit_unnoticeably(path, outside):
    before = path.stat()
    while path.is_file() and path.stat().st_ctime_ns == before.st_ctime_ns:  # the clock moves in ticks
        path.write_bytes(b"?" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def remove(path, outside):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def link_out(path, outside):
    remove(path, outside)
    path.symlink_to(outside)


def lock(path, outside):
    path.chmod(0)


def nest(path, outside):
    remove(path, outside)
    subprocess.run(["mkdir", "-p", "/".join([path.name, *["d" * 200] * 30])], cwd=path.parent, check=True)


def test_whatever_was_done_to_a_copy_is_undone(tmp_path):
    draw, original, outside = random.Random(0), tmp_path / "original", tmp_path / "outside"
    for name in NAMES:
        for folder in (original, outside):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f"{folder.name} {name}")
    untouched = contents(outside)
    for harm in [edit_unnoticeably, remove, link_out, lock, nest] * 6:
        with fresh_copy(original, tmp_path / "copies") as copy:
            assert contents(copy) == contents(original)
            harm(draw.choice(sorted(copy.rglob("*"))), outside)
    with fresh_copy(original, tmp_path / "copies") as first, fresh_copy(original, tmp_path / "copies") as second:
        assert first == copy != second and contents(first) == contents(second) == contents(original)
    assert contents(outside) == untouched
