"""A simulated task and models. An agent is as good as the `skill` that its instruction names."""

import json
import re

from jumar.adapters.scripted import ScriptedModel
from jumar.engine.task import position

BASE_SKILL = 0.4


def sums(count):
    return [{"id": f"q{n}", "question": f"What is {n} + {2 * n + 7}?", "answer": 3 * n + 7} for n in range(count)]


def fields_of(request):
    return list(request.schema["properties"])


def solve(request):
    """Each question has a difficulty, and every sample of one prompt gives the same answer."""
    prompt = request.messages[-1]["content"]
    first, second = map(int, re.search(r"(\d+) \+ (\d+)", prompt).groups())
    skill = float(found[1]) if (found := re.search(r"skill ([\d.]+)", prompt)) else BASE_SKILL
    answer = first + second + (position(0, str(first)) >= skill)
    return json.dumps({field: answer if "answer" in field else True for field in fields_of(request)})


def skilled(skill, note=""):
    return (
        "def forward(self, taskInfo):\n"
        f"    return LLMAgentBase(['answer'], 'Solver')([taskInfo], 'skill {skill} {note}')[0]\n"
    )


class Meta:
    """Writes `programs[n]` as the nth entry after the seeds, whatever it is asked, and keeps the requests."""

    def __init__(self, programs, seeds=1):
        self.programs, self.seeds, self.requests = programs, seeds, []

    def __call__(self, request):
        self.requests.append(request)
        number = request.sample % 2**20 - self.seeds
        design = {"name": f"Design {number}", "code": self.programs[number], "instruction": self.programs[number]}
        return json.dumps({field: design.get(field, "an idea") for field in fields_of(request)})

    def prompts(self, number):
        return [r.messages for r in self.requests if r.sample % 2**20 == number + self.seeds]


def models(meta, worker=solve):
    return {"model": ScriptedModel(worker), "meta": {"model": ScriptedModel(meta)}}
