"""A DSPy program that keeps its own model. Jumar's is only the reflector.

AGENT_MODEL=MODEL AGENT_URL=http://localhost:8000/v1 \\
    jumar reflect examples/reflect/tickets.csv --agent examples/reflect/dspy_agent.py:run --model REFLECTOR
"""

import os
from typing import Any

import dspy

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or DSPy downloads a table of prices at its first call


class Route(dspy.Signature):
    """Name the team that a support ticket goes to."""

    notes: str = dspy.InputField(desc="house rules")
    ticket: str = dspy.InputField()
    reasoning: str = dspy.OutputField()
    team: str = dspy.OutputField()


route = dspy.Predict(Route)


def run(example: Any, memory: str) -> tuple[str, str]:
    server = {"api_base": os.environ["AGENT_URL"], "api_key": os.environ.get("AGENT_KEY", "none")}
    model = dspy.LM(f"openai/{os.environ['AGENT_MODEL']}", model_type="chat", engine="lm15", cache=False, **server)
    with dspy.context(lm=model, adapter=dspy.ChatAdapter()):
        result = route(notes=str(memory), ticket=example.question)
    return result.team, result.reasoning
