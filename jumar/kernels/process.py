"""What a process is: checked parameters, and a kernel that moves a block of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, dataclass_transform

import jax
from jax import Array
from pydantic import Field

from jumar.engine.settings import Settings
from jumar.kernels.random import Random

Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
Spacing = Literal["log", "linear"]


class Event(NamedTuple):
    """A step that moves to `state` with this chance, and otherwise changes nothing."""

    chance: Array
    state: Any


class Kernel:
    """Pure functions over a block of runs. A state is a tree of arrays whose last axis is the run.

    Subclasses are `@kernel` dataclasses. Their numbers are traced, so a sweep compiles once.
    """

    steps_per_body: ClassVar[int] = 8
    """How many steps XLA gets to fuse. Even."""
    is_one_loop: ClassVar[bool] = True
    """False if a step calls `Stream.stored`. A state of many arrays takes many loops anyway."""
    most_lanes: ClassVar[int] = 8192
    """The runs in a block on a CPU: few enough for the state to stay in cache."""

    def cost(self) -> float:
        """Rough nanoseconds a step. It sizes the shards, and so is part of the result's last bits."""
        return 2.0

    def can_jump(self) -> bool:
        """Whether `step` is an Event whose chance depends on the state alone. The wait for one is then geometric."""
        return False

    def is_deterministic(self) -> bool:
        """Whether all runs are the same, so that their mean is exact."""
        return False

    def interruptions(self, horizon: int) -> Sequence[int]:
        """The rounds after which `interrupt` applies."""
        return ()

    def start(self, random: Random) -> Any:
        raise NotImplementedError

    def unpack(self, stored: Any) -> Any:
        """The state that `step` works on. It may add what is dear to work out and cheap to update."""
        return stored

    def pack(self, state: Any) -> Any:
        """What is stored between fused bodies. One array is best: XLA then makes the body a single loop."""
        return state

    def step(self, state: Any, t: Array, random: Random) -> Any:
        """The state after round `t`, counted from 1, or an Event."""
        raise NotImplementedError

    def interrupt(self, state: Any, t: Array, random: Random) -> Any:
        return state

    def observe(self, state: Any, t: Array) -> dict[str, Array]:
        """What is averaged over the runs. `risk` lies in [0,1] and must be there."""
        raise NotImplementedError


K = TypeVar("K")


def static() -> Any:
    """A kernel's field that picks its code. Each value compiles apart."""
    return field(metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def kernel(cls: type[K]) -> type[K]:
    return jax.tree_util.register_dataclass(dataclass(frozen=True)(cls))


class Process(Settings):
    """The parameters of a process, as users set them."""

    spacing: ClassVar[Spacing] = "log"

    def kernel(self) -> Kernel:
        raise NotImplementedError

    def exact_mean(self, rounds: Sequence[int]) -> Any:
        """The mean risk at each round, where it can be worked out from the process's own law. Otherwise None."""
        return None
