"""Reading a pool. The YAML files beside this one are the pools that ship with Jumar."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jumar.engine.errors import InputError
from jumar.engine.pool import Pool
from jumar.engine.settings import checked
from jumar.store.files import read_yaml

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def locate_pool(choice: Any) -> Any:
    """A file's whole path, so that a run resumes from any folder. A shipped pool stays its name."""
    is_shipped = isinstance(choice, str) and choice in SHIPPED and not Path(choice).is_file()
    return Path(choice).absolute() if isinstance(choice, str | Path) and not is_shipped else choice


def read_pool(source: Any) -> Pool:
    """From a YAML file, a shipped pool's name, a mapping like the file's, or a list of experts."""
    if isinstance(source, Pool):
        return source
    origin, content, folder = "The pool", source, None
    if isinstance(source, str | Path):
        path = SHIPPED.get(located := locate_pool(source), located)
        if not path.exists():
            raise InputError(f"There is no pool file {path}. The pools that ship with Jumar: {', '.join(SHIPPED)}.")
        origin, content, folder = str(path), read_yaml(path), path.parent
    content = {"experts": content} if isinstance(content, list | tuple) else content
    if not isinstance(content, Mapping):
        raise InputError(f"{origin} must hold `experts:`, and under it a list of models.")
    fields = _spelt_plainly(content)
    if isinstance(fields.get("format"), int) and fields["format"] > 1:
        raise InputError(f"{origin} was written for a newer Jumar (format {fields['format']}). Upgrade Jumar.")
    if isinstance(experts := fields.get("experts"), Mapping):
        experts = [{"name": name} | _as_entry(entry) for name, entry in experts.items()]
    if isinstance(experts, list | tuple):
        fields["experts"] = [_beside(folder, _as_entry(entry)) if _is_plain(entry) else entry for entry in experts]
    try:
        return checked(Pool, fields)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _is_plain(entry: Any) -> bool:
    return isinstance(entry, str | Mapping)


def _as_entry(entry: Any) -> dict[str, Any]:
    return _spelt_plainly(entry) if isinstance(entry, Mapping) else {"model": entry}


def _spelt_plainly(fields: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name).lower().replace("-", "_"): value for name, value in fields.items()}


def _beside(folder: Path | None, entry: dict[str, Any]) -> dict[str, Any]:
    """A model's folder is found from the pool's file."""
    model = entry.get("model")
    is_near = folder and isinstance(model, str) and not entry.get("base_url") and (folder / model).is_dir()
    return entry | {"model": str((folder / model).resolve())} if folder and model and is_near else entry
