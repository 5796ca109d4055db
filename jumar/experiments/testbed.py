"""The settings that the testbeds share."""

from pydantic import Field

from jumar.engine.roles import Role
from jumar.engine.settings import Count
from jumar.experiments.models import ModelJobSettings

ROLES = ("orchestrator", "worker", "judge")


class TestbedSettings(ModelJobSettings):
    """With no model, the agents are simulated."""

    __test__ = False

    seeds: Count = Field(default=5, le=1_000_000)
    """Episodes for each arm, with seeds counting up from --seed."""
    error: float = Field(default=0.3, ge=0, le=1)
    """How often a simulated agent's proposal, or its judgement of one, is wrong."""
    proposals: Count = Field(default=3, le=100)
    """Edits that an agent proposes when it reflects."""
    orchestrator: Role = Role()
    worker: Role = Role()
    judge: Role = Role()

    @property
    def is_simulated(self) -> bool:
        return self.model is None and all(getattr(self, name).model is None for name in ROLES)

    @property
    def source(self) -> str:
        """What played, for a report."""
        if self.is_simulated:
            return f"simulated agents, wrong {self.error:.0%} of the time"
        model = self.role("worker").model
        return f"the model {model}" if isinstance(model, str) else f"a model given in Python ({type(model).__name__})"
