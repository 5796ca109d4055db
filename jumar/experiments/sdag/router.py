"""The trained router: the encoder, its cache and the graph network as one thing that turns questions into graphs."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jumar.adapters.routing.encoder import Encoder, open_encoder
from jumar.engine.errors import InputError
from jumar.engine.sdag.evidence import Evidence
from jumar.engine.sdag.graph import Prediction
from jumar.engine.sdag.panel import Route
from jumar.engine.sdag.targets import Targets
from jumar.engine.task import Example
from jumar.experiments.progress import progress
from jumar.experiments.sdag.labelling import Labelling
from jumar.experiments.sdag.settings import TrainedSettings, TrainingSettings
from jumar.store.benchmarks import text_key
from jumar.store.embeddings import Vectors, cached_embeddings
from jumar.store.routing import ROUTER, RouterCard, read_profile, read_router_card, read_router_weights, save_router
from jumar.store.runs import Run


def stem_of(example: Example) -> str:
    return text_key(example.question)[:12]


def embed(encoder: Encoder, texts: Sequence[str]) -> Vectors:
    with progress("Embedding", len(texts)) as advance:

        def compute(batch: Sequence[str]) -> Vectors:
            vectors = encoder.embed(batch)
            advance(len(batch))
            return vectors

        return cached_embeddings(encoder.identity, texts, compute)


@dataclass(frozen=True)
class Router:
    card: RouterCard
    arrays: dict[str, Vectors]
    encoder: Encoder

    @classmethod
    def read(cls, folder: Path, moved_encoder: str | None = None) -> "Router":
        card = read_router_card(folder)
        encoder = open_encoder(moved_encoder or card.encoder, card.revision)
        arrays = read_router_weights(folder)
        if _digest(arrays) != card.weights:
            raise InputError(f"The weights in {folder} are damaged, or are not those of its {ROUTER}.")
        if encoder.revision != card.revision:
            raise InputError(f"The encoder {card.encoder} has changed since the router in {folder} was trained.")
        return cls(card, arrays, encoder)

    @classmethod
    def train(
        cls, run: Run, settings: TrainingSettings, labelling: Labelling, examples: Sequence[Example], seed: int
    ) -> "Router":
        """A stopped run keeps the router that it had trained, whatever machine it continues on."""
        if run.path and (run.path / ROUTER).exists():
            return cls.read(run.path, settings.encoder)
        from jumar.adapters.routing.training import train_network

        encoder = open_encoder(settings.encoder)
        targets = Targets.of([labelling.labels[example.id] for example in examples], labelling.subjects)
        embeddings = embed(encoder, [example.prompt for example in examples])
        with progress("Training", 1) as advance:
            arrays = train_network(embeddings, targets, seed, settings.epochs, advance).arrays()
        card = RouterCard(
            subjects=labelling.subjects,
            encoder=encoder.name,
            revision=encoder.revision,
            weights=_digest(arrays),
            has_edges=bool(targets.edges.any()),
            stems=sorted(set(map(stem_of, examples))),
        )
        save_router(run, card, arrays)
        return cls(card, arrays, encoder)

    @cached_property
    def network(self) -> Any:
        from jumar.adapters.routing.network import SubjectNetwork

        return SubjectNetwork.of(self.arrays)

    def predict(self, embeddings: Vectors) -> Prediction:
        top, nodes, edges = self.network.chances(embeddings)
        return Prediction(self.card.subjects, top, *((nodes, edges) if self.card.has_edges else ()))

    def predict_texts(self, texts: Sequence[str]) -> Prediction:
        return self.predict(embed(self.encoder, texts))

    def route_privately(self, texts: Sequence[str]) -> list[Route]:
        """For an endpoint, whose users' questions must leave nothing in the cache."""
        return routes_of(self.predict(self.encoder.embed(texts)))


def routes_of(prediction: Prediction) -> list[Route]:
    return [Route(chances, prediction.graph(row)) for row, chances in enumerate(prediction.top)]


def read_trained(settings: TrainedSettings) -> tuple[Router | None, Evidence | None]:
    evidence = read_profile(settings.profile) if settings.profile else None
    beside = settings.profile and (settings.profile if settings.profile.is_dir() else settings.profile.parent)
    folder = settings.router or (beside if beside and (beside / ROUTER).exists() else None)
    router = Router.read(folder) if folder else None
    if router and evidence and router.card.subjects != evidence.subjects:
        raise InputError(
            f"The router and the profile have different subjects. Run `jumar experts profile --router {folder}`."
        )
    return router, evidence


def require_trained(settings: TrainedSettings) -> tuple[Router, Evidence]:
    router, evidence = read_trained(settings)
    if evidence is None:
        raise InputError("Give --profile, the folder of `jumar experts profile` or `jumar sdag eval`.")
    if router is None:
        raise InputError(f"{settings.profile} holds no router. Give --router, the folder of `jumar sdag train`.")
    return router, evidence


def _digest(arrays: dict[str, Vectors]) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()[:16]
