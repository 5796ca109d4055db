"""Running coroutines together, and from code that is not asynchronous."""

import asyncio
import contextvars
import gc
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

A = TypeVar("A")
T = TypeVar("T")

OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Calls in flight outlive the cycle collector's usual passes, and so set off full ones that stall every call."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < OBJECTS_BETWEEN_COLLECTIONS:  # the program's own choice, or that of a job beside this one
        yield
        return
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


async def gather(work: Iterable[Awaitable[T]]) -> list[T]:
    """Results in the order asked. The first failure cancels the rest, and is raised as itself."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


async def gather_some(work: Callable[[A], Awaitable[T]], items: Sequence[A], at_once: int) -> list[T]:
    """`gather` with a bound. Thousands of waiting tasks would cost memory, and more in garbage collection."""
    results: list[Any] = [None] * len(items)
    queue = enumerate(items)

    async def take() -> None:
        for place, item in queue:
            results[place] = await work(item)

    await gather(take() for _ in range(min(at_once, len(items))))
    return results


async def in_thread(function: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
    """`asyncio.to_thread` for code that may never return: no pool fills up, and the process does not wait for it."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*arguments, **options))
        except (SystemExit, StopIteration) as error:  # a future cannot carry these
            future.set_exception(RuntimeError(repr(error)).with_traceback(error.__traceback__))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also inside a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(work)
    return asyncio.run(work)


def _run_in_thread(work: Coroutine[Any, Any, T]) -> T:
    interrupted = False

    async def watched() -> T:
        task = asyncio.ensure_future(work)
        while not task.done():
            await asyncio.wait([task], timeout=0.1)
            if interrupted:
                task.cancel()
        return task.result()

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(contextvars.copy_context().run, asyncio.run, watched()).result()
        finally:
            interrupted = True
