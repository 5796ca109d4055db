"""The two programs that the Jobs API runs on a cluster's head: `run JOB [COMMAND...]` and `send JOB`.

Ray deletes a job's working folder and returns no files. So a run lives in a folder of its own under JUMAR_RUNS, and
comes back as the output of a second job.
"""

import base64
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from jumar.store.copies import files_of
from jumar.store.parcels import PARCEL, SETTINGS

BEGIN, END = "-----BEGIN RUN FOLDER-----", "-----END RUN FOLDER-----"
MOST_BYTES = 256 << 20


def lasting_folder(job: str) -> Path:
    return Path(os.environ.get("JUMAR_RUNS") or Path.home() / "jumar-runs").absolute() / job


def run(job: str, *command: str) -> None:
    """With no command, the job is resumed."""
    folder = lasting_folder(job)
    if command:
        folder.mkdir(parents=True)
        with tarfile.open(PARCEL) as parcel:
            parcel.extractall(folder, filter="tar")
        shutil.copy(SETTINGS, folder)
    elif not (folder / "run").is_dir():
        sys.exit(f"Error: this head has no run called {job}.")
    words = [*command, "--config", SETTINGS, "--out", "run"] if command else ["resume", "run"]
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the client prints the result, from the folder
    os.execv(sys.executable, [sys.executable, "-m", "jumar", *words, "--json"])


def send(job: str) -> None:
    folder = lasting_folder(job) / "run"
    if not (folder / "run.json").exists():
        sys.exit(f"Error: this head has no run called {job}.")
    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1, dereference=True) as archive:
            for name in files_of(folder):
                archive.add(folder / name, name.as_posix())
        if packed.tell() > MOST_BYTES:
            sys.exit(
                f"Error: the run is over {MOST_BYTES >> 20} MiB packed. Copy {folder} from the head, or use --mirror."
            )
        packed.seek(0)
        print(BEGIN, flush=True)
        base64.encode(packed, sys.stdout.buffer)
        print(END)


if __name__ == "__main__":
    (run if sys.argv[1] == "run" else send)(*sys.argv[2:])
