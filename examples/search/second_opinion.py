"""An agent of your own, for `--seed-agent` or `jumar agents eval`. Jumar supplies LLMAgentBase and parallel."""
# ruff: noqa: ANN001, ANN201, F821


def forward(self, taskInfo):
    solver = LLMAgentBase(["thinking", "answer"], "Solver", temperature=0.8)
    first, second = parallel([(solver, [taskInfo], "Solve this step by step.")] * 2)
    if first[1].content == second[1].content:
        return first[1]
    referee = LLMAgentBase(["thinking", "answer"], "Referee", temperature=0.1)
    return referee([taskInfo, *first, *second], "These two disagree. Find the mistake, then answer.")[1]
