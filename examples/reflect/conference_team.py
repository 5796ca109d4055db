"""A team with real coupling: workers schedule talks, and a speaker's two talks may clash.

python examples/reflect/conference_team.py > conferences.jsonl
jumar reflect conferences.jsonl --agent examples/reflect/conference_team.py:Conference --model MODEL

Each topic draws its audience at one time of day, which the workers must learn from feedback. Dividing the work by talk
or by topic couples the workers who share a speaker; dividing it by speaker couples no one.
"""

import json
import random
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from itertools import product
from typing import Any

SLOTS = ("morning", "noon", "evening")
BEST_SLOT = {"compilers": "evening", "databases": "morning", "graphics": "noon", "security": "evening"}
SPEAKERS = ("A", "B", "C", "D", "E", "F")
OFF_PEAK, CLASH = 0.3, 0.5

Talks = list[dict[str, str]]


class Conference:
    def decompose(self, example: Any, strategy: str) -> list[list[Talks]]:
        """Candidates, which Jumar ranks. To have a model write them, with `strategy` in its prompt, take `model`."""

        def by(field: str) -> list[Talks]:
            values = dict.fromkeys(talk[field] for talk in example.talks)
            return [[talk for talk in example.talks if talk[field] == value] for value in values]

        return [[[talk] for talk in example.talks], by("topic"), by("speaker")]

    async def respond(
        self, subtask: Talks, workboard: list[Any], memory: str, model: Callable[..., Awaitable[str]]
    ) -> list[str]:
        placed = [f"speaker {talk['speaker']}, {talk['topic']}: {slot}" for talk, slot in _placed(workboard)]
        prompt = (
            (f"The schedule so far: {'; '.join(placed)}.\n" if placed else "")
            + f"Choose {', '.join(SLOTS)} for each of these, in order: "
            + "; ".join(f"speaker {talk['speaker']} on {talk['topic']}" for talk in subtask)
        )
        chosen = re.findall("|".join(SLOTS), (await model(prompt, f"You schedule talks.\n\n{memory}")).lower())
        return [*chosen, *["noon"] * len(subtask)][: len(subtask)]

    def outputs(self, subtask: Talks) -> list[list[str]]:
        """Optional. With every output listed, the coupling is exact."""
        return [list(slots) for slots in product(SLOTS, repeat=len(subtask))]

    def value(self, example: Any, work: list[tuple[Talks, list[str]]]) -> tuple[float, str]:
        """The worth of some or all of the work: from 0 to 1 for the whole."""
        placed = _placed(work)
        audience = sum(1 if slot == BEST_SLOT[talk["topic"]] else OFF_PEAK for talk, slot in placed)
        clashes = sum(count - 1 for count in Counter((talk["speaker"], slot) for talk, slot in placed).values())
        missed = sorted({talk["topic"] for talk, slot in placed if slot != BEST_SLOT[talk["topic"]]})
        feedback = [f"The audience for {topic} came in the {BEST_SLOT[topic]} slot." for topic in missed]
        feedback += ["A speaker had two talks at once."] * bool(clashes)
        return (audience - CLASH * clashes) / len(example.talks), " ".join(feedback)


def _placed(work: list[tuple[Talks, list[str]]]) -> list[tuple[dict[str, str], str]]:
    return [pair for talks, slots in work for pair in zip(talks, slots, strict=True)]


def conferences(count: int = 60) -> list[dict[str, Any]]:
    chance, rows = random.Random(0), []
    for _ in range(count):
        talks = [
            {"speaker": speaker, "topic": topic}
            for speaker in chance.sample(SPEAKERS, 2)
            for topic in chance.sample(sorted(BEST_SLOT), 2)
        ]
        rows.append({"question": "; ".join(f"{talk['speaker']} on {talk['topic']}" for talk in talks), "talks": talks})
    return rows


if __name__ == "__main__":
    print(*map(json.dumps, conferences()), sep="\n")
