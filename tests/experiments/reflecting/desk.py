"""A small world for the tests of `jumar reflect`: tickets, and a model that follows notes and can write them."""

import csv
import re

TEAMS = {"refund": "alder", "login": "birch", "crash": "cedar", "invoice": "alder", "slow": "hazel", "email": "birch"}
TOPIC = "|".join(TEAMS)


def tickets(count=150):
    topics = list(TEAMS)
    return [{"question": f"Ticket {n} about {topics[n % 6]}", "answer": TEAMS[topics[n % 6]]} for n in range(count)]


def write_tickets(path, count=150):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["question", "answer"])
        writer.writeheader()
        writer.writerows(tickets(count))
    return path


def text_of(request):
    return "\n".join(message["content"] for message in request.messages)


def is_reflection(request):
    return "REWRITE" in text_of(request)


def follow(notes, question):
    """The last rule on the ticket's topic, or else cedar."""
    rules = re.findall(rf"Send {re.findall(TOPIC, question)[-1]} to (\w+)", notes)
    return rules[-1] if rules else "cedar"


def lessons(request):
    mistakes = re.findall(rf"about ({TOPIC})\n(?:Trace: .*\n)?Its answer: .*\nCorrect answer: (\w+)", text_of(request))
    return [f"ADD: Send {topic} to {team}" for topic, team in dict(mistakes).items()]


def learner(request):
    """Learns two rules a reflection."""
    if is_reflection(request):
        return "\n".join(lessons(request)[:2])
    if "keep or refuse" in text_of(request):
        return "keep"
    return follow(text_of(request), request.messages[-1]["content"])


def saboteur(request):
    """Its reflections break the one topic that needed no note."""
    return "ADD: Send crash to hazel" if is_reflection(request) else learner(request)
