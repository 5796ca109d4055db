"""The settings of `jumar reflect`."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from jumar.engine.bilevel import Arm
from jumar.engine.gate_settings import AscentSettings
from jumar.engine.roles import Role
from jumar.engine.scorers import SCORERS
from jumar.engine.settings import Count, Whole
from jumar.experiments.job import IN_MEMORY, Data, FilePath
from jumar.experiments.models import ModelJobSettings
from jumar.store.sources import absolute_reference
from jumar.store.tasks import Columns


def _check_code(given: Any) -> Any:
    if not (given is None or isinstance(given, str) or callable(given)):
        raise ValueError("give FILE.py:NAME, or the function itself")
    return absolute_reference(given) if isinstance(given, str) else given


CodeChoice = Annotated[
    Any, AfterValidator(_check_code), PlainSerializer(lambda given: IN_MEMORY if callable(given) else given)
]


class ReflectGate(AscentSettings):
    stationary: bool = True
    """Reuse a memory's score on an item. Turn it off for an agent whose world drifts."""


class ReflectSettings(ModelJobSettings):
    free_to_change: ClassVar[frozenset[str]] = ModelJobSettings.free_to_change | {"code_timeout"}

    data: Data = Field(default=None, kw_only=False)
    """Labelled examples: a table, a benchmark's file or a folder. Without, a built-in task."""
    agent: CodeChoice = None
    """Your own `run(example, memory)`, or a team's class, as FILE.py:NAME."""
    memory: Data = None
    """Start from your present prompt, or from an earlier memory or run folder."""
    rounds: Whole = Field(default=8, le=100_000)
    """Rounds of reflection."""
    arms: list[Arm] = Field(default=["grounded"], min_length=1, json_schema_extra={"flag": "--arm"})
    """Any of grounded, self-gated, free-form and no-memory. The result is that of the first."""
    instruction: str | None = None
    """What the task is, for Jumar's own worker and for the reflector."""
    scorer: CodeChoice = None
    """exact, choice, number, f1, grid, or your own `score(example, output)` as FILE.py:NAME. The data suggests one."""
    scorer_command: str | None = None
    """A command that reads an example and an output as JSON, and prints a score and any diagnostic."""
    scorer_folder: FilePath = Field(default=Path(), validate_default=True)
    """Where that command runs."""
    code_timeout: float = Field(default=600, gt=0)
    """Seconds that your agent or scorer may take, apart from its waits for Jumar's model."""
    show: list[str] = Field(default_factory=list)
    """More columns to show with the question, such as a passage."""
    workers: Count = Field(default=1, le=64)
    """Workers that reflect at once, each on a batch of its own."""
    batch: Count = Field(default=16, le=1000)
    """Train examples that a worker tries in a round."""
    slow: Count = 3
    """A team's orchestrator reflects once in so many rounds."""
    memory_size: Count = Field(default=6000, le=1_000_000)
    """The most characters that a memory holds, beside your own prompt."""
    examples: bool = True
    """Let worked examples from the train split be notes."""
    turns: bool | None = None
    """Give Jumar's own worker the examples as turns of the chat. By default it does so for classes."""
    train_share: float = Field(default=0.3, gt=0, lt=1)
    """The share of the groups that reflection reads."""
    test_share: float = Field(default=0.4, gt=0, lt=1)
    """The share that is used once, to certify. The gate gets the rest."""
    test_items: Count = 1000
    """The most test examples to score."""
    audit: Whole = 32
    """Test examples on which every proposal is scored afterwards, to tell harmful from helpful. 0 saves those calls."""
    columns: Columns = Columns()
    gate: ReflectGate = ReflectGate()
    worker: Role = Role()
    reflector: Role = Role()
    judge: Role = Role()
    orchestrator: Role = Role()

    @model_validator(mode="before")
    @classmethod
    def _take_any_gate(cls, given: Any) -> Any:
        gate = given.get("gate")
        return given | {"gate": gate.model_dump(exclude_unset=True)} if type(gate) is AscentSettings else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.train_share + self.test_share >= 1:
            raise ValueError("--train-share and --test-share must leave something for the gate.")
        if self.scorer and self.scorer_command:
            raise ValueError("Give --scorer or --scorer-command, not both.")
        if isinstance(self.scorer, str) and ":" not in self.scorer and self.scorer not in SCORERS:
            raise ValueError(f"Unknown scorer {self.scorer!r}. Choose from {', '.join(SCORERS)}, or give FILE.py:NAME.")
        return self
