"""An async LangGraph agent: answer, and if the answer rambles, ask again.

jumar reflect examples/reflect/tickets.csv --agent examples/reflect/langgraph_agent.py:run --model MODEL
"""

from collections.abc import Awaitable, Callable
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    question: str
    memory: str
    model: Callable[..., Awaitable[str]]
    drafts: list[str]


async def answer(state: State) -> dict[str, Any]:
    reminder = "Reply with the team alone.\n\n" if state["drafts"] else ""
    draft = await state["model"](reminder + state["question"], f"You route support tickets.\n\n{state['memory']}")
    return {"drafts": [*state["drafts"], draft]}


def next_step(state: State) -> str:
    return "answer" if len(state["drafts"]) == 1 and len(state["drafts"][0].split()) > 3 else END


graph = (
    StateGraph(State).add_node(answer).add_edge(START, "answer").add_conditional_edges("answer", next_step).compile()
)


async def run(example: Any, memory: str, model: Callable[..., Awaitable[str]]) -> dict[str, Any]:
    state = await graph.ainvoke({"question": example.question, "memory": memory, "model": model, "drafts": []})
    return {"answer": state["drafts"][-1], "trace": state["drafts"]}
