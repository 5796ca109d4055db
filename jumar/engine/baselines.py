"""The standard ways of answering with one model. S-DAG is compared with them, and the agent search starts from them."""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from jumar.engine.concurrent import gather
from jumar.engine.model import Reply

REASON = "Work through the problem step by step, then give your answer."
CRITIQUE = "Check the attempt above for mistakes of fact, logic or arithmetic, and name each one that you find."
REVISE = "Solve the problem again, correcting what the critique rightly found, then give your answer."
REBUT = "Weigh the other solvers' arguments against your own, say where they go wrong or persuade you, then answer."
JUDGE = "Read the solvers' arguments, decide which holds up best, then give the final answer."

Notes = Mapping[str, str]
"""Earlier replies, by heading."""
Ask = Callable[[str, Notes, int], Awaitable[Reply]]
"""Shows a model the question, the notes and then the instruction. The number tells independent draws apart."""

Answer = TypeVar("Answer", bound=Hashable)


def majority(answers: Iterable[Answer | None]) -> Answer | None:
    """The commonest answer; of equals, the earliest. None is no vote."""
    counts = Counter(answer for answer in answers if answer is not None)
    return max(counts, key=counts.__getitem__, default=None)


async def chain_of_thought(ask: Ask) -> Reply:
    return await ask(REASON, {}, 0)


async def self_refine(ask: Ask) -> Reply:
    """Answer, critique, rewrite: three calls."""
    attempt = {"An attempt": (await chain_of_thought(ask)).text}
    critique = await ask(CRITIQUE, attempt, 0)
    return await ask(REVISE, attempt | {"A critique of it": critique.text}, 0)


async def debate(ask: Ask, solvers: int = 2) -> Reply:
    """Each solver states and rebuts, and a judge decides: five calls for two."""
    stated = by_solver(await gather(ask(REASON, {}, solver) for solver in range(solvers)))
    rebutted = await gather(ask(f"You are solver {n + 1}. {REBUT}", stated, n) for n in range(solvers))
    return await ask(JUDGE, by_solver(rebutted), 0)


def by_solver(replies: Iterable[Reply]) -> Notes:
    return {f"Solver {number}": reply.text for number, reply in enumerate(replies, 1)}
