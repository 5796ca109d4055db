"""Taking in a copy of a run folder from elsewhere, without losing what either side has."""

import shutil
from pathlib import Path

from jumar.engine.errors import InputError
from jumar.store.runs import JOURNAL, MANIFEST, StoredRun, find_same_run, locked


def files_of(folder: Path) -> list[Path]:
    """Without the lock and drafts. The manifest comes last, so that a cut copy never claims to be done."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return sorted(found, key=lambda path: (path == Path(MANIFEST), path))


def adopt(copy: Path, folder: Path) -> None:
    """Move the copy into `folder`, unless that holds the same run and has got further."""
    manifest = StoredRun(copy).manifest
    find_same_run(folder, manifest)
    with locked(folder):
        theirs, ours = _finished_lines(copy), _finished_lines(folder)
        if not theirs.startswith(ours):
            if ours.startswith(theirs):
                return
            raise InputError(
                f"The run in {folder} and its copy have each gone on by themselves. Choose another folder."
            )
        earlier = find_same_run(folder, manifest)
        if earlier and earlier.status == "done" and theirs == ours:
            return
        # An empty folder gets the manifest first too, or a cut copy would read as a stranger's files.
        if not earlier:
            (folder / MANIFEST).write_text(manifest.model_copy(update={"status": "interrupted"}).model_dump_json())
        for name in files_of(copy):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft = (folder / name).with_name(f".{name.name}.draft")
            shutil.move(copy / name, draft)
            draft.replace(folder / name)


def _finished_lines(folder: Path) -> bytes:
    content = (folder / JOURNAL).read_bytes() if (folder / JOURNAL).exists() else b""
    return content[: content.rfind(b"\n") + 1]
