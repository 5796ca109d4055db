"""Labelling a question with weighted subjects."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from jumar.engine.concurrent import gather
from jumar.engine.model import Model, RequestRefused, chat
from jumar.engine.task import Example

SUBJECTS = (
    *("Math", "Physics", "Chemistry", "Law", "Engineering", "Economics", "Health", "Psychology"),
    *("Business", "Biology", "Philosophy", "Computer Science", "History", "Medicine", "Other"),
)
MOST_SUBJECTS = 64
MOST_NODES = 5
LEAST_WEIGHT = 0.1
TOLERANCE = 1e-9
ROUNDS, TEMPERATURE, REPLY_TOKENS = 3, 0.7, 200

Weights = dict[str, float]
"""A question's subjects, with weights that sum to 1."""


def subject_key(name: str) -> str:
    """Letter case, spaces, hyphens and underscores do not tell subjects apart."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def normalised(weights: Mapping[str, float]) -> Weights:
    """Heaviest first."""
    total = math.fsum(weights.values())
    return {name: weights[name] / total for name in sorted(weights, key=lambda name: -weights[name]) if weights[name]}


def heavy_enough(weights: Mapping[str, float], least: float = LEAST_WEIGHT) -> Weights:
    """The few subjects that reach the threshold. The heaviest stays whatever it weighs."""
    ranked = list(normalised(weights).items())[:MOST_NODES]
    return normalised({name: weight for n, (name, weight) in enumerate(ranked) if not n or weight >= least - TOLERANCE})


def merge_rounds(rounds: Iterable[Weights], least: float = LEAST_WEIGHT) -> Weights:
    """The subjects that every round names, at their mean weight. If there is none, the one heaviest over all rounds."""
    read = [each for each in rounds if each]
    totals = {name: math.fsum(each.get(name, 0) for each in read) for each in read for name in each}
    common = {name: total for name, total in totals.items() if all(name in each for each in read)}
    return heavy_enough(common, least) if common else dict.fromkeys(list(normalised(totals))[:1], 1.0)


def read_weights(text: str, subjects: Sequence[str]) -> Weights:
    """Each known subject that the text follows with a number, as in JSON or `Math: 60%`."""
    known = {subject_key(subject): subject for subject in subjects}
    names = "|".join(re.escape(key).replace(r"\ ", "[ _-]") for key in sorted(known, key=len, reverse=True))
    found = re.findall(rf"(?<!\w)({names})[\"'*\s]{{0,4}}[:=(][\"'*\s]{{0,4}}(\d{{0,6}}\.?\d{{1,20}})", text.casefold())
    return normalised({known[subject_key(name)]: float(number) for name, number in found})


async def label_question(
    model: Model, example: Example, subjects: Sequence[str], rounds: int = ROUNDS, least: float = LEAST_WEIGHT
) -> Weights:
    """Empty if no round could be read."""
    prompt = (
        f"Subjects: {', '.join(subjects)}.\n\n"
        "Which of these subjects must one know to answer the question below? Do not answer it. Name up to "
        f"{MOST_NODES}, each with a weight for how much it matters. The weights sum to 1. Reply with one JSON object "
        f"that maps each subject to its weight.\n\nQuestion:\n{example.prompt}"
    )
    schema = {
        "type": "object",
        "properties": {subject: {"enum": [tenth / 10 for tenth in range(1, 11)]} for subject in subjects},
        "additionalProperties": False,
    }

    async def one_round(sample: int) -> Weights:
        request = chat(prompt, temperature=TEMPERATURE, max_tokens=REPLY_TOKENS, schema=schema, sample=sample)
        reply = await model.complete(request)
        return {} if reply.truncated else read_weights(reply.text, subjects)

    try:
        return merge_rounds(await gather(map(one_round, range(rounds))), least)
    except RequestRefused:
        return {}
