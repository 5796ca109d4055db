"""The agents that every search starts from, written in the interface that the meta-agent is asked to use."""

import textwrap

from jumar.engine.adas.agent import Agent
from jumar.engine.baselines import CRITIQUE, JUDGE, REASON, REBUT, REVISE

WRITE_CODE = "Work out the rule that the examples share, then write the code that applies it."
CHECK = f"{CRITIQUE} Set 'correct' to True or False."
MEND_CODE = "Correct the code, in the light of the feedback."
STEP_BACK = "Do not solve this yet. Name the principles that it turns on, and explain them."
SAMPLES = 5
NUMBER_ROLES = ["mathematician", "school teacher", "careful accountant"]
CHOICE_ROLES = ["scientist", "engineer", "scholar of the humanities", "well-read generalist"]
READING_ROLES = ["close reader", "logician", "well-read generalist"]
ROLES = {"number": NUMBER_ROLES, "choice": CHOICE_ROLES, "grid": ["puzzle solver", "programmer"]}


def seed_agents(scorer: str, *, grids: bool = False) -> list[Agent]:
    """Seven, or for `grids`, where answers come from code, five."""
    roles = ROLES.get(scorer, READING_ROLES)
    first = [chain_of_thought(grids=grids), self_consistency(SAMPLES, scorer, grids=grids)]
    if grids:
        return [*first, _refine_on_examples(), _debate(roles, grids), _diversity(grids)]
    return [*first, _self_refine(), _debate(roles, grids), _step_back(), _diversity(grids), _role_assignment(roles)]


def chain_of_thought(instruction: str = "", *, grids: bool = False, name: str = "Chain-of-Thought") -> Agent:
    field, usual, result = _wording(grids)
    body = f"""
        solver = LLMAgentBase(['thinking', '{field}'], 'Solver', temperature=0.8)
        thinking, {field} = solver([taskInfo], {instruction or usual!r})
        return {result}"""
    return _agent(name, instruction or usual, body)


def self_consistency(samples: int, scorer: str, *, grids: bool = False) -> Agent:
    """Its first sample is Chain-of-Thought's, and a larger vote extends a smaller one, so the cache pays for most."""
    field, instruction, result = _wording(grids)
    body = f"""
        solver = LLMAgentBase(['thinking', '{field}'], 'Solver', temperature=0.8)
        attempts = parallel([(solver, [taskInfo], {instruction!r})] * {samples})"""
    if scorer in ("f1", "grid"):  # free text seldom repeats itself exactly
        body += f"""
        judge = LLMAgentBase(['thinking', '{field}'], 'Judge', temperature=0.1)
        thinking, {field} = judge([taskInfo] + sum(attempts, []), {JUDGE!r})
        return {result}"""
    else:
        body += """
        answers = [answer.content.strip() for thinking, answer in attempts if answer.content.strip()]
        votes = [answer.lower().strip('$.()').replace(',', '') for answer in answers]
        return answers[votes.index(max(votes, key=votes.count))] if votes else ''"""
    name = "Self-Consistency" if samples == SAMPLES else f"Self-Consistency of {samples}"
    return _agent(name, "Independent samples err in different ways, and agree when they are right.", body)


def _self_refine() -> Agent:
    body = f"""
        solver = LLMAgentBase(['thinking', 'answer'], 'Solver', temperature=0.8)
        critic = LLMAgentBase(['feedback', 'correct'], 'Critic')
        thinking, answer = solver([taskInfo], {REASON!r}, 0)
        history = [taskInfo]
        for turn in range(5):
            feedback, correct = critic([taskInfo, thinking, answer], {CHECK!r}, turn)
            if correct.content.strip().lower() == 'true':
                break
            history += [thinking, answer, feedback]
            thinking, answer = solver(history, {REVISE!r}, turn + 1)
        return answer"""
    return _agent("Self-Refine", "A critic checks the answer, and the solver revises it until the critic agrees.", body)


def _refine_on_examples() -> Agent:
    body = f"""
        solver = LLMAgentBase(['thinking', 'code'], 'Solver', temperature=0.8)
        thinking, code = solver([taskInfo], {WRITE_CODE!r}, 0)
        for turn in range(3):
            feedback, solved, failed = self.run_examples_and_get_feedback(code)
            if len(solved) == len(self.examples):
                break
            thinking, code = solver([taskInfo, thinking, code, feedback], {MEND_CODE!r}, turn + 1)
        return self.get_test_output_from_code(code)"""
    return _agent("Self-Refine", "Run the code on the examples, and revise it from what went wrong.", body)


def _debate(roles: list[str], grids: bool) -> Agent:
    field, instruction, result = _wording(grids)
    body = f"""
        solvers = [LLMAgentBase(['thinking', '{field}'], 'Debater', role, temperature=0.8) for role in {roles!r}]
        stated = sum(parallel([(solver, [taskInfo], {instruction!r}, 0) for solver in solvers]), [])
        rebutted = sum(parallel([(solver, [taskInfo] + stated, {REBUT!r}, 1) for solver in solvers]), [])
        judge = LLMAgentBase(['thinking', '{field}'], 'Judge', temperature=0.1)
        thinking, {field} = judge([taskInfo] + rebutted, {JUDGE!r})
        return {result}"""
    return _agent("LLM Debate", "Solvers with different backgrounds argue for two rounds, and a judge decides.", body)


def _step_back() -> Agent:
    body = f"""
        theorist = LLMAgentBase(['thinking', 'principles'], 'Theorist')
        principles = theorist([taskInfo], {STEP_BACK!r})
        thinking, answer = LLMAgentBase(['thinking', 'answer'], 'Solver')([taskInfo] + principles, {REASON!r})
        return answer"""
    return _agent("Step-back", "State the principles first, then solve with them in view.", body)


def _diversity(grids: bool) -> Agent:
    field, instruction, result = _wording(grids)
    body = f"""
        solver = LLMAgentBase(['thinking', '{field}'], 'Solver', temperature=0.8)
        attempts = solver([taskInfo], {instruction!r}, 0)
        for turn in range({2 if grids else 3}):
            attempts += solver([taskInfo] + attempts, 'Solve it by a method that no attempt above has used.', turn + 1)
        judge = LLMAgentBase(['thinking', '{field}'], 'Judge', temperature=0.1)
        thinking, {field} = judge([taskInfo] + attempts, {JUDGE!r})
        return {result}"""
    return _agent("Quality-Diversity", "Collect deliberately different solutions, and judge between them.", body)


def _role_assignment(roles: list[str]) -> Agent:
    body = f"""
        roles = {[*roles, "helpful assistant"][:4]!r}
        router = LLMAgentBase(['choice'], 'Router')
        choice = router([taskInfo], 'Who should answer this? Choose from: ' + ', '.join(roles))[0]
        role = next((role for role in roles if role in choice.content.lower()), roles[-1])
        thinking, answer = LLMAgentBase(['thinking', 'answer'], 'Expert', role)([taskInfo], {REASON!r})
        return answer"""
    return _agent("Role Assignment", "A router picks the kind of expert that suits the question.", body)


def _wording(grids: bool) -> tuple[str, str, str]:
    """The field that holds a solution, the instruction that asks for one, and the expression of its answer."""
    return ("code", WRITE_CODE, "self.get_test_output_from_code(code)") if grids else ("answer", REASON, "answer")


def _agent(name: str, thought: str, body: str) -> Agent:
    return Agent.of(name, f"def forward(self, taskInfo):{textwrap.indent(textwrap.dedent(body), '    ')}\n", thought)
