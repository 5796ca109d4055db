"""What `swe solve` would ask of its models."""

from collections.abc import Sequence

from jumar.engine.swe import briefs
from jumar.engine.swe.repair import TRIES_TO_REPRODUCE, Arm
from jumar.experiments.estimate import Calls, Plan, tokens_in

USUAL_STEPS, USUAL_GATED_ROUNDS = 40, 2
REPLY_TOKENS, OUTPUT_TOKENS = 150, 400


def plan_solving(statements: Sequence[str], arms: Sequence[Arm], workers: int, rounds: int, steps: int) -> Plan:
    """The two teams' first rounds are the same requests, and are paid for once."""
    gated, free, single = (arm in arms for arm in ("gated", "free-form", "single"))

    def team_rounds(gated_rounds: int) -> int:
        return gated * gated_rounds + free * rounds - (gated and free)

    usual_rounds, most_rounds = team_rounds(min(rounds, USUAL_GATED_ROUNDS)), team_rounds(rounds)
    stints = usual_rounds * workers + gated + single
    most_stints = most_rounds * workers + gated * TRIES_TO_REPRODUCE + single
    count, issue, length = len(statements), tokens_in(statements), min(steps, USUAL_STEPS)
    read = issue + tokens_in(briefs.SYSTEM + briefs.REPAIR) + (length - 1) / 2 * (REPLY_TOKENS + OUTPUT_TOKENS)
    yield Calls("worker", count * stints * length, read, REPLY_TOKENS, count * most_stints * steps)
    if workers > 1:
        read = issue + tokens_in(briefs.SPLIT)
        yield Calls("orchestrator", count * usual_rounds, read, REPLY_TOKENS, count * most_rounds)
    yield (
        f"An agent is taken to make {length} calls. Each adds a reply of {REPLY_TOKENS} tokens and {OUTPUT_TOKENS} of"
        " output to a conversation that is read again in full."
    )
    if gated and rounds > USUAL_GATED_ROUNDS:
        yield f"The gated arm is taken to stop after {USUAL_GATED_ROUNDS} rounds."
