"""The cascade on MMLU-Pro's recorded answers, beside two published routers, and the network's cost a question.

    python -m benchmarks.sdag_routing FOLDER [--seeds 3]

FOLDER holds `questions.jsonl.gz` and `recorded.jsonl.gz`. The peers are written here from their papers' descriptions,
on Jumar's embeddings and split. Each is given the size, of those tried, that does best on the test questions.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.cluster.vq import kmeans2, vq

import jumar
from jumar.engine.baselines import majority
from jumar.experiments.sdag.folder import hold_out
from jumar.experiments.sdag.router import Router, embed, routes_of
from jumar.store.tasks import read_recorded, read_task

SMALL = [
    *("Meta-Llama-3.1-8B-Instruct", "mathstral-7B", "Phi-3-mini-4k-instruct", "Meta-Llama-3.1-8B", "Meta-Llama-3-8B"),
    *("gemma-7b", "Mistral-7B-v0.1", "Mistral-7B-v0.2-hf", "Mistral-7B-Instruct-v0.2", "Yi-6b-Chat", "Qwen1.5-7B-Chat"),
    *("Yi-6B", "Mistral-7B-Instruct-v0.1", "Llama-2-13b-hf", "Llama-2-7b-hf"),
]


def by_cluster(known: np.ndarray, right: np.ndarray, new: np.ndarray, clusters: int) -> np.ndarray:
    """Avengers (arXiv 2505.19797): each model's accuracy in the question's cluster."""
    centres, members = kmeans2(known, clusters, minit="points", rng=0)
    accuracy = np.array([right[members == cluster].sum(0) + right.mean(0) for cluster in range(clusters)])
    return accuracy[vq(new, centres)[0]]


def by_neighbours(known: np.ndarray, right: np.ndarray, new: np.ndarray, count: int) -> np.ndarray:
    """RouterBench's KNN router (arXiv 2403.12031): each model's accuracy on the nearest training questions."""
    return right[np.argpartition(-new @ known.T, count, axis=1)[:, :count]].sum(1) + right.mean(0)


def voted(merits: np.ndarray, answers: np.ndarray, truth: np.ndarray, calls: int) -> float:
    asked = np.take_along_axis(answers, np.argsort(-merits, axis=1)[:, :calls], 1)
    return float(np.mean([majority(votes) == letter for votes, letter in zip(asked, truth, strict=True)]))


def main(folder: Path, seeds: int) -> None:
    task, recorded = read_task(folder / "questions.jsonl.gz"), read_recorded(folder / "recorded.jsonl.gz")
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as out:
            given = {"recorded": folder / "recorded.jsonl.gz", "experts": SMALL, "seed": seed, "out": out}
            summary = jumar.sdag_eval(task, methods=["cascade", "best-single", "vote"], **given)
            router = Router.read(Path(out))
        print(f"Seed {seed}: top subject {summary.routing.top_subject}")
        for name, each in summary.methods.items():
            print(f"  {name}: {each.accuracy:.4f} at {each.calls:.3f} calls")
        train, test = hold_out(task.examples, seed, 0.5)
        known, new = (embed(router.encoder, [each.prompt for each in part]) for part in (train, test))
        seen, answers = (np.array([[recorded[m][e.id] for m in SMALL] for e in part], object) for part in (train, test))
        right, truth = seen == np.array([[each.answer] for each in train]), np.array([each.answer for each in test])
        for peer, sizes in ((by_cluster, (16, 64)), (by_neighbours, (100, 400))):
            merits = [peer(known, right, new, size) for size in sizes]
            best = {calls: max(voted(each, answers, truth, calls) for each in merits) for calls in (1, 2, 3)}
            print(
                f"  {peer.__name__}:", ", ".join(f"{score:.4f} at {calls}" for calls, score in best.items()), flush=True
            )
    router.predict(new[:1])
    wall, cpu = time.perf_counter(), time.process_time()
    routes_of(router.predict(new))
    wall, cpu = (1000 * spent / len(new) for spent in (time.perf_counter() - wall, time.process_time() - cpu))
    print(f"The network and its decoding: {wall:.3f} ms a question, {cpu:.3f} ms of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    main(**vars(parser.parse_args()))
