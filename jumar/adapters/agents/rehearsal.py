"""A dry run: an agent's code on a scripted model, which costs nothing."""

import json
from dataclasses import replace

from jumar.adapters.agents.runner import run_question
from jumar.adapters.scripted import ScriptedModel
from jumar.engine.adas.answering import WORKER, Question, Response, Setup, expert_role
from jumar.engine.model import Request

SECONDS = 10.0
ANSWERS = {"choice": "A", "grid": "[[1]]", "number": "1"}
CODE = "def transform(grid):\n    return grid"


def filling(text: str, scorer: str) -> ScriptedModel:
    """A model that writes a well-formed answer where one is asked for, and `text` in every other field."""

    def value(field: str) -> str:
        return (
            ANSWERS.get(scorer, text) if "answer" in field else CODE if "code" in field and scorer == "grid" else text
        )

    def reply(request: Request) -> str:
        return json.dumps({field: value(field) for field in (request.schema or {}).get("properties", ())})

    return ScriptedModel(reply)


async def rehearse(code: str, setup: Setup, question: Question, text: str) -> Response:
    models = dict.fromkeys([WORKER, *map(expert_role, setup.experts)], filling(text, setup.scorer))
    brief = setup.sandbox.model_copy(update={"seconds": min(setup.sandbox.seconds, SECONDS)})
    return await run_question(models, code, replace(setup, sandbox=brief), question)
