"""An evaluation in the ADAS authors' manner, written afresh: the agent runs unconfined, in 48 threads that share one
OpenAI client. Nothing is journalled, and no interval or report is made.

    python benchmarks/peers/adas_threads.py AGENT.py QUESTIONS.json URL
"""

import json
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai

THREADS = 48
Info = namedtuple("Info", "name author content iteration_idx")


def evaluate(agent: Path, data: Path, url: str) -> None:
    client = openai.OpenAI(base_url=url, api_key="none")

    class LLMAgentBase:
        def __init__(self, output_fields: list[str], agent_name: str) -> None:
            self.fields, self.name = output_fields, agent_name

        def __call__(self, infos: list[Info], instruction: str, turn: int = -1) -> list[Info]:
            user = "".join(f"## {info.name}, by {info.author}\n{info.content}\n\n" for info in infos) + instruction
            messages = [{"role": "system", "content": f"Reply with {self.fields}"}, {"role": "user", "content": user}]
            reply = client.chat.completions.create(
                model="stand-in", messages=messages, temperature=0.5, response_format={"type": "json_object"}
            )
            return [
                Info(key, self.name, text, turn) for key, text in json.loads(reply.choices[0].message.content).items()
            ]

    names = {"LLMAgentBase": LLMAgentBase, "Info": Info}
    exec(agent.read_text(), names)
    rows = json.loads(data.read_text())
    with client, ThreadPoolExecutor(THREADS) as threads:
        answers = list(threads.map(lambda row: names["forward"](None, Info("task", "User", row["question"], -1)), rows))
    assert [answer.content for answer in answers] == [str(row["answer"]) for row in rows]


if __name__ == "__main__":
    evaluate(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
