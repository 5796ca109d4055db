"""What a run of `jumar reflect` will ask of its models."""

from statistics import fmean

from jumar.engine import reflection
from jumar.experiments.estimate import BYTES_A_TOKEN, Calls, Plan, tokens_in
from jumar.experiments.reflecting.attempts import OWN_CALLS
from jumar.experiments.reflecting.inputs import read_inputs
from jumar.experiments.reflecting.settings import ReflectSettings
from jumar.experiments.reflecting.study import PILOT

LABEL_TOKENS, SHORT_TOKENS, WORKED_TOKENS, RULES_TOKENS = 3, 20, 250, 100
USUAL_PROBES = 40
"""What the climb's screen spends on a proposal, with the incumbent's scores that are new."""
KEPT = 0.5


def plan_calls(settings: ReflectSettings) -> Plan:
    inputs = read_inputs(settings)
    task, (train, gate, test) = inputs.task, map(len, inputs.splits)
    test, batch = min(test, settings.test_items), min(settings.batch, train)
    arms = set(settings.arms) - {"no-memory"}
    turns = settings.rounds * settings.workers
    reflections = turns + (-(-settings.rounds // settings.slow) if inputs.team else 0)
    has_examples = settings.examples and not inputs.team
    proposals = reflections + turns * has_examples

    question, answer = (tokens_in(getattr(each, part) for each in task.examples) for part in ("prompt", "answer"))
    reply = LABEL_TOKENS if task.labels else SHORT_TOKENS if task.scorer == "exact" else WORKED_TOKENS
    cap = settings.memory_size / BYTES_A_TOKEN
    examples = min((batch if task.labels else 3) * (question + answer + 8), cap / 3) * has_examples
    learned = fmean(min(KEPT * turn * (examples + RULES_TOKENS), cap) for turn in range(min(turns, 1000) + 1))
    given = tokens_in(inputs.solo.instruction) + tokens_in(inputs.start.render())

    probes = settings.gate.cap(gate) if "grounded" in arms else 0
    usual_probes = min(USUAL_PROBES, probes) if settings.gate.rule == "climb" else probes
    others = len(arms) * (turns * batch + test * bool(turns) + proposals * min(settings.audit, test))
    usual = others + proposals * usual_probes * (1 if settings.gate.stationary else 2)
    # A rule that proves its steps takes whole groups, so only the split bounds it.
    most = others + 2 * proposals * (probes if settings.gate.rule == "climb" else gate * bool(probes))
    first = test * (1 + bool("no-memory" in settings.arms and inputs.start.notes))

    role = next(iter(inputs.acting_roles), OWN_CALLS)
    is_counted, is_read = settings.agent is None or role == OWN_CALLS, role != OWN_CALLS
    for count, bound, memory in ((first + PILOT, 2 * test + 3 * PILOT, 0), (usual, most, learned)):
        yield Calls(role, count, is_read * (given + memory + question), is_read * reply, bound if is_counted else None)
    cases = min(batch * (question + answer + reply + 12), reflection.SHOWN_CHARACTERS / BYTES_A_TOKEN)
    prompt = tokens_in(reflection.REFLECT) + given + min(learned, KEPT * turns * RULES_TOKENS / 2) + cases
    yield Calls("reflector", len(arms) * reflections, prompt, RULES_TOKENS, len(arms) * reflections)
    if "self-gated" in arms:
        yield Calls("judge", proposals, tokens_in(reflection.JUDGE) + learned + examples, LABEL_TOKENS, proposals)
    yield f"{train:,} train, {gate:,} gate and {test:,} test examples; all rounds are run, and half the proposals kept."
    if settings.agent:
        yield "Each attempt of your agent is taken to be one call, with the memory and the question for a prompt."
