"""A trained router's two files, a profile's one, and subject labels."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from jumar.engine.errors import InputError
from jumar.engine.sdag.evidence import Evidence
from jumar.engine.sdag.subjects import Weights, normalised
from jumar.store.embeddings import Vectors
from jumar.store.files import read_text
from jumar.store.runs import Run
from jumar.store.tables import read_table

ROUTER, ROUTER_WEIGHTS, PROFILE, LABELS = "router.json", "router.safetensors", "profile.json", "labels.jsonl"

Stored = TypeVar("Stored", bound=BaseModel)


class RouterCard(BaseModel):
    format: Literal[1] = 1
    subjects: tuple[str, ...]
    encoder: str
    revision: str
    """The encoder's commit, or a hash of its folder's files."""
    weights: str
    """A hash of the network's."""
    has_edges: bool
    """Whether any label had several subjects."""
    stems: list[str]
    """A hash of each training question, so that no later test includes it."""


def save_router(run: Run, card: RouterCard, arrays: dict[str, Vectors]) -> None:
    from safetensors.numpy import save

    run.write(ROUTER_WEIGHTS, save(arrays))
    run.write(ROUTER, card.model_dump_json().encode())


def read_router_card(folder: Path) -> RouterCard:
    return _read(folder, ROUTER, RouterCard, "sdag train")


def read_router_weights(folder: Path) -> dict[str, Vectors]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = (folder if folder.is_dir() else folder.parent) / ROUTER_WEIGHTS
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def save_profile(run: Run, evidence: Evidence) -> None:
    run.write(PROFILE, evidence.model_dump_json().encode())


def read_profile(folder: Path) -> Evidence:
    return _read(folder, PROFILE, Evidence, "experts profile")


def _read(folder: Path, name: str, kind: type[Stored], command: str) -> Stored:
    path = folder if folder.is_file() else folder / name
    if not path.is_file():
        raise InputError(f"{folder} holds no {name}. Give the --out folder of `jumar {command}`.")
    try:
        return kind.model_validate_json(read_text(path))
    except ValidationError as error:
        if (problem := error.errors()[0])["loc"] == ("format",):
            raise InputError(
                f"{path} was written by a newer Jumar (format {problem['input']}). Upgrade Jumar."
            ) from None
        raise InputError(f"{path} is damaged, or is not the {name} of `jumar {command}`.") from None


def save_labels(run: Run, labels: Mapping[str, Weights]) -> None:
    rows = ({"id": question, "subjects": weights, "source": "model-labelled"} for question, weights in labels.items())
    run.write(LABELS, "".join(json.dumps(row) + "\n" for row in rows).encode())


def read_labels(source: Any) -> dict[str, Weights]:
    """From the folder of `sdag label`, or any table with an id and `subjects`. A row with no subjects is left out."""
    source = source / LABELS if isinstance(source, Path) and source.is_dir() else source
    table = read_table(source, [("id", "question_id"), "subjects"])
    labels: dict[str, Weights] = {}
    ids = table.labels("id" if "id" in table else "question_id")
    for row, (question, cell) in enumerate(zip(ids, table["subjects"], strict=True)):
        weights = _weights(cell)
        if weights is None:
            raise InputError(
                f'{table.place(row)}: `subjects` must be weights, as in {{"Math": 0.7, "Physics": 0.3}}, or a JSON '
                f"list of names, not {cell!r:.60}."
            )
        if weights and labels.setdefault(question, weights) != weights:
            raise InputError(f"{table.place(row)}: the id {question!r} was labelled differently before.")
    return labels


def _weights(cell: Any) -> Weights | None:
    try:
        cell = json.loads(cell.strip() or "{}") if isinstance(cell, str) else cell or {}
        given = dict.fromkeys(cell, 1.0) if isinstance(cell, list) else cell
        weights = {name.strip(): float(weight or 0) for name, weight in given.items()}
    except (ValueError, TypeError, AttributeError):
        return None
    return normalised(weights) if all(name and 0 <= weight < 1e9 for name, weight in weights.items()) else None
