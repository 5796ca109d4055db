"""A pool with its profile: it answers by a named method, and tells how."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from jumar.engine import baselines
from jumar.engine.errors import InputError, unknown_name
from jumar.engine.model import OnText, Reply
from jumar.engine.sdag import methods
from jumar.engine.sdag.cascade import Cascade
from jumar.engine.sdag.evidence import AnswerReader, Evidence
from jumar.engine.sdag.graph import Edge, Graph
from jumar.engine.sdag.profiles import Floats, Profile
from jumar.engine.sdag.team import Consultation, Step

CALL_BUDGET = 2.0
GRAPHS, MATCHINGS = ("network", "labels", "full"), ("profile", "paper", "random")
ONE_MODEL = {"cot": baselines.chain_of_thought, "self-refine": baselines.self_refine, "debate": baselines.debate}
KINDS = ("sdag", "cascade", "best-single", "vote", "moe", "symbolic-moe", *ONE_MODEL)
PASSING_TEXT = ("sdag", "symbolic-moe", "self-refine", "debate")


@dataclass(frozen=True)
class Method:
    """Written `KIND`, `sdag:GRAPH:MATCHING`, `moe:MATCHING` or, for one model, such as `cot:EXPERT`."""

    kind: str
    graph: str = GRAPHS[0]
    matching: Any = MATCHINGS[0]
    expert: str | None = None

    @classmethod
    def parse(cls, name: str) -> "Method":
        kind, _, rest = name.partition(":")
        if (kind := kind.lower()) not in KINDS:
            raise unknown_name("method", kind, KINDS)
        if kind in ONE_MODEL or not rest:
            return cls(kind, expert=rest or None)
        allowed = {"sdag": (*GRAPHS, *MATCHINGS), "moe": MATCHINGS}.get(kind, ())
        chosen: dict[str, str] = {}
        for word in rest.lower().split(":"):
            if word not in allowed:
                raise unknown_name(f"setting of {kind}", word, allowed)
            if chosen.setdefault("graph" if word in GRAPHS else "matching", word) != word:
                raise InputError(f"{name} names two settings of one kind.")
        return cls(kind, **chosen)

    @property
    def name(self) -> str:
        settings = [word for word in (self.graph, self.matching, self.expert) if word not in (GRAPHS[0], MATCHINGS[0])]
        return ":".join([self.kind, *filter(None, settings)])


@dataclass(frozen=True)
class Route:
    """What the network makes of one question."""

    chances: Floats
    """That each subject is the main one."""
    graph: Graph


class Node(BaseModel):
    subject: str
    weight: float
    part: str
    expert: str | None


class Plan(BaseModel):
    nodes: list[Node]
    """The first is the one that answers."""
    edges: list[Edge]

    @classmethod
    def of(cls, graph: Graph, profile: Profile | None, steps: Sequence[Step] = ()) -> "Plan":
        """With `steps`, the experts are those that did speak."""
        experts = {subject: profile.ranking(subject)[0] for subject in graph.weights} if profile else {}
        experts |= {step.subject: step.expert for step in steps}
        nodes = [
            Node(subject=subject, weight=weight, part=graph.part_of(subject), expert=experts.get(subject))
            for subject, weight in graph.weights.items()
        ]
        return cls(nodes=nodes, edges=list(graph.edges))


class Answer(BaseModel):
    text: str
    truncated: bool
    graph: Plan | None
    steps: list[Step]
    calls: int
    seconds: float
    """Along the longest chain of its calls."""
    fallbacks: list[str]
    """A sentence for each expert that failed and was replaced."""


@dataclass
class Panel:
    evidence: Evidence
    budget: float = CALL_BUDGET
    profile: Profile = field(init=False)

    def __post_init__(self) -> None:
        self.profile = self.evidence.profile()

    @cached_property
    def cascade(self) -> Cascade:
        return self.evidence.cascade(self.budget)

    async def answer(
        self, method: Method, consultation: Consultation, route: Route, on_text: OnText | None = None, **final: Any
    ) -> tuple[Reply, Answer]:
        """`final` holds request settings for the calls whose text may become the answer."""
        profile, question, graph = self.profile, consultation.question, route.graph
        read = AnswerReader(self.evidence.scorer, self.evidence.labels, question.options)
        best = profile.best_first(profile.overall)[0]
        match method.kind:
            case "sdag" | "moe":
                graph = graph.fully_connected() if method.graph == "full" else graph
                graph = Graph({graph.sink: 1.0}, ()) if method.kind == "moe" else graph
                reply = await methods.along_graph(
                    consultation, graph, profile, method.matching, on_text=on_text, **final
                )
            case "cascade":
                reply = await methods.by_cascade(consultation, route.chances, profile, self.cascade, read, **final)
            case "best-single":
                reply = await methods.alone(consultation, [best])
            case "vote":
                reply = await methods.by_vote(consultation, profile, read)
            case "symbolic-moe":
                reply = await methods.by_symbolic_moe(consultation, graph, profile)
            case kind:
                ask = methods.asker(consultation, method.expert or best, is_varied=kind == "debate")
                reply = await ONE_MODEL[kind](ask)
        steps = consultation.steps
        return reply, Answer(
            text=reply.text,
            truncated=reply.truncated,
            graph=Plan.of(graph, None, steps) if method.kind in ("sdag", "moe") else None,
            steps=steps,
            calls=len(steps),
            seconds=consultation.seconds,
            fallbacks=[
                f"{failed} failed, so {step.expert} answered{f' for {step.subject}' * bool(step.subject)}: {why}"
                for step in steps
                for failed, why in step.failed.items()
            ],
        )
