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
from jumar.engine.sdag.evidence import Evidence
from jumar.engine.sdag.graph import Edge, Graph
from jumar.engine.sdag.profiles import Floats, Profile
from jumar.engine.sdag.team import Consultation, Step

CALL_BUDGET = 2.0
GRAPHS, MATCHINGS = ("network", "labels", "full"), ("profile", "paper", "random")
ONE_MODEL = {"cot": baselines.chain_of_thought, "self-refine": baselines.self_refine, "debate": baselines.debate}
KINDS = ("sdag", "cascade", "best-single", "vote", "moe", "symbolic-moe", *ONE_MODEL)
PASSING_TEXT = ("sdag", "symbolic-moe", "self-refine", "debate")
ABLATIONS = tuple(f"sdag:{graph}:{matching}" for graph in GRAPHS for matching in MATCHINGS)


@dataclass(frozen=True)
class Route:
    """What the network makes of one question."""

    chances: Floats
    """That each subject is the main one."""
    graph: Graph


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

    @cached_property
    def name(self) -> str:
        settings = [word for word in (self.graph, self.matching) if word not in (GRAPHS[0], MATCHINGS[0])]
        return ":".join(filter(None, [self.kind, *settings, self.expert]))

    def graph_for(self, route: Route) -> Graph | None:
        """The graph that it answers along, if any."""
        if self.kind == "sdag":
            return route.graph.fully_connected() if self.graph == "full" else route.graph
        return Graph({route.graph.sink: 1.0}, ()) if self.kind == "moe" else None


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

    @classmethod
    def of(cls, reply: Reply, consultation: Consultation, method: Method, route: Route) -> "Answer":
        graph, steps = method.graph_for(route), consultation.steps
        return cls(
            text=reply.text,
            truncated=reply.truncated,
            graph=Plan.of(graph, None, steps) if graph else None,
            steps=steps,
            calls=len(steps),
            seconds=consultation.seconds,
            fallbacks=consultation.fallbacks,
        )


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

    async def reply(
        self, method: Method, consultation: Consultation, route: Route, on_text: OnText | None = None, **final: Any
    ) -> Reply:
        """`final` holds request settings for the calls whose text may become the answer. Only graphs stream."""
        profile, best = self.profile, self.profile.strongest[0]
        if graph := method.graph_for(route):
            return await methods.along_graph(consultation, graph, profile, method.matching, on_text=on_text, **final)
        match method.kind:
            case "cascade":
                return await methods.by_cascade(consultation, route.chances, profile, self.cascade, **final)
            case "best-single":
                return await methods.alone(consultation, [best])
            case "vote":
                return await methods.by_vote(consultation, profile)
            case "symbolic-moe":
                return await methods.by_symbolic_moe(consultation, route.graph, profile)
            case kind:
                return await ONE_MODEL[kind](methods.asker(consultation, method.expert or best, kind == "debate"))
