"""From experience to an edit: what the reflector and the judge are asked, and how their replies are read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from jumar.engine.answers import read_label
from jumar.engine.attempts import Attempt, clipped
from jumar.engine.model import Models, Reply, RequestRefused, chat
from jumar.engine.notes import Edit, Level, Note, Notes, diff
from jumar.engine.task import Example

LONGEST_RULE, MOST_RULES, SHOWN_CHARACTERS, SHOWN_RIGHT = 600, 12, 12_000, 4
BULLET = r"[\s>*\u2022-]*(?:\d{1,3}[.)]\s)?[\s*]*"
COMMAND = re.compile(BULLET + r"(ADD|REWRITE|REMOVE)\b[ *#\[]*(\d{1,6})?[ *\]]*(?::[\s*]*(.*))?", re.IGNORECASE)
VERDICTS = ("keep", "refuse")

READERS = {
    "execution": "an assistant reads before it answers",
    "strategy": "a planner reads before it divides the work",
}
REFLECT = """\
You maintain the notes that {reader}.{task}

The notes now:
{notes}

Its latest attempts:

{cases}
{refused}
Work out what it did not know, and change the notes so that it gets new inputs of these kinds right. Write rules that \
are short and general, and cover every mistake that you can explain. Reply with one change on each line:
ADD: a new note
REWRITE number: a better text for that note
REMOVE number"""
JUDGE = """\
You maintain the notes that {reader}.

The notes now:
{notes}

A proposed change:
{change}

Would the change make the notes better? Reply with one word: keep or refuse."""


@dataclass(frozen=True)
class Experience:
    """What one reflection reads."""

    level: Level
    notes: Notes
    cases: Sequence[tuple[Example, Attempt]]
    instruction: str = ""
    refused: Sequence[str] = ()
    """Rules that the gate has turned down."""


async def propose_rules(models: Models, experience: Experience, sample: int) -> Edit:
    rules = tuple(note for note in experience.notes if note.answer is None)
    wrong = [case for case in experience.cases if case[1].grade.score < 1]
    cases = wrong + [case for case in experience.cases if case[1].grade.score == 1][:SHOWN_RIGHT]
    refused = "".join(f"- {rule}\n" for rule in experience.refused)
    for room in (SHOWN_CHARACTERS, SHOWN_CHARACTERS // 4):
        prompt = REFLECT.format(
            reader=READERS[experience.level],
            task=f" Its task: {experience.instruction}" if experience.instruction else "",
            notes=_numbered(rules),
            cases="\n\n".join(_case(example, attempt, max(room // len(cases), 200)) for example, attempt in cases),
            refused=f"\nThese notes were tried, and did not help:\n{refused}" if refused else "",
        )
        try:
            reply = await models["reflector"].complete(chat(prompt, temperature=0.7, sample=sample))
        except RequestRefused as error:  # most likely too long, so it is tried once more with less
            refusal = error
        else:
            return read_edit(reply, rules, experience.level)
    raise refusal


def read_edit(reply: Reply, rules: Notes, level: Level = "execution") -> Edit:
    """A reply with no command in it is taken as new notes, a line each. A line that was cut off is dropped."""
    lines = reply.text.split("\n")[: -1 if reply.truncated else None]
    commands = [match.groups() for line in lines if (match := COMMAND.fullmatch(line.strip()[:5000]))]
    if not commands:
        texts = [re.sub(f"^{BULLET}", "", line.strip()[:5000]) for line in lines]
        commands = [("ADD", None, text) for text in texts if not text.endswith(":") and not text.startswith("```")]
    added, rewritten, removed = [], [], []
    for verb, number, text in commands[:MOST_RULES]:
        old = rules[int(number) - 1] if number and 1 <= int(number) <= len(rules) else None
        new = Note(" ".join((text or "").split()), given=bool(old and old.given and verb.upper() == "REWRITE"))
        if verb.upper() == "REMOVE":
            removed += [old] if old else []
        elif not 0 < len(new.text) <= LONGEST_RULE + (len(old.text) if old else 0):
            continue
        elif old and verb.upper() == "REWRITE":
            rewritten.append((old, new))
        else:
            added.append(new)
    return Edit(tuple(added), tuple(rewritten), tuple(removed), level)


def propose_examples(cases: Sequence[tuple[Example, Attempt]], is_classification: bool, room: int) -> Edit:
    """Worked examples, at no cost in calls.

    A few mistakes, as a rule. But examples of one label pull a model onto it, so classes get the whole balanced batch.
    """
    chosen = cases if is_classification else [case for case in cases if case[1].grade.score < 1][:3]
    notes = []
    for note in (Note(example.prompt, example.answer) for example, _ in chosen if example.answer):
        if note.size <= room:
            notes.append(note)
            room -= note.size
    return Edit(tuple(notes))


async def judge(models: Models, notes: Notes, edit: Edit, cap: int, sample: int = 0) -> str | None:
    """The self-gate: the grounds for a refusal, from the text alone."""
    change = diff(notes, edit.applied(notes, cap))
    if not change:
        return None
    prompt = JUDGE.format(reader=READERS[edit.level], notes=_numbered(notes), change=change)
    reply = await models["judge"].complete(chat(prompt, temperature=0.0, choices=VERDICTS, sample=sample))
    verdict = None if reply.truncated else read_label(reply.text, VERDICTS)
    return {"keep": None, "refuse": "The judge refused it.", None: "The judge gave no verdict."}[verdict]


def _numbered(notes: Notes) -> str:
    lines = (note.text if note.answer is None else f"{note.text} => {note.answer}" for note in notes)
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1)) or "(none)"


def _case(example: Example, attempt: Attempt, room: int) -> str:
    is_right = attempt.grade.score == 1
    parts = {
        "Input": clipped(example.prompt, room // 2),
        "Trace": "" if is_right else clipped(attempt.trace, room // 4),
        "Its answer": "" if is_right and example.answer else clipped(attempt.output, room // 4),
        "Correct answer": clipped(example.answer, room // 4),
        "Feedback": clipped(attempt.grade.diagnostic, room // 2),
        "Score": "" if example.answer and not is_right else f"{attempt.grade.score:.2g} of 1",
    }
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)
