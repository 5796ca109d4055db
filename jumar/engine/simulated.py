"""What the testbeds' simulated agents share: being wrong at a stated rate, repeatably."""

from jumar.engine.task import position


def errs(error: float, seed: int, *occasion: object) -> bool:
    """Keyed by the occasion and not by order, so that every arm meets the same mistakes."""
    return position(seed, f"errs {occasion}") < error


def pick(count: int, seed: int, *occasion: object) -> int:
    return int(count * position(seed, f"pick {occasion}"))


def simulated_verdict(is_right: bool, error: float, seed: int, *occasion: object) -> str | None:
    """A self-gate that mistakes right for wrong, and wrong for right, at the agents' rate.

    That is kind to it: a judge that sees only text could not tell which claims are true at all.
    """
    return None if is_right != errs(error, seed, "judge", *occasion) else "The judge refused it."
