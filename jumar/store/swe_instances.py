"""Read SWE-bench instances: classic rows, v5 rows, and rows that name a release or a repository of the user's."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jumar.engine.errors import InputError
from jumar.engine.swe.environments import Checkout, Environment, Image, Release
from jumar.engine.swe.instances import Instance, Issue
from jumar.engine.swe.projects import classic_runner, generic_runner, official_image
from jumar.engine.swe.scripts import ACTIVATE, classic_script, given_script, own_script
from jumar.store.columns import Table
from jumar.store.results import some
from jumar.store.tables import read_table

HUB_ALIASES = {
    alias: f"SWE-bench/SWE-bench{suffix}"
    for name, suffix in (("", ""), ("lite", "_Lite"), ("verified", "_Verified"), ("multilingual", "_Multilingual"))
    for alias in (f"swebench{name}", name or "full")
}
TEXTS = "repo version base_commit patch test_patch problem_statement image eval_script log_parser eval_type test_cmd"
LOCAL_TEXTS = "sdist sdist_sha256 python repo_path"
LISTS = "FAIL_TO_PASS PASS_TO_PASS pass_to_pass_absent pip"
IN_FOLDER = "instances.jsonl"
SAFE_ID = re.compile(r"\w[\w.+@=-]{0,199}")
PINNED = re.compile(r"\w[\w.-]*==[\w.!+-]+")
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

FindTree = Callable[[Path, str], str]
"""The hash of a revision's tree in a git repository."""


def hub_name(source: Any) -> str | None:
    """The Hugging Face data set that a text stands for, unless it names a file."""
    if not isinstance(source, str) or Path(source).exists():
        return None
    is_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and not re.search(r"\.(jsonl?|parquet|csv|tsv|gz)$", source)
    return HUB_ALIASES.get(re.sub(r"[_-]", "", source.lower())) or (source if is_name else None)


def read_instances(source: Any, split: str, ids: Sequence[str], backend: str, find_tree: FindTree) -> list[Instance]:
    if isinstance(source, Path) and source.is_dir():
        source = source / IN_FOLDER if (source / IN_FOLDER).exists() else source / f"{split}.parquet"
    table = _read(source, split)
    names, wanted = table.labels("instance_id"), set(ids)
    if unknown := sorted(wanted.difference(names)):
        raise InputError(f"{table.origin} has no instance {some(unknown)}.")
    columns = {name: table[name] for name in f"{TEXTS} {LOCAL_TEXTS} {LISTS} image_assets".split() if name in table}
    folder = source.parent if isinstance(source, Path) else Path.cwd()
    instances: dict[str, Instance] = {}
    for index, name in enumerate(names):
        if wanted and name not in wanted:
            continue
        try:
            row = _Row(name, {column: cells[index] for column, cells in columns.items()})
            instance = row.instance(row.environment(backend, folder, find_tree))
        except InputError as error:
            raise InputError(f"{table.place(index)}: {error}") from None
        if instances.setdefault(name, instance) != instance:
            raise InputError(f"{table.place(index)}: an earlier row is also {name!r}, and differs. Remove one.")
    return list(instances.values())


def _read(source: Any, split: str) -> Table:
    if name := hub_name(source):
        import datasets  # type: ignore[import-untyped]

        try:
            return replace(read_table(datasets.load_dataset(name, split=split).to_list(), ["instance_id"]), origin=name)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{source!r} is no file, and cannot be loaded from Hugging Face: {error}") from None
    return read_table(source, ["instance_id"])


class _Row:
    def __init__(self, name: str, cells: dict[str, Any]) -> None:
        if not SAFE_ID.fullmatch(name):
            raise InputError(f"the id {name!r:.60} cannot name a folder. Use letters, digits and . _ -")
        self.id, self._cells = name, cells

    def __getitem__(self, name: str) -> str:
        cell = self._cells.get(name)
        if name == "python" and isinstance(cell, float) and cell == cell:
            raise InputError(f"write the Python version {cell} as text, or 3.10 cannot be told from 3.1.")
        return "" if cell is None or cell != cell else str(cell)

    def listed(self, name: str) -> tuple[str, ...]:
        """A list, or as in the classic data sets its JSON."""
        cell = self._cells.get(name) if self[name].strip() else []
        try:
            items = json.loads(cell) if isinstance(cell, str) else cell
        except ValueError:
            items = None
        if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
            raise InputError(f'{name} must be a list of texts, such as ["a", "b"], not {cell!r:.60}.')
        return tuple(items)

    def environment(self, backend: str, folder: Path, find_tree: FindTree) -> Environment:
        python = self["python"].strip() or THIS_PYTHON
        if self["repo_path"] and (backend in ("auto", "local") or not self["image"]):
            path = (folder / Path(self["repo_path"]).expanduser()).resolve()
            pip = self.listed("pip") if self["pip"].strip() else None
            return Checkout(str(path), find_tree(path, self["base_commit"] or "HEAD"), python, pip)
        if self["sdist"] and backend in ("auto", "local"):
            if not (PINNED.fullmatch(self["sdist"]) and re.fullmatch(r"[0-9a-f]{64}", self["sdist_sha256"])):
                raise InputError("`sdist` must be NAME==VERSION, and `sdist_sha256` that file's SHA-256.")
            return Release(self["sdist"], self["sdist_sha256"], python, self.listed("pip"))
        if backend == "local":
            raise InputError("the local back end needs `sdist` or `repo_path`. Other rows run in a container.")
        if self["image"].startswith("-"):
            raise InputError(f"{self['image']!r} is not an image's name.")
        name = self["image"].strip() or official_image(self.id)
        return Image(str(folder / name) if name.endswith(".sif") else name)

    def instance(self, environment: Environment) -> Instance:
        runner = classic_runner(self["repo"], self["version"])
        absent = self.listed("pass_to_pass_absent") if isinstance(environment, Release) else ()
        instance = Instance(
            Issue(self.id, self["repo"], self["problem_statement"], environment),
            self["version"],
            self["patch"],
            self["test_patch"],
            self._script(environment),
            self.listed("FAIL_TO_PASS"),
            tuple(name for name in self.listed("PASS_TO_PASS") if name not in absent),
            self["log_parser"] or (runner or generic_runner("")).parser,
            self["eval_type"] or "pass_and_fail",
        )
        if instance.eval_type not in ("pass_and_fail", "fail_only"):
            raise InputError(f"eval_type is pass_and_fail or fail_only, not {instance.eval_type!r}.")
        return replace(instance, fault=self._fault(instance))

    def _script(self, environment: Environment) -> str:
        is_image, test_patch = isinstance(environment, Image), self["test_patch"]
        if is_image and self["eval_script"]:
            return given_script(self["eval_script"], test_patch)
        if self["test_cmd"] and (self["image"] or not is_image):
            return own_script(test_patch, self["test_cmd"], setup=(ACTIVATE,) if is_image else ())
        runner = classic_runner(self["repo"], self["version"])
        return (
            classic_script(runner, test_patch, self["base_commit"] or "HEAD")
            if is_image and runner and test_patch
            else ""
        )

    def _fault(self, instance: Instance) -> str:
        if not instance.script:
            return "The row does not say how to run its tests: give it `eval_script`, or `test_cmd`."
        if not instance.fail_to_pass:
            return "The row lists no FAIL_TO_PASS test, so any patch would pass."
        if re.search(r"""['"](test_)?patch['"]: *\[\s*\{""", self["image_assets"]):
            return "Its tests need binary files from the web (`image_assets`), which Jumar does not fetch."
        return ""
