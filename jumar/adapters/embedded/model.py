"""The embedded model behind the `Model` protocol. One thread computes; requests join and leave between its steps."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from jumar.adapters.embedded import attention
from jumar.adapters.embedded.decoder import Decoder
from jumar.adapters.embedded.generation import Generation
from jumar.adapters.embedded.weights import best_device, find_revision
from jumar.engine.errors import InputError, JumarError
from jumar.engine.model import ModelOutage, OnText, Reply, Request


class EmbeddedModel:
    """Runs in this process. `dtype` and `capacity`, the tokens whose keys and values are kept, suit the device."""

    def __init__(self, name: str, revision: str | None = None, dtype: Any = None, capacity: int | None = None) -> None:
        found = find_revision(name, revision)
        network, self._tokenizer = _load(name, None if Path(name).is_dir() else found, dtype)
        self._identity = f"{name}@{found}"
        self._decoder = Decoder(network, capacity)
        ends = network.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        longest = getattr(network.config.get_text_config(), "max_position_embeddings", self._decoder.capacity)
        self.context = min(longest, self._decoder.capacity)
        self._waiting: deque[tuple[Request, OnText | None, Future[Reply]]] = deque()
        self._lock = threading.Lock()
        self._is_working = False

    async def identify(self) -> str:
        return self._identity

    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        future: Future[Reply] = Future()
        soon: Any = asyncio.get_running_loop().call_soon_threadsafe
        relay = partial(soon, on_text) if on_text else None
        self._waiting.append((request, relay, future))
        await asyncio.sleep(0)  # requests made together start together
        with self._lock:
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, name="jumar-embedded", daemon=True).start()
        return await asyncio.wrap_future(future)

    def _work(self) -> None:
        futures: dict[Generation, Future[Reply]] = {}
        queued: deque[Generation] = deque()
        while True:
            with self._lock:
                if not futures and not self._waiting:
                    self._is_working = False
                    return
            while self._waiting:
                request, on_text, future = self._waiting.popleft()
                try:
                    queued.append(Generation(request, self._tokenizer, self._ends, self.context, on_text))
                    futures[queued[-1]] = future
                except Exception as error:
                    _settle(future, error)
            while queued and self._decoder.has_room(queued[0]):
                self._decoder.active.append(queued.popleft())
            for generation in [each for each in self._decoder.active if futures[each].cancelled()]:
                self._decoder.remove(generation)
                del futures[generation]
            for generation, result in self._step():
                _settle(futures.pop(generation), result)

    def _step(self) -> list[tuple[Generation, Any]]:
        try:
            with torch.inference_mode():
                return self._decoder.step() if self._decoder.active else []
        except Exception as error:
            failure = error if isinstance(error, JumarError) else ModelOutage(f"{self._identity} failed: {error!r}")
            failed = [(generation, failure) for generation in self._decoder.active]
            self._decoder.forget()
            return failed


def _settle(future: Future[Reply], result: Reply | Exception) -> None:
    with suppress(InvalidStateError):  # the caller gave up
        future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)


def _load(name: str, revision: str | None, dtype: Any) -> tuple[Any, Any]:
    device, best_dtype = best_device()
    logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
        if not tokenizer.chat_template:
            raise InputError(f"{name} has no chat template. Choose an instruction-tuned model.")
        network = AutoModelForCausalLM.from_pretrained(
            name, revision=revision, dtype=dtype or best_dtype, attn_implementation=attention.NAME, use_safetensors=True
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot load the model {name!r}: {str(error).strip().splitlines()[0]}") from None
    layers = set(getattr(network.config.get_text_config(), "layer_types", None) or ())
    if not network.is_backend_compatible() or layers - {"full_attention", "sliding_attention"}:
        raise InputError(f"The embedded engine lacks {name}'s kind of attention. Serve it, and give --base-url.")
    return network.to(device).eval(), tokenizer
