"""The standard ways of answering with one model. S-DAG is compared with them, and the agent search starts from them."""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import TypeVar

from jumar.engine.concurrent import gather
from jumar.engine.model import Reply

REASON = "Work through the problem step by step, then give your answer."
CRITIQUE = "Check the attempt above for mistakes of fact, logic or arithmetic, and name each one that you find."
REVISE = "Solve the problem again, correcting what the critique rightly found, then give your answer."
REBUT = "Weigh the other solvers' arguments against your own, say where they go wrong or persuade you, then answer."
JUDGE = "Read the solvers' arguments, decide which holds up best, then give the final answer."

Ask = Callable[[str, int], Awaitable[Reply]]
"""Puts the question to a model, followed by this text. The number tells independent draws apart."""

Answer = TypeVar("Answer", bound=Hashable)


def majority(answers: Iterable[Answer | None]) -> Answer | None:
    """The commonest answer; of equals, the earliest. None is no vote."""
    counts = Counter(answer for answer in answers if answer is not None)
    return max(counts, key=counts.__getitem__, default=None)


async def chain_of_thought(ask: Ask) -> Reply:
    return await ask(REASON, 0)


async def self_refine(ask: Ask) -> Reply:
    """Answer, critique, rewrite: three calls."""
    attempt = f"An attempt:\n{(await ask(REASON, 0)).text}"
    critique = await ask(f"{attempt}\n\n{CRITIQUE}", 0)
    return await ask(f"{attempt}\n\nA critique of it:\n{critique.text}\n\n{REVISE}", 0)


async def debate(ask: Ask, solvers: int = 2) -> Reply:
    """Each solver states and rebuts, and a judge decides: five calls for two."""
    stated = _transcript(await gather(ask(REASON, solver) for solver in range(solvers)))
    rebutted = await gather(ask(f"{stated}\n\nYou are solver {n + 1}. {REBUT}", n) for n in range(solvers))
    return await ask(f"{_transcript(rebutted)}\n\n{JUDGE}", 0)


def _transcript(replies: Iterable[Reply]) -> str:
    return "\n\n".join(f"Solver {number}:\n{reply.text}" for number, reply in enumerate(replies, 1))
