"""The ways of answering a question with a pool. Each gives the reply that stands as the answer."""

import asyncio
from collections.abc import Sequence
from typing import Any

import numpy as np

from jumar.engine import baselines
from jumar.engine.concurrent import gather
from jumar.engine.model import ModelOutage, Reply, RequestRefused
from jumar.engine.sdag.cascade import NO_ANSWER, Cascade, Queue
from jumar.engine.sdag.graph import Graph
from jumar.engine.sdag.profiles import Floats, Matching, Profile
from jumar.engine.sdag.team import Consultation

INSTRUCTIONS = {
    "expert": "You are an expert in {0}. Set out briefly what {0} says about this question. Leave the rest to others.",
    "supporting": "You are an expert in {0}. Building on the analyses above, set out briefly what {0} adds to them.",
    "dominant": "You are an expert in {0}, and you decide. Use what is sound in the analyses above. "
    + baselines.REASON,
}
VOTERS = 3
DEBATE_TEMPERATURE = 0.7
DRAWS_APART = 2**20
"""So that no debater shares a sample with another repeat."""


async def alone(consultation: Consultation, experts: Sequence[str], **settings: Any) -> Reply:
    """One expert's own answer. Profiles, votes and the cascade all ask in these words, and so share replies."""
    return await consultation.ask(experts, consultation.question.closing(baselines.REASON), **settings)


async def along_graph(
    consultation: Consultation, graph: Graph, profile: Profile, matching: Matching = "profile", **final: Any
) -> Reply:
    """S-DAG. Each subject's expert starts as soon as those that feed it are done. `final` is for the last call."""
    question = consultation.question

    async def speak(subject: str) -> Reply:
        sources, part = graph.sources_of(subject), graph.part_of(subject)
        notes = {f"Analysis from {source}": (await spoken[source]).text for source in sources}
        experts = profile.ranking(subject, matching, f"{question.seed} {question.sample} {question.text}")
        instruction = INSTRUCTIONS[part].format(subject)
        if part == "dominant":
            instruction = question.closing(instruction if notes else baselines.REASON)
        settings = final if part == "dominant" else {}
        return await consultation.ask(
            experts, instruction, notes, subject=subject, part=part, after=sources, **settings
        )

    spoken = {subject: asyncio.ensure_future(speak(subject)) for subject in graph.weights}
    return (await gather(spoken.values()))[0]


async def by_cascade(
    consultation: Consultation, weights: Floats, profile: Profile, cascade: Cascade, **settings: Any
) -> Reply:
    queue = Queue.of(profile, weights[None], np.array([len(consultation.question.options)]))
    order = [profile.experts[expert] for expert in queue.experts[0]]
    replies: dict[int, Reply] = {}
    codes: dict[str | None, int] = {None: NO_ANSWER}
    votes: list[int] = []
    leader = NO_ANSWER
    while True:
        try:
            reply = await alone(consultation, order[len(votes) :], **settings)
        except (ModelOutage, RequestRefused) as error:
            if leader == NO_ANSWER:
                raise
            consultation.steps[-1].failed[order[len(votes)]] = str(error)
            return replies[leader]
        place = order.index(consultation.steps[-1].expert)  # an expert that failed gave no answer
        replies[place] = reply
        votes += [*[NO_ANSWER] * (place - len(votes)), codes.setdefault(consultation.question.read(reply), len(codes))]
        tally = cascade.tally(queue, np.array([votes[: cascade.depth]]))
        leader = int(tally.leader[0])
        if cascade.is_clear(queue, tally)[0]:
            return replies.get(leader, replies[min(replies)])


async def by_vote(consultation: Consultation, profile: Profile) -> Reply:
    """The plain majority of the three best experts. A tie goes to the best."""
    replies = await _ask_the_best(consultation, profile.strongest)
    answers = list(map(consultation.question.read, replies))
    return replies[answers.index(baselines.majority(answers))]


async def by_symbolic_moe(consultation: Consultation, graph: Graph, profile: Profile) -> Reply:
    """Three experts, chosen by skill in the question's subjects times overall strength; the strongest merges them."""
    needed = np.array([graph.weights.get(subject, 0.0) for subject in profile.subjects])
    replies = await _ask_the_best(consultation, profile.best_first(profile.accuracy @ needed * profile.overall))
    notes = baselines.by_solver(replies)
    return await consultation.ask(profile.strongest, consultation.question.closing(baselines.JUDGE), notes)


def asker(consultation: Consultation, expert: str, is_varied: bool = False) -> baselines.Ask:
    """One model, for the baselines. Debaters at temperature 0 would all say the same."""
    question = consultation.question

    async def ask(instruction: str, notes: baselines.Notes, draw: int) -> Reply:
        settings: dict[str, Any] = {"sample": question.sample + draw * DRAWS_APART}
        if is_varied:
            settings["temperature"] = question.temperature or DEBATE_TEMPERATURE
        closing = instruction if instruction == baselines.CRITIQUE else question.closing(instruction)
        return await consultation.ask([expert], closing, notes, **settings)

    return ask


async def _ask_the_best(consultation: Consultation, ranked: Sequence[str]) -> list[Reply]:
    """Each has reserves of its own, so that no expert votes twice."""
    return await gather(alone(consultation, ranked[seat::VOTERS]) for seat in range(min(VOTERS, len(ranked))))
