"""What `--dry-run` expects of `search` and `agents eval`. An agent's calls are counted by running it on a script."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from jumar.adapters.agents.rehearsal import rehearse
from jumar.adapters.agents.runner import close_sandboxes
from jumar.engine.adas import prompts
from jumar.engine.adas.agent import Agent
from jumar.engine.adas.answering import META, WORKER, Question, SandboxSettings, Setup, is_grid_task
from jumar.engine.adas.designer import FILLERS
from jumar.engine.adas.finale import CURVE_QUESTIONS
from jumar.engine.adas.plan import Plan
from jumar.engine.concurrent import gather, run_blocking
from jumar.engine.task import Example, Splits, Task
from jumar.experiments.estimate import BYTES_A_TOKEN, Calls, tokens_in

SYSTEM_TOKENS, REPLY_TOKENS, DESIGN_TOKENS = 60, 200, 1000
REPLIES_SHOWN = 2
DESIGNED_CALLS = 9
"""Near the median of the agents that the ADAS authors published."""
RACE_QUESTIONS = 128
"""For one agent, the play-off included. Near the mean in benchmarks/search_calls.py."""


def evaluation_calls(
    sandbox: SandboxSettings, task: Task, examples: Sequence[Example], agents: Sequence[Agent]
) -> Iterator[Calls | str]:
    for calls in _calls_of(agents, sandbox, task, examples[0]):
        yield _answers(task, len(examples), calls, len(examples) * sandbox.calls)
    yield f"Each agent's calls were counted on a scripted model. A reply is taken to be {REPLY_TOKENS} tokens."


def search_calls(
    plan: Plan, sandbox: SandboxSettings, task: Task, splits: Splits, seeds: Sequence[Agent]
) -> Iterator[Calls | str]:
    train, gate, test = map(len, splits)
    is_race, is_opro = plan.strategy == "race", plan.strategy == "opro"
    raced, designed = min(gate, RACE_QUESTIONS) if is_race else gate, 1 if is_opro else DESIGNED_CALLS
    tries, everywhere = 1 if is_opro else 1 + plan.repairs, (train + gate) * sandbox.calls
    seed_calls = _calls_of(seeds, sandbox, task, splits.gate[0])
    for calls in seed_calls:
        yield _answers(task, raced, calls, everywhere)
    yield _answers(task, plan.generations * (raced + train * is_race), designed, plan.generations * tries * everywhere)
    yield _answers(task, test, fmean(seed_calls), test * sandbox.calls)
    yield _answers(task, test, designed, test * sandbox.calls)
    voted = test + min(gate, CURVE_QUESTIONS)  # a vote reuses the samples of a smaller one, and adds at most a judge
    yield _answers(task, voted, designed, 2 * voted * sandbox.calls)

    briefing = tokens_in(prompts.briefing(Setup.of(task), is_grid_task(task), splits.gate[0].prompt))
    whole = len(seeds) * tokens_in(seed.code for seed in seeds) + plan.generations / 2 * DESIGN_TOKENS
    shown = min(whole, plan.prompt_characters / BYTES_A_TOKEN) if is_race else DESIGN_TOKENS if is_opro else whole
    reviews = 0 if is_opro else plan.reflections
    drafts, written = plan.generations * (1 + reviews), REPLY_TOKENS if is_opro else DESIGN_TOKENS
    most = drafts + plan.generations * (tries - 1)
    yield Calls(META, drafts, briefing + shown + reviews / 2 * written, written, most)
    yield (
        f"A designed agent is taken to need no repair, to meet {raced:,} gate questions, and to make {designed} "
        f"calls on each, with replies of {REPLY_TOKENS} tokens."
    )


def _answers(task: Task, questions: float, calls: float, most: float) -> Calls:
    """A call after the first is taken to show some earlier replies."""
    question = tokens_in(task.instruction) + tokens_in(example.prompt for example in task.examples[:1000])
    earlier = REPLIES_SHOWN * REPLY_TOKENS * (calls - 1) / max(calls, 1)
    return Calls(WORKER, questions * calls, SYSTEM_TOKENS + question + earlier, REPLY_TOKENS, most)


def _calls_of(agents: Sequence[Agent], sandbox: SandboxSettings, task: Task, example: Example) -> list[float]:
    setup, question = Setup.of(task, sandbox=sandbox), Question.of(task, example)

    async def count(agent: Agent) -> float:
        trials = await gather(rehearse(agent.code, setup, question, filler) for filler in FILLERS)
        return fmean(trial.calls for trial in trials)

    async def count_all() -> list[float]:
        try:
            return [await count(agent) for agent in agents]
        finally:
            close_sandboxes()

    return run_blocking(count_all())
