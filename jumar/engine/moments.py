"""Means, spreads and extremes that merge exactly as if taken over all the values at once."""

from typing import Any, NamedTuple


class Moments(NamedTuple):
    """The fields are NumPy or JAX arrays of one shape, apart from `runs`."""

    runs: Any
    mean: Any
    squares: Any
    """The sum of squared distances from the mean."""
    least: Any
    most: Any

    def merge(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's update, which subtracts no large sums."""
        arrays = self.mean.__array_namespace__()
        runs = self.runs + other.runs
        gap, share = other.mean - self.mean, other.runs / runs
        return Moments(
            runs,
            self.mean + gap * share,
            self.squares + other.squares + gap * gap * (self.runs * share),
            arrays.minimum(self.least, other.least),
            arrays.maximum(self.most, other.most),
        )

    @property
    def variance(self) -> Any:
        return self.squares / max(self.runs - 1, 1)

    @property
    def stderr(self) -> Any:
        return (self.variance / self.runs) ** 0.5
