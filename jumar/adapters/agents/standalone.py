"""The rest of an exported file: a client for any OpenAI-compatible server, and a command line."""

import argparse
import json
import os
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jumar.adapters.agents.runtime import Episode, Json, apply_transform, reply_schema, run_agent

RETRY_SECONDS = (0.5, 2, 8, 20)
THREADS = 32


def _post(url: str, key: str, body: Json) -> str:
    """Tries again after a passing failure, and without a setting that the server says it lacks."""
    waits = iter(RETRY_SECONDS)
    while True:
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        if key:
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        try:
            with urllib.request.urlopen(request, timeout=300) as reply:
                text = json.load(reply)["choices"][0]["message"].get("content") or ""
                return str(text.rpartition("</think>")[2])
        except OSError as error:
            status = getattr(error, "code", 503)
            said = error.read().decode(errors="replace") if isinstance(error, urllib.error.HTTPError) else str(error)
            lacking = [name for name in ("max_tokens", "temperature") if name in said and "support" in said.lower()]
            if status in (400, 422) and (dropped := [name for name in (*lacking, "response_format") if name in body]):
                body = {name: value for name, value in body.items() if name != dropped[0]}
            elif (status in (408, 429) or status >= 500) and (wait := next(waits, None)):
                time.sleep(wait)
            else:
                raise ConnectionError(f"{url}: {(said.replace(key, '[key]') if key else said)[:300]}") from None


def solve(
    question: str, model: str = "", base_url: str = "", api_key: str = "", *, run_generated_code: bool = False
) -> str | list[str]:
    """The agent's answer. On a grid task, `question` is the JSON of an ARC task."""
    code, setup = globals()["AGENT"], globals()["SETUP"]
    base_url = base_url or os.environ.get("OPENAI_BASE_URL", "")
    if not (base_url and (model := model or setup["model"])):
        raise ValueError("Give --model, and --base-url or OPENAI_BASE_URL.")
    if setup["scorer"] == "grid" and not run_generated_code:
        raise ValueError("This agent runs code that the model writes, in no sandbox. Allow that: --run-generated-code.")
    url, key = f"{base_url.rstrip('/')}/chat/completions", api_key or os.environ.get("OPENAI_API_KEY", "")
    failures: list[ConnectionError] = []

    def complete(call: Json) -> str:
        schema = {"name": "reply", "schema": reply_schema(call["fields"])}
        body = {
            "model": call["model"] or model,
            "messages": [{"role": role, "content": call[role]} for role in ("system", "user")],
            "temperature": call["temperature"],
            "max_tokens": setup["reply_tokens"],
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        try:
            return _post(url, key, body | setup["sampling"])
        except ConnectionError as error:
            failures.append(error)  # the agent may catch it
            raise

    shown: Json = {"text": question}
    if setup["scorer"] == "grid":
        shown = _grid_question(json.loads(question))
    shown["text"] = "\n\n".join(filter(None, [setup["instruction"], shown["text"]]))
    with ThreadPoolExecutor(THREADS) as threads:
        answer = run_agent(code, shown, Episode(setup, lambda calls: [*threads.map(complete, calls)], apply_transform))
    if failures:
        raise failures[0]
    return answer


def _grid_question(task: Json) -> Json:
    def shown(grid: Any) -> str:
        return json.dumps(grid, separators=(",", ":"))

    grid = task["test"][0]["input"]
    pairs = "".join(f"Input: {shown(pair['input'])}\nOutput: {shown(pair['output'])}\n\n" for pair in task["train"])
    text = f"One rule turns each input grid into its output.\n\n{pairs}Input: {shown(grid)}\nOutput:"
    return {"text": text, "train": task["train"], "input": grid}


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer one question. The key is read from OPENAI_API_KEY.")
    parser.add_argument("question", nargs="?", help="By default, standard input.")
    parser.add_argument("--model", default="")
    parser.add_argument("--base-url", default="", help="By default OPENAI_BASE_URL.")
    parser.add_argument("--run-generated-code", action="store_true", help="Needed on grid tasks.")
    given = parser.parse_args()
    result, sys.stdout = sys.stdout, sys.stderr  # what the agent prints is not its answer
    try:
        question = given.question or sys.stdin.read()
        answer = solve(question, given.model, given.base_url, run_generated_code=given.run_generated_code)
    except (ValueError, ConnectionError) as error:
        sys.exit(str(error))
    print(answer if isinstance(answer, str) else ", ".join(answer), file=result)


if __name__ == "__main__":
    main()
