"""An estimate with its interval."""

from pydantic import BaseModel


class Interval(BaseModel):
    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:.4g} [{self.low:.4g}, {self.high:.4g}]"
