"""What the seasons would ask of a model, for `--dry-run`."""

from collections.abc import Sequence
from typing import get_args

from jumar.engine.overcooked.prompts import ASSIGN, CHOOSE, REFLECT, RULES, SEEN, SHOWN_DELAYS
from jumar.engine.overcooked.situations import situations
from jumar.engine.reflection import JUDGE
from jumar.experiments.estimate import Calls, Plan, tokens_in
from jumar.experiments.overcooked.seasons import NOISY_GATES, SLOW, Baseline, Terms

CHOICES = (15, 60)
"""The situations with a choice that an erring team's episode meets: with one pot, and with more."""
NOTES_TOKENS, EDIT_TOKENS, CHOICE_TOKENS = 150, 60, 5
ADAPTIVE_EPISODES = 8


def plan_calls(terms: Terms, arms: Sequence[str], seeds: int) -> Plan:
    open_situations = [str(each) for each in situations(terms.layout) if len(each.menu) > 1]
    most_choices = min(len(open_situations), 2 * terms.horizon)
    choices = min(CHOICES[len(terms.layout.pots) > 1], most_choices)
    rules, situation = tokens_in(RULES + "\n".join(terms.layout.rows)), tokens_in(open_situations)
    for arm in (arm for arm in arms if arm not in get_args(Baseline)):
        rounds = terms.rounds * (arm != "no-memory")
        system = rules + NOTES_TOKENS * bool(rounds)
        notes, plans = (seeds * turns * terms.proposals for turns in (2 * rounds, -(-rounds // SLOW)))
        audited = (notes + plans) // seeds * min(terms.audit, seeds) + min(terms.audit, seeds) * bool(rounds)
        ungated = seeds * rounds * terms.practice_episodes + (seeds + audited) * terms.test_episodes
        most = NOISY_GATES[arm].cap() if arm in NOISY_GATES else terms.gate_episodes * (arm == "grounded")
        usual = ADAPTIVE_EPISODES if arm == "adaptive" else most
        episodes, most_episodes = (ungated + 2 * (notes + plans) * each for each in (usual, most))
        choosing = system + tokens_in(CHOOSE) + situation
        reflecting = system + tokens_in(REFLECT + SEEN) + SHOWN_DELAYS * 1.5 * situation
        yield Calls("worker", episodes * choices, choosing, CHOICE_TOKENS, most_episodes * most_choices)
        yield Calls("worker", notes, reflecting, EDIT_TOKENS, notes)
        yield Calls("orchestrator", plans, reflecting, EDIT_TOKENS, plans)
        yield Calls("orchestrator", plans + 1, rules + tokens_in(ASSIGN), CHOICE_TOKENS, plans + 1)
        if arm == "self-gated":
            judging = tokens_in(JUDGE) + NOTES_TOKENS + EDIT_TOKENS
            yield Calls("judge", notes + plans, judging, CHOICE_TOKENS, notes + plans)
    yield f"An episode is taken to ask for {choices} choices, and the notes to be {NOTES_TOKENS} tokens long."
    yield "Arms that send the same request share its reply, so a run often makes fewer calls."
