"""A made-up exam, and simulated specialists who sit it. It needs only the standard library, so a server starts at once.

`python -m tests.sdag.world FOLDER` writes the questions and two pools there, and serves the first until it is ended.
"""

import json
import random
import re
import sys
from pathlib import Path

WORDS = {
    "Math": ["integral", "prime", "matrix", "polynomial", "triangle"],
    "Physics": ["quark", "momentum", "photon", "voltage", "friction"],
    "Law": ["tort", "statute", "plaintiff", "contract", "verdict"],
    "Biology": ["enzyme", "genome", "mitosis", "protein", "neuron"],
}
EXPERTS = {"mathematician": "Math", "physicist": "Physics", "lawyer": "Law", "biologist": "Biology"}
AT_HOME, AWAY = 0.9, 0.3


def weights_of(number):
    """Every other question has a second subject."""
    main, second = random.Random(f"subjects {number}").sample(list(WORDS), 2)
    return {main: 0.7, second: 0.3} if number % 2 else {main: 1.0}


def right_answer(number):
    return random.Random(f"answer {number}").choice("ABCD")


def question(number):
    draw, weights = random.Random(f"words {number}"), weights_of(number)
    words = [word for name, weight in weights.items() for word in draw.choices(WORDS[name], k=round(10 * weight))]
    return {
        "id": f"q{number}",
        "question": f"Case {number}: {' '.join(words)}?",
        "options": ["north", "south", "east", "west"],
        "answer": right_answer(number),
        "category": next(iter(weights)).lower(),
    }


def questions(count, first=0):
    return [question(number) for number in range(first, first + count)]


def labels(count):
    return [{"id": f"q{number}", "subjects": weights_of(number)} for number in range(count)]


def prompt(number):
    return question(number)["question"] + "\nA) north\nB) south\nC) east\nD) west"


def own_answer(expert, number):
    draw, right = random.Random(f"{expert} {number}"), right_answer(number)
    knows = draw.random() < (AT_HOME if EXPERTS.get(expert) == next(iter(weights_of(number))) else AWAY)
    return right if knows else draw.choice([letter for letter in "ABCD" if letter != right])


def reply(expert, text):
    """What `expert` says to a prompt. Any of them labels a question rightly."""
    if not (found := re.search(r"Case (\d+):", text)):
        return f"I am the {expert}."
    if text.startswith("Subjects:"):
        return json.dumps(weights_of(int(found[1])))
    if "set out briefly" in text.lower():
        return f"Notes of the {expert}."
    return f"The {expert} has thought. Answer: {own_answer(expert, int(found[1]))}"


def script(expert):
    return lambda request: reply(expert, request.messages[-1]["content"])


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_model(folder, gigabytes=0.0, template="{{ messages }}", **config):
    """The files that are checked before a model loads."""
    shape = {"hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2, "max_position_embeddings": 4096}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(shape | config))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {"total_size": gigabytes * 2**30}}))
    return str(folder)


def write_vllm(folder):
    """An executable that stands in for vLLM."""
    path = folder / "vllm"
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{Path(__file__).with_name("stand_in_vllm.py")}" "$@"\n')
    path.chmod(0o755)
    return str(path)


def write_encoder(folder):
    """A BERT with random weights, which is enough to tell these words apart."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(word for own in WORDS.values() for word in own)]
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = BertModel(BertConfig(vocab_size=len(words), max_position_embeddings=256, **shape))
    network.embeddings.position_embeddings.weight.data.zero_()
    network.save_pretrained(folder)
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    return folder


def main(folder, latency=0.05):
    import signal
    from contextlib import ExitStack

    from jumar.adapters.stand_in import StandInServer

    folder.mkdir(parents=True, exist_ok=True)
    write_rows(folder / "questions.jsonl", questions(400))
    write_rows(folder / "labels.jsonl", labels(400))
    own = [{"name": name, "model": write_model(folder / "models" / name)} for name in EXPERTS]
    (folder / "vllm-pool.yaml").write_text(json.dumps({"gpus": 0, "vllm": write_vllm(folder), "experts": own}))
    with ExitStack() as stack:
        servers = [stack.enter_context(StandInServer(script(name), latency=latency, models=[name])) for name in EXPERTS]
        served = [{"model": name, "base_url": server.url} for name, server in zip(EXPERTS, servers, strict=True)]
        (folder / "pool.yaml").write_text(json.dumps({"experts": served}))
        print("ready", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), *map(float, sys.argv[2:]))
