"""Gated reflection on a real small model: the built-in task in all four arms, or a public set.

python benchmarks/reflect_real.py FOLDER [--public dev.json]
"""

import argparse
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import jumar
from jumar.adapters.embedded.model import EmbeddedModel
from jumar.engine.task import shuffled
from jumar.reports.blocks import cell_text
from jumar.store.tasks import read_task

ARMS = ["grounded", "self-gated", "free-form", "no-memory"]


def show(label: str, result: Any) -> None:
    print(f"{label}: {result.splits}, commonest label {result.majority.score:.3f}, {result.calls} calls")
    for name, arm in result.model_dump()["arms"].items():
        fields = ("before", "after", "gain", "over_majority", "certified", "accepted", "proposals", "acceptance")
        print(f"  {name}:", "; ".join(f"{field} {cell_text(arm[field])}" for field in fields), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs, which continue if stopped")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--public", type=Path, help="a multiple-choice file with four options, such as MedMCQA's")
    parser.add_argument("--arm", action="append", choices=ARMS, help="by default all four")
    parser.add_argument("--audit", type=int, default=0, help="24 would about double the time")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(threadName)s %(message)s")
    logging.getLogger("jumar").setLevel(logging.INFO)
    # One model in this process, so that the seeds share its batch.
    shared = {"model": EmbeddedModel(given.model, capacity=8192), "actors": False, "reflector": {"reply_tokens": 64}}
    if given.public:
        task = read_task(given.public)
        task = replace(task, examples=shuffled(task.examples, 0)[:80], labels=tuple("ABCD"))
        result = jumar.reflect(task, rounds=1, batch=8, audit=0, out=given.folder / "public", **shared)
        show(task.name, result)
        return

    def run(seed: int) -> Any:
        out = given.folder / f"seed-{seed}"
        return jumar.reflect(seed=seed, arms=given.arm or ARMS, rounds=4, audit=given.audit, out=out, **shared)

    with ThreadPoolExecutor() as pool:
        for seed, result in enumerate(pool.map(run, range(3))):
            show(f"seed {seed}", result)


if __name__ == "__main__":
    main()
