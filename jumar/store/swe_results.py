"""Raw executions, in the run folder and in the shared cache, and the files that the official runner writes."""

import gzip
import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from jumar.engine.errors import InputError
from jumar.engine.swe.instances import Instance, Prediction
from jumar.engine.swe.verdicts import Tally, Verdict
from jumar.engine.swe.workspace import Execution
from jumar.store.files import cache_folder, read_text, write_atomically
from jumar.store.runs import StoredRun
from jumar.store.swe_predictions import folder_name

T = TypeVar("T")
EXECUTIONS = "executions-v1"
OFFICIAL_LOGS = Path("logs", "run_evaluation")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class Kept(Generic[T]):
    """Values by key, one file each, written whole, so that concurrent jobs may share the folder."""

    def __init__(self, folder: Path, kind: Any) -> None:
        self._folder, self._adapter = folder, _adapter(kind)

    def get(self, key: str) -> T | None:
        with suppress(OSError, EOFError, zlib.error, ValueError):  # a damaged one is made again
            return self._adapter.validate_json(gzip.decompress((self._folder / f"{key}.json.gz").read_bytes()))
        return None

    def put(self, key: str, value: T) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / f"{key}.json.gz", gzip.compress(self._adapter.dump_json(value), 1))


def executions(parent: Path) -> Kept[Execution]:
    return Kept(parent / EXECUTIONS, Execution)


def _durations_file() -> Path:
    return cache_folder("swe") / "durations-v1.json"


def read_durations() -> dict[str, float]:
    """How long each instance's tests took when they last ran."""
    with suppress(OSError, ValueError):
        return json.loads(_durations_file().read_bytes())
    return {}


def add_durations(seconds: Mapping[str, float]) -> None:
    with suppress(OSError):  # they only order the work
        _durations_file().parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_durations_file(), json.dumps(read_durations() | dict(seconds)).encode())


def write_instance_files(
    root: Path, run_id: str, prediction: Prediction, instance: Instance, verdict: Verdict, apply_log: str, log: str
) -> None:
    """They are drawn from the executions, and written again by every run."""
    folder = root / OFFICIAL_LOGS / run_id / folder_name(prediction.model) / instance.id
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "patch.diff": prediction.patch,
        "eval.sh": instance.script,
        "test_output.txt": log,
        "run_instance.log": f"{apply_log}\nResult for {instance.id}: {verdict.outcome}. {verdict.detail}\n",
        "report.json": json.dumps({instance.id: verdict.report}, indent=4) if verdict.report else "",
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode(errors="replace")) if text else (folder / name).unlink(missing_ok=True)


def write_summary_file(root: Path, run_id: str, model: str, tally: Tally) -> None:
    content = tally.model_dump_json(indent=4, include=set(Tally.model_fields))
    write_atomically(root / f"{folder_name(model)}.{run_id}.json", content.encode())


def read_baseline(path: Path) -> dict[str, dict[str, bool]]:
    """Whether each model resolved each instance, in a run folder or an official summary. The ungraded are left out."""
    try:
        summary = StoredRun(path).summary() if path.is_dir() else json.loads(read_text(path))
        tallies = summary.get("models") or {path.stem: summary}
        return {
            model: dict.fromkeys(set(tally["submitted_ids"]).difference(tally.get("ungraded_ids", ())), False)
            | dict.fromkeys(tally["resolved_ids"], True)
            for model, tally in tallies.items()
        }
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is neither a run of `jumar swe eval` nor an official summary.") from None
