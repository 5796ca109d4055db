"""Jumar against the `gepa` package: the same model, data and budget of calls, scored on fresh examples.

python benchmarks/reflect_gepa.py            on the simulated model below
python benchmarks/reflect_gepa.py --real     on SmolLM2-1.7B and the built-in task

Every call counts on both sides: attempts, reflections, and Jumar's certificate. A memory that Jumar does not certify
scores as no memory. gepa trains on half the examples and validates on the rest, with its evaluation cache on.

The simulated task routes tickets on 40 topics, of Zipf frequency, to 6 teams; 5% of the labels are wrong. The simulated
worker follows a rule on the ticket's topic 90% of the time and a worked example 70%, and otherwise guesses, rightly on
a third of the topics. The simulated reflector writes a rule for each mistake that it is shown, up to 6, and 30% of its
rules are wrong. It answers each optimiser in that optimiser's format, and never loses an earlier rule.
"""

import argparse
import asyncio
import random
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import gepa
from gepa.adapters.default_adapter.default_adapter import DefaultAdapter

import jumar
from jumar.adapters.scripted import ScriptedModel
from jumar.engine.concurrent import gather
from jumar.engine.model import Message, Model, Request
from jumar.engine.scores import gain_interval, mean_interval
from jumar.engine.task import Example, Task, position, split
from jumar.engine.warehouse import warehouse_task

TOPICS, TEAMS = range(40), ("alder", "birch", "cedar", "hazel", "larch", "maple")
RULE = re.compile(r"(?:(\d+)\. )?Send topic(\d+) to (\w+)\.")
OUR_CASE = re.compile(r"Input: [^\n]*topic(\d+)\nIts answer: \w+\nCorrect answer: (\w+)")
THEIR_CASE = re.compile(
    r"topic(\d+)\s+## Generated Outputs\s+\w+\s+## Feedback\s+[^\n]*incorrect[^\n]*?answer is '(\w+)'"
)


def team_of(topic: int, seed: int, kind: str = "true") -> str:
    return TEAMS[int(len(TEAMS) * position(seed, f"{kind} {topic}"))]


def tickets(count: int, seed: int, purpose: str) -> Task:
    chance, examples = random.Random(f"{seed} {purpose}"), []
    for number, topic in enumerate(chance.choices(TOPICS, [1 / (topic + 2) for topic in TOPICS], k=count)):
        answer = chance.choice(TEAMS) if chance.random() < 0.05 else team_of(topic, seed)
        examples.append(Example(f"{purpose}{number}", f"Ticket {purpose}{number} is on topic{topic}", answer))
    return Task("tickets", examples, "exact", "Send each ticket to a team.", TEAMS)


def simulated(seed: int) -> ScriptedModel:
    def work(messages: Sequence[Message]) -> str:
        *before, question = (message["content"] for message in messages)
        topic = int(question.rpartition("topic")[2])
        rules = re.findall(rf"Send topic{topic} to (\w+)\.", before[0])
        shown = [before[n + 1] for n in range(1, len(before), 2) if before[n].endswith(f"topic{topic}")]
        if (rules or shown) and position(seed, f"{question} {rules} {shown}") < (0.9 if rules else 0.7):
            return random.Random(f"{seed} {question}").choice(rules or shown)
        return team_of(topic, seed, "true" if position(seed, f"known {topic}") < 0.2 else "guess")

    def reflect(prompt: str, sample: int) -> str:
        chance, is_ours = random.Random(f"{seed} {sample} {prompt}"), "REWRITE" in prompt
        present = {topic: (number, team) for number, topic, team in RULE.findall(prompt.split("Its latest")[0])}
        mistakes = list(dict((OUR_CASE if is_ours else THEIR_CASE).findall(prompt)).items())[:6]
        new = {
            topic: chance.choice([t for t in TEAMS if t != team]) if chance.random() < 0.3 else team
            for topic, team in mistakes
        }
        if is_ours:
            verbs = {topic: f"REWRITE {present[topic][0]}" if topic in present else "ADD" for topic in new}
            return "\n".join(f"{verbs[topic]}: Send topic{topic} to {team}." for topic, team in new.items())
        rules = {topic: team for topic, (_, team) in present.items()} | new
        return "```\n" + "\n".join(f"Send topic{topic} to {team}." for topic, team in rules.items()) + "\n```"

    def script(request: Request) -> str:
        return work(request.messages) if request.choices else reflect(request.messages[0]["content"], request.sample)

    return ScriptedModel(script)


