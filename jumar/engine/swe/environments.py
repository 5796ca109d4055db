"""Where a project's tests run, and the protocol of whatever provides such places on a node."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from jumar.engine.errors import JumarError
from jumar.engine.probes import Outage
from jumar.engine.sandbox import Sandbox

TESTBED = "/testbed"


class MachineFailure(Outage):
    """A node, its disk, its network or its container engine failed. Another try may work."""


class BrokenEnvironment(JumarError):
    """The environment cannot work as it is described, on any node."""


class SourceNeeded(JumarError):
    """This node has not seen the user's repository yet."""


def _key(label: str, *parts: object) -> str:
    return re.sub(r"[^\w.-]+", "-", label)[-80:] + "-" + hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Image:
    """A container image with the project in /testbed."""

    name: str

    @property
    def key(self) -> str:
        return _key(self.name.rpartition("/")[2], self.name)


@dataclass(frozen=True)
class Release:
    """A source distribution, with every dependency pinned."""

    requirement: str
    sha256: str
    python: str
    pip: tuple[str, ...]

    @property
    def key(self) -> str:
        return _key(self.requirement, self.sha256, self.python, self.pip)


@dataclass(frozen=True)
class Checkout:
    """One tree of a user's git repository, without its history."""

    path: str
    tree: str
    python: str
    pip: tuple[str, ...] | None
    """Packages and requirement files. None stands for pytest and what the project declares."""
    pack: bytes | None = field(default=None, compare=False, repr=False)
    """The tree's objects, sent only to a node that asks for them."""

    @property
    def key(self) -> str:
        return _key("checkout", self.tree, self.python, self.pip)


Environment = Image | Release | Checkout


@dataclass(frozen=True)
class Held:
    """An environment that a node has ready."""

    identity: str
    """Changes when the same name comes to mean other contents, as a rebuilt image does."""
    size: int


class Provider(Protocol):
    """It travels to each node, and every method blocks there."""

    def survey(self, environments: Sequence[Environment]) -> dict[str, Held]:
        """Those that are ready here, by key. Raises `NoConfinement` if this node cannot run them."""

    def prepare(self, environment: Environment) -> Held:
        """Build or pull it, unless it is ready."""

    def open(self, environment: Environment) -> AbstractContextManager[Sandbox]:
        """A fresh copy of a prepared environment. Commands start in /testbed, and /tmp lasts as long as it does."""

    def remove(self, environment: Environment) -> None:
        """Free its disk space, unless it is in use."""
