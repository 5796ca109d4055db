"""`jumar cluster init`: write what it takes to start a cluster that runs Jumar."""

import getpass
from pathlib import Path
from typing import Literal

from pydantic import Field

from jumar.cluster.starters import FILES, render
from jumar.engine.errors import InputError
from jumar.engine.settings import Count, Settings, Whole
from jumar.experiments.job import FilePath, Summary, job


class ClusterInitSettings(Settings):
    kinds: list[Literal["ssh", "aws", "gcp", "kuberay", "slurm", "docker"]] = Field(default=[], kw_only=False)
    """Any of ssh, aws, gcp, kuberay, slurm and docker. By default, all."""
    out: FilePath = Field(default=Path("cluster"), validate_default=True)
    """The folder to write to."""
    name: str = Field(default="jumar", pattern=r"^[a-z][a-z0-9-]{0,39}$")
    """The cluster's name."""
    extras: str = Field(default="all", pattern=r"^[a-z,]*$")
    """The extras to install on every node."""
    head: str = "HEAD_ADDRESS"
    """ssh: the head's address."""
    workers: list[str] = Field(default=["WORKER_ADDRESS"])
    """ssh: the workers' addresses."""
    user: str | None = None
    """ssh: the user on those machines. By default, your own name."""
    key: str = "~/.ssh/jumar"
    """ssh: a private key that they all accept. Ray copies it to the head, so make one for this alone."""
    region: str | None = None
    """aws, gcp: the region."""
    ami: str = "AMI_ID"
    """aws: the machine image. The template says how to look it up."""
    project: str = "PROJECT_ID"
    """gcp: the project."""
    image: str = Field(default="jumar:latest", pattern=r"^[\w./:@-]+$")
    """kuberay, docker: the image's name."""
    cpu_nodes: Count = 4
    """The most CPU nodes."""
    gpu_nodes: Whole = 1
    """The most A100 nodes."""


class Templates(Summary):
    folder: Path
    files: list[str]


@job(ClusterInitSettings)
def cluster_init(settings: ClusterInitSettings) -> Templates:
    """Write cluster templates. Each keeps Ray's token authentication on, and says at its top how to use it."""
    values = settings.model_dump() | {"user": settings.user or getpass.getuser()}
    files = {name: content for kind in settings.kinds or FILES for name, content in render(kind, values)}
    own = [name for name in files if not name.startswith("source/")]
    try:
        for name in own:
            if (settings.out / name).exists() and (settings.out / name).read_bytes() != files[name]:
                raise InputError(
                    f"{settings.out / name} is there already, and differs. Move it, or choose another --out."
                )
        for name, content in files.items():
            (settings.out / name).parent.mkdir(parents=True, exist_ok=True)
            (settings.out / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write to {settings.out}: {error.strerror}.") from None
    return Templates(folder=settings.out, files=own)
