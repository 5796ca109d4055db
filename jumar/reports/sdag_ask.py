"""The report of `jumar sdag ask`."""

from typing import Any

from jumar.reports.blocks import Block, Code, Folded, Heading, Table, Text
from jumar.reports.routing import (
    MOST_GRAPHS,
    graph_picture,
    more_than_shown,
    profile_blocks,
    stored_profile,
    usage_blocks,
)
from jumar.store.runs import StoredRun


def overview(summary: dict[str, Any]) -> list[Block]:
    answers, shown = summary["answers"], summary["answers"][:MOST_GRAPHS]
    rows = [
        [each["id"], (each["answer"] or "")[:80], [step["expert"] for step in each["steps"]], each["seconds"]]
        for each in shown
    ]
    notes = [f"{each['id']}: {fallback}" for each in shown for fallback in each["fallbacks"]]
    notes += [f"{each['id']}: the reply was cut off. Raise --reply-tokens." for each in shown if each["truncated"]]
    notes += [f"{each['id']} has no answer: {each['reason']}" for each in summary["refused"]]
    return [
        *([Code(answers[0]["text"])] if len(answers) == 1 else []),
        Table(["Question", "Answer", "Experts", "Seconds"], rows),
        *more_than_shown(len(answers), "answers.parquet"),
        *map(Text, notes),
    ]


def details(run: StoredRun) -> list[Block]:
    summary, blocks = run.summary(), list[Block]([Heading("Answers")])
    for answer in summary["answers"][:MOST_GRAPHS]:
        caption = f"{answer['id']}: {answer['question'][:300]}"
        blocks.append(graph_picture(answer["graph"], caption) if answer["graph"] else Text(caption))
        blocks += [Folded(_title(step), [Code(step["text"])]) for step in answer["steps"]]
    return [*blocks, *profile_blocks(stored_profile(run)), *usage_blocks(summary)]


def _title(step: dict[str, Any]) -> str:
    subject = f" on {step['subject']} ({step['part']})" * bool(step["subject"])
    return f"{step['expert']}{subject}{', from shortened analyses' * step['was_cut']}"