def scores(model: Model, fresh: Task, prompt: Callable[[str], Sequence[Message]]) -> list[float]:
    requests = [Request(prompt(example.prompt), choices=fresh.labels) for example in fresh.examples]
    replies = asyncio.run(gather(map(model.complete, requests)))
    return [float(reply.text == example.answer) for reply, example in zip(replies, fresh.examples, strict=True)]


def with_jumar(model: Model, task: Task, fresh: Task, calls: int, seed: int, **settings: Any) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        fixed = {"rounds": 1000, "audit": 0, "actors": False, "cache": False, "out": Path(folder)}
        result = jumar.reflect(task, model=model, max_calls=calls, seed=seed, **fixed | settings)
    return scores(model, fresh, result.memory.messages)


def with_gepa(
    model: Model, task: Task, fresh: Task, calls: int, seed: int, batch: int, tokens: int | None = None
) -> list[float]:
    made = 0

    def ask(messages: Any, **settings: Any) -> str:
        nonlocal made
        made += 1
        return asyncio.run(model.complete(Request(messages, **settings))).text

    def prompt(system: str) -> Callable[[str], Sequence[Message]]:
        return lambda question: [{"role": "system", "content": system}, {"role": "user", "content": question}]

    rows = [{"input": example.prompt, "answer": example.answer, "additional_context": {}} for example in task.examples]
    random.Random(seed).shuffle(rows)
    result = gepa.optimize(
        {"system": f"{task.instruction} Reply with one of: {', '.join(task.labels)}."},
        rows[: len(rows) // 2],
        rows[len(rows) // 2 :],
        adapter=DefaultAdapter(lambda messages: ask(messages, choices=task.labels)),
        reflection_lm=lambda text: ask(
            [{"role": "user", "content": text}], temperature=0.7, sample=made, max_tokens=tokens
        ),
        reflection_minibatch_size=batch,
        stop_callbacks=lambda _: made >= calls,  # it finishes the step in hand, and so may spend a little more
        cache_evaluation=True,
        logger=SimpleNamespace(log=lambda _: None),
        seed=seed,
    )
    return scores(model, fresh, prompt(result.best_candidate["system"]))


def on_simulation(every_seed: range) -> None:
    for size, calls, seeds in ((150, 1000, every_seed), (1000, 4000, every_seed[: len(every_seed) // 4])):
        arms: dict[str, Callable[..., list[float]]] = {
            "no memory": lambda *given: with_jumar(*given, rounds=0),
            "gepa, batch 3 (its default)": lambda *given: with_gepa(*given, batch=3),
            "gepa, batch 16": lambda *given: with_gepa(*given, batch=16),
            "jumar": with_jumar,
            "jumar, half the calls": lambda model, task, fresh, calls, seed: with_jumar(
                model, task, fresh, calls // 2, seed
            ),
            "jumar, rules only": lambda *given: with_jumar(*given, examples=False),
        }
        print(f"{size} examples, {calls} calls, {len(seeds)} seeds")
        results: dict[str, list[float]] = {}
        for name, arm in arms.items():
            results[name] = [
                fmean(arm(simulated(seed), tickets(size, seed, "d"), tickets(1000, seed, "f"), calls, seed))
                for seed in seeds
            ]
            others = [other for other in results if other.startswith("gepa") and name.startswith("jumar")]
            leads = [
                mean_interval([a - b for a, b in zip(results[name], results[other], strict=True)]) for other in others
            ]
            print(f"  {name:28} {mean_interval(results[name])}", *(f"| lead {lead}" for lead in leads), flush=True)


def on_real_model(name: str, calls: int = 600) -> None:
    from jumar.adapters.embedded.model import EmbeddedModel

    model, whole = EmbeddedModel(name, capacity=8192), warehouse_task(0)
    examples = [example for part in split(whole.examples, seed=99) for example in part]
    task, fresh = replace(whole, examples=examples[:150]), replace(whole, examples=examples[150:])
    ours = with_jumar(model, task, fresh, calls, 0, reflector={"reply_tokens": 256})
    print(f"jumar {fmean(ours):.3f} on {len(ours)} fresh examples, {calls} calls", flush=True)
    theirs = with_gepa(model, task, fresh, calls, 0, batch=16, tokens=256)
    print(f"gepa {fmean(theirs):.3f}; lead {gain_interval(theirs, ours)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--real", nargs="?", const="HuggingFaceTB/SmolLM2-1.7B-Instruct", metavar="MODEL")
    parser.add_argument("--seeds", type=int, default=16, help="the larger size takes a quarter of them")
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    on_real_model(given.real) if given.real else on_simulation(range(given.first_seed, given.first_seed + given.seeds))
