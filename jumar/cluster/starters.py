"""The files of `jumar cluster init`."""

import json
import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from packaging.requirements import Requirement

from jumar.cluster.session import PACKAGE

FILES = {
    "ssh": ("ssh.yaml", "job.py"),
    "aws": ("aws.yaml", "job.py"),
    "gcp": ("gcp.yaml", "job.py"),
    "kuberay": ("kuberay.yaml", "Dockerfile"),
    "slurm": ("slurm.sh",),
    "docker": ("Dockerfile",),
}


def render(kind: str, values: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    """Ray joins only nodes of one version, so the templates name the one in use here."""
    loader = PackageLoader("jumar.cluster", "templates")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    versions = {"python": "{}.{}".format(*sys.version_info), "ray": metadata.version("ray")}
    for name in FILES[kind]:
        yield name, templates.get_template(f"{name}.jinja").render(**values, **versions, kind=kind).encode()
    if kind != "slurm":
        yield from _source()


def _source() -> Iterator[tuple[str, bytes]]:
    """This very Jumar as a project that pip can install, since no registry need have it."""
    for path in sorted(PACKAGE.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield f"source/jumar/{path.relative_to(PACKAGE).as_posix()}", path.read_bytes()
    about = metadata.metadata("jumar")
    needs = [Requirement(line) for line in metadata.requires("jumar") or ()]

    def listed(extra: str | None) -> str:
        chosen = [
            need for need in needs if (need.marker.evaluate({"extra": extra or ""}) if need.marker else not extra)
        ]
        return json.dumps([str(need).partition(";")[0] for need in chosen])

    lines = [
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n',
        f'[project]\nname = "jumar"\nversion = "{about["Version"]}"\nlicense = "{about["License-Expression"]}"',
        f'dependencies = {listed(None)}\nscripts = {{jumar = "jumar.cli.main:main"}}\n',
        "[project.optional-dependencies]",
        *(f"{extra} = {listed(extra)}" for extra in about.get_all("Provides-Extra", [])),
    ]
    yield "source/pyproject.toml", "\n".join([*lines, ""]).encode()
