"""An agent as one Python file that needs only the standard library."""

import ast
import pprint
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jumar.adapters.agents.bundle import bundle
from jumar.engine.adas.agent import UNREADABLE, Agent

TEMPLATE = '''#!/usr/bin/env python3
"""An agent exported by Jumar. It runs in no sandbox here, so read AGENT before you run it.

    python THIS_FILE "a question" --base-url http://localhost:8000/v1 --model NAME

From Python, import it and call solve(question, model, base_url).
"""

# {title}
AGENT = {code}

SETUP = {setup}

{runtime}
'''


def exported(agent: Agent, setup: Mapping[str, Any]) -> str:
    return TEMPLATE.format(
        title=f"{agent.name!r}, id {agent.id}",
        code=_literal(agent.code),
        setup=pprint.pformat(dict(setup), width=110, sort_dicts=False),
        runtime=bundle("standalone"),
    )


def _literal(code: str) -> str:
    """As it was written, wherever quotes can hold it so."""
    for quotes in ('"""', "'''"):
        with suppress(*UNREADABLE):
            if quotes not in code and ast.literal_eval(written := f"r{quotes}{code}{quotes}") == code:
                return written
    return "(\n" + "".join(f"    {line!r}\n" for line in code.splitlines(keepends=True)) + ")"
