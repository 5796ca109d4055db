"""`jumar sdag label`: have a model weigh the subjects of each question."""

from collections import Counter
from statistics import fmean

from jumar.engine.budget import Usage
from jumar.engine.errors import JumarError
from jumar.engine.settings import Count
from jumar.engine.task import Example, shuffled
from jumar.experiments.estimate import Plan, estimated
from jumar.experiments.job import Summary, finish, job
from jumar.experiments.sdag.folder import content_of, running_models, usage_of
from jumar.experiments.sdag.labelling import Labelling
from jumar.experiments.sdag.settings import LABELLER, LabellingSettings
from jumar.store.routing import save_labels
from jumar.store.tasks import read_task


class LabelSettings(LabellingSettings):
    limit: Count | None = None
    """Stop once this many questions are kept. They are taken in a random order."""

    @property
    def has_labeller(self) -> bool:
        return True


class Labelled(Summary):
    questions: int
    """Those kept, which `labels.jsonl` holds."""
    dropped: int
    """For having too few subjects."""
    unread: int
    """The labeller named no subject for them."""
    subjects_a_question: float
    subjects: dict[str, int]
    """How many questions have each."""
    calls: int
    usage: dict[str, Usage]


def _read(settings: LabelSettings) -> tuple[list[Example], Labelling]:
    task = read_task(settings.data, settings.columns, "exact", needs_answers=False)
    return shuffled(task.examples, settings.seed), Labelling(settings, task.examples)


def _plan(settings: LabelSettings) -> Plan:
    examples, labelling = _read(settings)
    yield labelling.planned(examples, settings.limit)[1]


@job(LabelSettings)
@estimated(_plan)
def sdag_label(settings: LabelSettings) -> Labelled:
    """Ask a model, three times over, which subjects each question needs, and keep those that it always names."""
    examples, labelling = _read(settings)
    settings.role(LABELLER)
    with running_models("sdag label", settings, data=content_of(examples), labels=labelling.content()) as run:
        selected = labelling.select(run, examples, settings.limit)
        whole = {question: label.weights for question, label in labelling.labels.items() if label.is_whole}
        if not whole:
            raise JumarError("No reply of the labeller named a subject with a weight. Try a stronger model.")
        kept = {example.id: whole[example.id] for example in selected if example.id in whole}
        save_labels(run, kept)
        counts, usage = Counter(subject for weights in kept.values() for subject in weights), usage_of(run)
        summary = Labelled(
            questions=len(kept),
            dropped=sum(len(weights) < settings.min_subjects for weights in whole.values()),
            unread=len(labelling.unread),
            subjects_a_question=fmean(map(len, kept.values())) if kept else 0,
            subjects={subject: counts[subject] for subject in labelling.subjects},
            calls=sum(role.calls for role in usage.values()),
            usage=usage,
        )
        return finish(run, summary)
