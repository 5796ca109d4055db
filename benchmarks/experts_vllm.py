"""Tries the launcher against a real vLLM: start, ask, stream, kill it under load, and stop.

    python -m benchmarks.experts_vllm POOL.yaml [--profile FOLDER]

The pool's first expert must run on vLLM, on this machine.
"""

import argparse
import asyncio
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import openai
import psutil

from jumar.store.pools import read_pool

REQUESTS = 8


def vllm_processes(driver: psutil.Process) -> list[psutil.Process]:
    commands = {each: each.as_dict(["cmdline"])["cmdline"] or () for each in driver.children(recursive=True)}
    server = next(each for each, words in commands.items() if "--uds" in words and words[0] != "sh")
    return [server, *server.children(recursive=True)]


async def try_out(url: str, expert: str, driver: psutil.Process, has_profile: bool) -> list[psutil.Process]:
    async with openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0, timeout=3600) as client:

        async def ask(text: str, model: str = expert, **more: object) -> object:
            message = {"role": "user", "content": text}
            return await client.chat.completions.create(model=model, messages=[message], temperature=0, **more)

        print("Reply:", (await ask("What is the capital of France?", max_tokens=12)).choices[0].message.content)
        print("Chunks:", len([chunk async for chunk in await ask("Count to ten.", max_tokens=12, stream=True)]))
        if has_profile:
            print("sdag:", (await ask("What is 2 + 2?", "sdag", max_tokens=12)).jumar)
        try:
            await ask("word " * 20_000)
        except openai.BadRequestError as error:
            print("Too long:", error.status_code, error.body["message"][:160])
        first = vllm_processes(driver)
        ports = [each.laddr for one in first for each in one.net_connections("inet") if each.status == "LISTEN"]
        print(f"{len(first)} processes listen on:", sorted({port.ip for port in ports}))
        load = asyncio.gather(*(ask(f"Tell story number {n}.", max_tokens=24) for n in range(REQUESTS)))
        await asyncio.sleep(0.3)
        first[0].kill()
        started = time.monotonic()
        print(f"Killed under load: {len(await load)} of {REQUESTS} answered, after {time.monotonic() - started:.0f} s")
        return [*first, *vllm_processes(driver)]


def main(pool: Path, profile: Path | None) -> None:
    with tempfile.TemporaryDirectory() as out:
        flags = ["--port", "0", "--out", out, *(["--profile", profile] if profile else [])]
        command = [sys.executable, "-m", "jumar", "experts", "serve", pool, *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
            try:
                for line in driver.stderr:
                    print(line, end="", flush=True)
                    if found := re.search(r"Serving .* at (\S+)", line):
                        break
                else:
                    sys.exit(1)
                expert = read_pool(pool).experts[0].name
                processes = asyncio.run(try_out(found[1], expert, psutil.Process(driver.pid), bool(profile)))
            finally:
                driver.terminate()
                print(driver.communicate()[1], end="")
    left = [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
    print(f"Exit status {driver.returncode}; {len(left)} of {len(processes)} vLLM processes are left.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("pool", type=Path)
    parser.add_argument("--profile", type=Path)
    main(**vars(parser.parse_args()))
