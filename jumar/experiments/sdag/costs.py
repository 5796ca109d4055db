"""For a dry run: what each method costs a question."""

from collections.abc import Sequence

from jumar.engine.sdag.cascade import depth_for
from jumar.engine.sdag.methods import VOTERS
from jumar.engine.sdag.panel import Method
from jumar.engine.sdag.subjects import MOST_NODES
from jumar.engine.task import Example
from jumar.experiments.estimate import Calls, Plan, tokens_in
from jumar.experiments.sdag.settings import AskingSettings

USUAL_NODES, USUAL_REPLY_TOKENS, INSTRUCTION_TOKENS = 3, 300, 30


def planned_calls(settings: AskingSettings, role: str, examples: Sequence[Example], count: int) -> Calls:
    """`count` calls that each put one question to an expert."""
    prompt = tokens_in(example.prompt for example in examples) + INSTRUCTION_TOKENS
    return Calls(role, count, prompt, min(USUAL_REPLY_TOKENS, settings.reply_tokens), count)


def planned_answers(
    settings: AskingSettings,
    methods: Sequence[Method],
    examples: Sequence[Example],
    count: int,
    experts: int,
    budget: float,
) -> Plan:
    one, voters, depth = planned_calls(settings, "", examples, 1), min(VOTERS, experts), depth_for(experts, budget)
    # The usual calls, the most, and the earlier replies that are read over all of them.
    costs = {
        "sdag": (USUAL_NODES, MOST_NODES, USUAL_NODES - 1),
        "cascade": (min(budget, depth), depth, 0),
        "vote": (voters, voters, 0),
        "symbolic-moe": (voters + 1, voters + 1, voters),
        "self-refine": (3, 3, 3),
        "debate": (5, 5, 6),
    }
    for method in methods:
        usual, most, read = costs.get(method.kind, (1, 1, 0))
        prompt = one.prompt_tokens + one.reply_tokens * read / usual
        yield Calls(method.name, count * usual, prompt, one.reply_tokens, count * most)
    yield f"An expert's reply is taken to be {one.reply_tokens} tokens, and a graph to have {USUAL_NODES} subjects."
    if len(methods) > 1:
        yield "A reply that several methods need is counted here for each, and paid for once."
