"""Choose, on each node, the back end for each kind of environment."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any

from jumar.adapters.swe.apptainer import Apptainer
from jumar.adapters.swe.docker import Docker
from jumar.adapters.swe.images import ContainerOptions
from jumar.adapters.swe.local import Local
from jumar.engine.sandbox import NoConfinement, Sandbox
from jumar.engine.swe.environments import Environment, Held, Image, MachineFailure

ENGINES = ("docker", "podman", "apptainer")
LOOKS_AT_ONCE = 8


@dataclass(frozen=True)
class Backends:
    """A `Provider`. With the engine `auto`, images run under the first one that answers."""

    engine: str
    options: ContainerOptions

    def survey(self, environments: Sequence[Environment]) -> dict[str, Held]:
        _engine.cache_clear()  # each run finds its engine anew, and sweeps
        backends = [self._backend(environment) for environment in environments]
        with ThreadPoolExecutor(LOOKS_AT_ONCE) as threads:
            found = threads.map(lambda backend, environment: backend.held(environment), backends, environments)
        return {environment.key: held for environment, held in zip(environments, found, strict=True) if held}

    def prepare(self, environment: Environment) -> Held:
        return self._backend(environment).prepare(environment)

    def open(self, environment: Environment) -> AbstractContextManager[Sandbox]:
        return self._backend(environment).open(environment)

    def remove(self, environment: Environment) -> None:
        self._backend(environment).remove(environment)

    def _backend(self, environment: Environment) -> Any:
        if not isinstance(environment, Image):
            return Local(self.options.limits)
        programs = ENGINES if self.engine == "auto" else (self.engine,)
        return _engine(tuple((name, shutil.which(name)) for name in programs), self.options)


@cache
def _engine(programs: tuple[tuple[str, str | None], ...], options: ContainerOptions) -> Docker | Apptainer:
    problems = []
    for name, path in programs:
        try:
            if path:
                return Apptainer(options) if name == "apptainer" else Docker(path, options)
            problems.append(f"{name} is not installed.")
        except MachineFailure as error:
            problems.append(str(error))
    raise NoConfinement(f"These instances run in container images, and no engine answers. {' '.join(problems)}")
