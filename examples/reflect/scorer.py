"""A scorer with partial credit and a diagnostic, as a function or as a command.

jumar reflect examples/reflect/tickets.csv --model MODEL --scorer examples/reflect/scorer.py:score
jumar reflect examples/reflect/tickets.csv --model MODEL --scorer-command "python examples/reflect/scorer.py"
"""

import json
import sys
from typing import Any


def score(example: Any, output: str) -> tuple[float, str]:
    if output.strip() == example["answer"]:
        return 1.0, ""
    if example["answer"].lower() in output.lower():
        return 0.5, "The team is right, but the reply must be its name alone."
    return 0.0, f"This ticket belongs to {example['answer']}."


if __name__ == "__main__":
    given = json.load(sys.stdin)
    print(*score(given, given["output"]), sep="\n")
