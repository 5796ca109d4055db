"""What the meta-agent reads."""

import json
from collections.abc import Sequence

from jumar.engine.adas.agent import Agent
from jumar.engine.adas.answering import Result, Setup
from jumar.engine.adas.archive import Standing
from jumar.engine.attempts import clipped
from jumar.engine.task import Example

AGENT_FIELDS = ("thought", "name", "code")
SYSTEM = "You design agents: Python programs that answer questions by calling language models. Reply in JSON."
INTERFACE = """# How an agent is written
An agent is one function, `def forward(self, taskInfo):`, that returns one Info or a string: {hint}.
- `Info(name, author, content, iteration_idx)` is a named tuple. `taskInfo.content` is the question.
- `agent = LLMAgentBase(output_fields, agent_name, role='helpful assistant', temperature=0.5)` is a model in a role.
- `agent(input_infos, instruction, iteration_idx=-1)` makes one model call. It returns a list with one Info for each \
output field, in order. Each content is a string, and may be empty. The model sees those Infos and nothing earlier. \
A field whose name contains `answer` is told the right format.
- `parallel([(agent, input_infos, instruction), ...])` makes independent calls at once, and returns their lists.
- The standard library and numpy can be imported. There is no network, and at most {calls} calls on a question."""
GRIDS = """
- A field whose name contains `code` is asked for a function `transform(grid)`. `self.examples` holds the pairs.
- `feedback, solved, failed = self.run_examples_and_get_feedback(code)` tries such code on them.
- `self.get_test_output_from_code(code)` gives the answer, as an Info."""
REPLY = 'Reply with "thought" (your idea and why it should work), "name" (a few words) and "code" (the whole function).'
REFLECTIONS = (
    "Review your design{previous}. Is it really unlike what has been tried? Does the code have a bug? What would make "
    'it work better? Put your findings in "reflection", then give the improved agent in full.',
    "Now check the code for the usual slips. A call returns a list: unpack it with as many names as there are output "
    "fields. Pass Infos, in one flat list, and always include taskInfo: anything else is dropped. Text is in "
    "`.content`, and may be empty or not the number you expect. `forward` must return one answer on every path. Put "
    'your findings in "reflection", then give the corrected agent in full.',
)
REPAIR = 'That agent failed:\n{fault}\n\nPut the cause in "debug_thought", then give the repaired agent in full.'
SHOWN_FAILURES = 4


def briefing(setup: Setup, grids: bool, sample: str) -> str:
    """The part that every prompt of a search shares, which comes first so that a server can cache it."""
    text = INTERFACE.format(hint=setup.hint, calls=setup.sandbox.calls) + GRIDS * grids
    if setup.experts:
        text += (
            f"\n- `LLMAgentBase(..., model=NAME)` calls another model. The names, also in `EXPERTS`: {setup.experts}"
        )
    return f"{text}\n\n# A question of this task\n{clipped(sample, 1200)}"


def whole_archive(archive: Sequence[tuple[Agent, int, Standing]]) -> str:
    entries = [
        agent.model_dump(include=set(AGENT_FIELDS))
        | {"generation": generation or "initial", "fitness": f"{got.score:.1%} ({got.low:.1%} to {got.high:.1%})"}
        for agent, generation, got in archive
    ]
    return (
        f"# The archive\n{json.dumps(entries, ensure_ascii=False)}\n\n# Your task\nLearn from the archive, and design "
        f"the next agent: one that is interestingly new, and that should have a higher fitness. {REPLY}"
    )


def one_parent(
    parent: Agent,
    failures: Sequence[tuple[Example, Result]],
    leaders: Sequence[str],
    edits: Sequence[str],
    characters: int,
) -> str:
    """At most `characters` long. Each list comes most telling first, and is cut where its share ends."""
    task = f"# Your task\nChange this agent's design so that it answers more questions rightly. {REPLY}"
    code = f"# The agent to improve: {parent.name}\n{clipped(parent.code, characters // 2)}"
    share = (characters - len(task) - len(code)) // 4
    sections = [
        _section("The best agents so far", leaders, share),
        _section("What earlier edits did", edits, share),
        code,
        _section(
            "Training questions that it failed", [_failure(*each) for each in failures[:SHOWN_FAILURES]], 2 * share
        ),
        task,
    ]
    return "\n\n".join(filter(None, sections))


def instructions_so_far(scored: Sequence[tuple[str, float]], examples: Sequence[Example]) -> str:
    """OPRO's prompt: the best instructions, worst first, and a few training questions."""
    best = sorted(scored, key=lambda pair: pair[1])[-20:]
    history = "\n".join(f"Score {score:.1%}: {clipped(text, 1000)}" for text, score in best)
    shown = "\n\n".join(f"{clipped(each.prompt, 1000)}\nRight answer: {each.answer}" for each in examples)
    return (
        f"A model is given a question and then an instruction.\n\n# Instructions and their scores\n{history}\n\n"
        f'# Questions\n{shown}\n\nWrite a new "instruction", unlike those above, that will score higher.'
    )


def _failure(example: Example, result: Result) -> str:
    got = f"It crashed: {result.error[-400:]}" if result.error else f"It answered: {clipped(result.answer, 200)}"
    reply = f"\nIts last model reply: {clipped(result.last_reply, 400)}" if result.last_reply else ""
    return f"Question: {clipped(example.prompt, 700)}\nRight answer: {clipped(example.answer, 200)}\n{got}{reply}\n"


def _section(title: str, lines: Sequence[str], characters: int) -> str:
    text = heading = f"# {title}"
    for line in lines:
        if len(text) + len(line) + 3 > characters:
            break
        text += f"\n{line}"
    return "" if text == heading else text
