"""Read predictions in the official forms: JSON Lines, a JSON list, or a JSON object keyed by instance id."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jumar.engine.errors import InputError
from jumar.engine.swe.instances import Instance, Prediction
from jumar.engine.swe.patches import MAX_PATCH_BYTES
from jumar.store.columns import Table
from jumar.store.tables import read_table

GOLD = "gold"
REQUIRED = ("instance_id", "model_patch")


def read_predictions(sources: Sequence[Any], instances: Sequence[Instance]) -> list[Prediction]:
    """One for each model and id. Files that give one model's name to different runs are told apart by number."""
    merged: dict[tuple[str, str], Prediction] = {}
    for number, source in enumerate(sources, 1):
        found = _gold(instances) if isinstance(source, str) and source == GOLD else _read(source)
        taken = {each.model for each in found if (each.model, each.id) in merged}
        for each in found:
            prediction = replace(each, model=f"{each.model}#{number}") if each.model in taken else each
            if merged.setdefault((prediction.model, each.id), prediction).patch != each.patch:
                fault = "The model has more than one patch for this instance. Keep one."
                merged[prediction.model, each.id] = replace(prediction, fault=fault)
    models = {model for model, _ in merged}
    if len({folder_name(model) for model in models}) < len(models):
        raise InputError("Two models' names give the same folder, in which `/` is written `__`. Rename one.")
    return list(merged.values())


def folder_name(model: str) -> str:
    name = model.replace("/", "__").encode()[-180:].decode(errors="ignore")
    return name if name.strip(".") else f"_{name}"


def _gold(instances: Sequence[Instance]) -> list[Prediction]:
    if not any(instance.gold for instance in instances):
        raise InputError("The instances have no gold patches: their column `patch` is missing or empty.")
    return [Prediction(GOLD, instance.id, instance.gold) for instance in instances]


def _read(source: Any) -> list[Prediction]:
    table = _table(source)
    unnamed = source.name.partition(".")[0] if isinstance(source, Path) else "model"
    models = table["model_name_or_path"] if "model_name_or_path" in table else [None] * len(table)
    rows = zip(models, table.labels("instance_id"), table["model_patch"], strict=True)
    return [_prediction(_plain(model) or unnamed, name, patch) for model, name, patch in rows]


def _plain(model: Any) -> str:
    """It will name a folder, so it loses colour codes and control characters."""
    return re.sub(r"\x1b\[[\d;]*m|[\x00-\x1f]", "", str(model or "")).strip()


def _prediction(model: str, name: str, patch: Any) -> Prediction:
    if patch is None or patch != patch:
        return Prediction(model, name, "")
    if not isinstance(patch, str):
        return Prediction(model, name, "", f"model_patch must be text, not {patch!r:.40}.")
    if len(content := patch.encode(errors="replace")) > MAX_PATCH_BYTES:
        return Prediction(model, name, "", f"The patch is over the limit of {MAX_PATCH_BYTES >> 20} MiB.")
    return Prediction(model, name, content.decode())


def _table(source: Any) -> Table:
    if not (isinstance(source, Path) and ".json" in source.name.lower()):
        return _by_id(source) or read_table(source, REQUIRED)
    table = read_table(source)  # an object keyed by id reads as one row
    keyed = len(table) == 1 and _by_id(
        {name: column[0] for name, column in zip(table.names, table.columns, strict=True)}
    )
    return replace(keyed, origin=table.origin) if keyed else table


def _by_id(source: Any) -> Table | None:
    if not (isinstance(source, Mapping) and source and all(isinstance(row, Mapping) for row in source.values())):
        return None
    return read_table([{"instance_id": name, **row} for name, row in source.items()])
