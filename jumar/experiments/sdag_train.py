"""`jumar sdag train`: train the graph network, and score it beside a logistic baseline."""

from collections.abc import Sequence

from pydantic import Field

from jumar.adapters.routing.encoder import open_encoder
from jumar.engine.budget import Usage
from jumar.engine.sdag.targets import Agreement, Targets, agreement
from jumar.engine.settings import Count
from jumar.engine.task import Example
from jumar.experiments.estimate import Plan, estimated
from jumar.experiments.job import Summary, finish, job
from jumar.experiments.sdag.folder import content_of, hold_out, running_models, usage_of
from jumar.experiments.sdag.labelling import Labelling
from jumar.experiments.sdag.router import Router, embed
from jumar.experiments.sdag.settings import LabellingSettings, TrainingSettings
from jumar.store.tasks import read_task


class TrainSettings(LabellingSettings, TrainingSettings):
    test_share: float = Field(default=0.2, ge=0, lt=1)
    """The part of the questions that is held out, to score on."""
    limit: Count | None = None
    """The most questions to train on, and to score on."""


class Trained(Summary):
    subjects: tuple[str, ...]
    train: int
    weighted: int
    """Training questions whose labels list all their subjects. Nodes and edges are learnt from these alone."""
    test: int
    test_weighted: int
    network: Agreement | None
    logistic: Agreement | None
    """On the same embeddings and questions."""
    usage: dict[str, Usage]


def _read(settings: TrainSettings) -> tuple[list[Example], list[Example], Labelling]:
    task = read_task(settings.data, settings.columns, "exact", needs_answers=False)
    return *hold_out(task.examples, settings.seed, settings.test_share), Labelling(settings, task.examples)


def _plan(settings: TrainSettings) -> Plan:
    train, test, labelling = _read(settings)
    yield from (labelling.planned(part, settings.limit)[1] for part in (train, test))


@job(TrainSettings)
@estimated(_plan)
def sdag_train(settings: TrainSettings) -> Trained:
    """Train the network that turns a question into a graph of subjects. Given a model, label the questions first."""
    train, test, labelling = _read(settings)
    encoder = open_encoder(settings.encoder)
    contents = {"data": content_of(train + test), "labels": labelling.content(), "encoder": encoder.revision}
    with running_models("sdag train", settings, **contents) as run:
        train = labelling.labelled(labelling.select(run, train, settings.limit))
        test = [example for example in labelling.select(run, test, settings.limit) if example.id in labelling.labels]
        router = Router.train(run, settings, labelling, train, settings.seed)
        network, logistic = _score(router, labelling, train, test) if test else (None, None)
        weighted = [sum(labelling.labels[example.id].is_whole for example in part) for part in (train, test)]
        summary = Trained(
            subjects=labelling.subjects,
            train=len(train),
            weighted=weighted[0],
            test=len(test),
            test_weighted=weighted[1],
            network=network,
            logistic=logistic,
            usage=usage_of(run),
        )
        return finish(run, summary)


def _score(
    router: Router, labelling: Labelling, train: Sequence[Example], test: Sequence[Example]
) -> tuple[Agreement, Agreement]:
    from jumar.adapters.routing.training import logistic_baseline

    known, new = (embed(router.encoder, [example.prompt for example in part]) for part in (train, test))
    seen, right = (Targets.of([labelling.labels[e.id] for e in part], labelling.subjects) for part in (train, test))
    baseline, groups = logistic_baseline(known, seen, new, labelling.subjects), [example.group for example in test]
    return agreement(router.predict(new), right, groups), agreement(baseline, right, groups)
