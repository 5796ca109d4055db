"""Many questions at once: a bounded number in flight, and single requests gathered into batches."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from jumar.engine.concurrent import gather

T = TypeVar("T")
R = TypeVar("R")


async def in_parallel(work: Callable[[T], Awaitable[R]], items: Sequence[T], width: int) -> list[R]:
    """The results in order. No more than `width` tasks exist, however many the items."""
    results: dict[int, R] = {}
    waiting = enumerate(items)

    async def keep_working() -> None:
        for index, item in waiting:
            results[index] = await work(item)

    await gather(keep_working() for _ in range(min(width, len(items))))
    return [results[index] for index in range(len(items))]


class Batcher(Generic[T, R]):
    """Runs a blocking function of many items in a thread. What arrives meanwhile makes the next batch."""

    def __init__(self, function: Callable[[Sequence[T]], Sequence[R]], most: int = 64) -> None:
        self._function, self._most = function, most
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def __call__(self, item: T) -> R:
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await future

    async def _work(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[: self._most], self._waiting[self._most :]
            items, futures = zip(*batch, strict=True)
            try:
                results = await asyncio.to_thread(self._function, items)
            except Exception as error:
                for future in [each for each in futures if not each.done()]:
                    future.set_exception(error)
                continue
            for future, result in zip(futures, results, strict=True):
                if not future.done():
                    future.set_result(result)
