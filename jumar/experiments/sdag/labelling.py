"""Questions' subjects: from a file of labels, from the data's own column, or from a labeller."""

from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Any

from jumar.engine.concurrent import run_blocking
from jumar.engine.errors import InputError, unknown_name
from jumar.engine.model import Model
from jumar.engine.sdag.batches import in_parallel
from jumar.engine.sdag.subjects import MOST_SUBJECTS, SUBJECTS, Weights, label_question, subject_key
from jumar.engine.sdag.targets import Label
from jumar.engine.task import Example
from jumar.experiments.estimate import Calls, tokens_in
from jumar.experiments.models import open_staff
from jumar.experiments.progress import log, progress
from jumar.experiments.sdag.settings import LABELLER, LabellingSettings
from jumar.store.pools import read_pool
from jumar.store.routing import read_labels
from jumar.store.runs import Run

QUESTIONS_AT_ONCE = 256
INSTRUCTION_TOKENS, USUAL_REPLY_TOKENS = 100, 30
HOW_TO_LABEL = "Give --labels, a --model to label them, or a `subject` or `category` column."


class Labelling:
    """`subjects` are a trained router's or profile's, which the labels must then keep to."""

    def __init__(self, settings: LabellingSettings, examples: Sequence[Example], subjects: Sequence[str] = ()) -> None:
        self._settings = settings
        read = {} if settings.labels is None else read_labels(settings.labels)
        given = {example.id: read[example.id] for example in examples if example.id in read}
        if settings.labels is not None and not given:
            raise InputError(f"None of the labels' ids is that of a question, such as {examples[0].id!r}.")
        if len(given) < len(read):
            log.info("%d of the %d labels are for the questions in use.", len(given), len(read))
        if subjects and settings.subjects and {*map(subject_key, subjects)} != {*map(subject_key, settings.subjects)}:
            raise InputError(f"The trained subjects are {', '.join(subjects)}. Leave out --subjects.")
        named = [name for weights in given.values() for name in weights]
        categories = [] if given or settings.has_labeller else [example.subject for example in examples]
        self.subjects = tuple(subjects or settings.subjects or _subjects_of(named or categories))
        self._spelt = {subject_key(subject): subject for subject in self.subjects}
        self.labels = {
            example.id: Label({subject: 1.0}, is_whole=False)
            for example in examples
            if (subject := self._spelt.get(subject_key(example.subject)))
        }
        self.labels |= {question: Label(self._respelt(weights), is_whole=True) for question, weights in given.items()}
        self.unread: set[str] = set()
        """The questions for which the labeller named no subject."""
        if settings.min_subjects > 1 and not (given or settings.has_labeller):
            raise InputError("--min-subjects needs subject weights. Give --labels, or a --model to label with.")

    def content(self) -> list[Any]:
        """For the run's fingerprint. Take it before any labelling."""
        return [self.subjects, sorted(self.labels.items())]

    def select(self, run: Run, examples: Sequence[Example], limit: int | None, label: bool = True) -> list[Example]:
        """The first `limit` that have enough subjects. No more are labelled than it takes to find them."""
        wanted = limit or len(examples)
        if self._settings.has_labeller and (label or self._settings.min_subjects > 1):
            return run_blocking(self._label(run, examples, wanted))
        return list(filter(self._is_kept, examples))[:wanted]

    def labelled(self, examples: Sequence[Example]) -> list[Example]:
        found = [example for example in examples if example.id in self.labels]
        if not found:
            raise InputError(f"No training question has one of the subjects {', '.join(self.subjects)}. {HOW_TO_LABEL}")
        if len(found) < len(examples):
            log.warning("%d questions have no subject, and are left out.", len(examples) - len(found))
        return found

    def planned(self, examples: Sequence[Example], limit: int | None) -> tuple[int, Calls]:
        """For a dry run: how many `select` may keep, and its calls."""
        settings = self._settings
        possible = [each for each in examples if self._is_kept(each) or self._needs_label(each)]
        kept = possible[:limit]
        usual, most = (sum(map(self._needs_label, part)) * settings.rounds for part in (kept, possible))
        prompt = tokens_in(example.prompt for example in kept) + INSTRUCTION_TOKENS
        return len(kept), Calls(
            LABELLER, usual, prompt, USUAL_REPLY_TOKENS, most if settings.min_subjects > 1 else usual
        )

    async def _label(self, run: Run, examples: Sequence[Example], wanted: int) -> list[Example]:
        settings, kept, seen = self._settings, list[Example](), 0
        model: Model | None = None

        async def label(example: Example) -> None:
            assert model
            weights = await label_question(model, example, self.subjects, settings.rounds, settings.least_weight)
            if weights:
                self.labels[example.id] = Label(weights, is_whole=True)
            else:
                self.unread.add(example.id)
            advance(self._is_kept(example))

        async with AsyncExitStack() as stack:
            advance = stack.enter_context(progress("Labelling", min(wanted, len(examples))))
            while batch := examples[seen : seen + wanted - len(kept)]:
                unlabelled = list(filter(self._needs_label, batch))
                if unlabelled and model is None:
                    staff = await stack.enter_async_context(open_staff(_with_needed_actors(settings), run, LABELLER))
                    model = staff.models[LABELLER]
                await in_parallel(label, unlabelled, QUESTIONS_AT_ONCE)
                seen += len(batch)
                kept += filter(self._is_kept, batch)
        return kept

    def _needs_label(self, example: Example) -> bool:
        return self._settings.has_labeller and not (example.id in self.labels and self.labels[example.id].is_whole)

    def _is_kept(self, example: Example) -> bool:
        return (len(self.labels[example.id].weights) if example.id in self.labels else 1) >= self._settings.min_subjects

    def _respelt(self, weights: Weights) -> Weights:
        respelt: Weights = {}
        for name, weight in weights.items():
            if (subject := self._spelt.get(subject_key(name))) is None:
                raise unknown_name("subject in the labels", name, self.subjects)
            respelt[subject] = respelt.get(subject, 0.0) + weight
        return respelt


def _subjects_of(names: Iterable[str]) -> Sequence[str]:
    own = {subject_key(name): name for name in sorted(set(names)) if subject_key(name)}
    if own.keys() <= set(map(subject_key, SUBJECTS)):
        return SUBJECTS
    if not 2 <= len(own) <= MOST_SUBJECTS:
        raise InputError(
            f"The questions have {len(own)} subjects, and routing takes 2 to {MOST_SUBJECTS}. Name those to keep with "
            "--subjects, or give a --model to label with."
        )
    return [own[key] for key in sorted(own)]


def _with_needed_actors(settings: LabellingSettings) -> LabellingSettings:
    """A labeller on a server needs no Ray."""
    role, listed = settings.role(LABELLER), {} if settings.pool is None else read_pool(settings.pool).by_name
    if isinstance(role.model, str) and (
        listed[role.model].run != "served" if role.model in listed else not role.base_url
    ):
        return settings
    return settings.model_copy(update={"actors": False, "address": None})
