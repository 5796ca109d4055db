"""The embedded model's speed, beside transformers' own `generate` on the same weights, dtype and threads.

python benchmarks/model_embedded.py [MODEL] [--threads N]
"""

import argparse
import asyncio
import time
from collections.abc import Callable, Sequence

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from jumar.adapters.embedded.model import EmbeddedModel
from jumar.adapters.embedded.weights import best_device
from jumar.engine.concurrent import gather
from jumar.engine.model import Request, chat
from jumar.engine.notes import Note, conversation
from jumar.engine.task import shuffled
from jumar.engine.warehouse import warehouse_task

TOGETHER, WRITTEN = 16, 48


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    ours, (device, dtype) = EmbeddedModel(given.model), best_device()
    tokenizer = AutoTokenizer.from_pretrained(given.model, padding_side="left")
    network = AutoModelForCausalLM.from_pretrained(given.model, dtype=dtype).to(device)

    def embedded(requests: Sequence[Request]) -> int:
        return sum(reply.reply_tokens for reply in asyncio.run(gather(map(ours.complete, requests))))

    def generate(requests: Sequence[Request]) -> int:
        chats = [request.messages for request in requests]
        batch = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        tokens = network.generate(**batch.to(device), max_new_tokens=requests[0].max_tokens, do_sample=False)
        return int((tokens[:, batch["input_ids"].shape[1] :] != tokenizer.pad_token_id).sum())

    def seconds_and_tokens(run: Callable[[Sequence[Request]], int], *batches: Sequence[Request]) -> tuple[float, int]:
        began = time.perf_counter()
        tokens = sum(map(run, batches))
        return time.perf_counter() - began, tokens

    task = warehouse_task()
    goods = shuffled(task.examples, 0)
    stories = [chat(f"Write a long story about the {each.question}.", max_tokens=WRITTEN) for each in goods]
    notes = tuple(Note(each.question, each.answer) for each in goods[:16])
    attempts = [Request(conversation(notes, each.prompt, task.instruction, True), max_tokens=1) for each in goods[16:]]
    for name, run in (("jumar", embedded), ("generate", generate)):
        run([chat("Hello.", max_tokens=2)])
        alone, together = (
            tokens / seconds
            for seconds, tokens in (
                seconds_and_tokens(run, *([story] for story in stories[:3])),
                seconds_and_tokens(run, stories[3 : 3 + TOGETHER], stories[3 + TOGETHER : 3 + 2 * TOGETHER]),
            )
        )
        scoring, _ = seconds_and_tokens(run, attempts[:TOGETHER], attempts[TOGETHER : 2 * TOGETHER])
        print(
            f"{name:9} {alone:.1f} tokens/s alone, {together:.1f} with {TOGETHER} at once ({together / alone:.1f}x); "
            f"{2 * TOGETHER / scoring:.1f} attempts/s on one memory",
            flush=True,
        )


if __name__ == "__main__":
    main()
