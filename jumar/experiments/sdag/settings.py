"""The groups of settings that these jobs are put together from."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from jumar.engine.roles import Role
from jumar.engine.sdag.panel import CALL_BUDGET
from jumar.engine.sdag.questions import REPLY_TOKENS
from jumar.engine.sdag.subjects import LEAST_WEIGHT, MOST_NODES, MOST_SUBJECTS, ROUNDS, subject_key
from jumar.engine.settings import Count, Settings
from jumar.experiments.job import Data, FilePath
from jumar.experiments.models import ModelJobSettings
from jumar.store.tasks import Columns

LABELLER = "labeller"
USUAL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class PoolJobSettings(ModelJobSettings):
    # These jobs stop at a budget and never work around it, so a larger one continues the same run.
    free_to_change: ClassVar[frozenset[str]] = ModelJobSettings.free_to_change | {
        *("max_calls", "max_tokens", "waves", "in_flight")
    }


class LabellingSettings(PoolJobSettings):
    data: Data = Field(kw_only=False)
    """Questions: a table, a benchmark's file, or a folder of either."""
    columns: Columns = Columns()
    subjects: list[str] = Field(default_factory=list, max_length=MOST_SUBJECTS)
    """The subjects. By default the paper's 15, or those of the data where it names others."""
    labels: Data = None
    """Subject weights by question id: the folder of `sdag label`, or a table with `id` and `subjects`."""
    labeller: Role = Role()
    rounds: Count = Field(default=ROUNDS, le=100)
    """How often the labeller is asked. A subject must be named every time."""
    least_weight: float = Field(default=LEAST_WEIGHT, ge=0, le=1)
    """The labeller's subjects below this weight are dropped."""
    min_subjects: Count = Field(default=1, le=MOST_NODES)
    """Keep only the questions that have this many subjects."""

    @field_validator("subjects")
    @classmethod
    def _check_subjects(cls, subjects: list[str]) -> list[str]:
        keys = set(map(subject_key, subjects))
        if len(subjects) == 1 or len(keys) < len(subjects) or "" in keys:
            raise ValueError("name two or more, each of them once")
        return subjects

    @property
    def has_labeller(self) -> bool:
        return self.labeller.model is not None or self.model is not None


class TrainingSettings(Settings):
    encoder: str = USUAL_ENCODER
    """A BERT-family encoder: a Hugging Face id or a folder."""
    epochs: Count = Field(default=15, le=1000)
    """Passes over the training questions."""

    @field_validator("encoder")
    @classmethod
    def _locate_encoder(cls, encoder: str) -> str:
        return str(Path(encoder).absolute()) if Path(encoder).is_dir() else encoder


class AskingSettings(PoolJobSettings):
    experts: list[str] = Field(default_factory=list)
    """Use only these experts. With no pool, the models to use as experts."""
    waves: bool = False
    """Load a pool that does not fit in turns."""
    temperature: float = Field(default=0.0, ge=0)
    """The experts' sampling temperature, where the pool gives none."""
    reply_tokens: Count = REPLY_TOKENS
    """An expert's longest reply, where the pool gives none."""
    in_flight: Count = 256
    """Questions being answered at once. With --waves, all are."""

    def sampling(self) -> dict[str, Any]:
        return {"temperature": self.temperature, "reply_tokens": self.reply_tokens, "seed": self.seed}


class GradingSettings(LabellingSettings, AskingSettings):
    data: Data = Field(kw_only=False)
    """Questions and their answers: a table, a benchmark's file, or a folder of either."""
    scorer: Literal["exact", "choice", "number", "f1", "grid"] | None = None
    """How answers are graded. By default, what the data suggests."""
    recorded: Data = None
    """Answers that models gave earlier, in place of a pool: a table with the question's id and a column a model."""


class TrainedSettings(Settings):
    profile: FilePath | None = None
    """The folder of `experts profile` or `sdag eval`."""
    router: FilePath | None = None
    """The folder of `sdag train`. By default the router that the profile was made with."""


class CascadeSettings(Settings):
    call_budget: float = Field(default=CALL_BUDGET, ge=1, le=16)
    """The mean calls a question that the cascade is fitted for."""
