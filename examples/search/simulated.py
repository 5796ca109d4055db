"""A search that needs no model: one simulated server plays the worker and the meta-agent.

    python examples/search/simulated.py RUN_FOLDER

An agent here is as good as the `skill` that its instruction names. Each reply depends on its request alone.
"""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import jumar
from jumar.adapters.stand_in import StandInServer
from jumar.engine.model import Message, Request
from jumar.engine.task import position

AGENT = """def forward(self, taskInfo):
    solver = LLMAgentBase(['thinking', 'answer'], 'Solver')
    thinking, answer = solver([taskInfo], 'Add them, with skill {skill}.')
    return answer
"""


def reply(request: Request) -> str:
    if "You design agents" in request.messages[0]["content"]:
        return design(request.messages)
    prompt = request.messages[-1]["content"]
    first, second = map(int, re.search(r"(\d+) \+ (\d+)", prompt).groups())
    skill = float(found[1]) if (found := re.search(r"skill (\d\.\d+)", prompt)) else 0.4
    answer = first + second + (position(0, f"{first} {second}") >= skill)
    return json.dumps({field: answer if "answer" in field else True for field in request.schema["properties"]})


def design(messages: Sequence[Message]) -> str:
    if "reflection" in messages[-1]["content"]:
        return messages[-2]["content"]
    skill = f"{0.2 + 0.7 * position(0, str(messages)):.2f}"
    return json.dumps({"thought": "Try another skill.", "name": f"Skill {skill}", "code": AGENT.format(skill=skill)})


if __name__ == "__main__":
    with StandInServer(reply) as server:
        found = jumar.search(
            Path(__file__).with_name("sums.csv"),
            model="stand-in",
            base_url=server.url,
            generations=6,
            baselines=False,
            actors=False,
            out=sys.argv[1],
        )
    print(f"{found.best.name}: {found.before.score:.0%} to {found.after.score:.0%}, certified: {found.certified}")
