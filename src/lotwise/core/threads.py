"""Work on several cores. How work is cut never depends on their number, so results don't."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_cores: ContextVar[int | None] = ContextVar("cores", default=None)


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _cores.get() or allowed or 1


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    token = _cores.set(count or _cores.get())
    try:
        yield
    finally:
        _cores.reset(token)


def thread_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map in order. The workers share out the cores, so nested maps don't oversubscribe."""
    workers = min(cores(), len(items))
    if workers <= 1:
        return [work(item) for item in items]
    with using_cores(cores() // workers):
        context = copy_context()
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda item: context.copy().run(work, item), items))


def blocks(count: int, size: int = 2048) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
