"""The one map over independent work. Where a task runs changes no result."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lotwise.core.files import check_output
from lotwise.core.settings import ReadSettings
from lotwise.core.threads import cores, thread_map, using_cores
from lotwise.run.cluster import Cluster
from lotwise.run.folder import Done, Keeping, keep, key_of, recall

Item = TypeVar("Item")
Result = TypeVar("Result")
FEWEST_TO_SHARE = 4
"""With fewer tasks than this, sending what they share costs more than it saves."""
MOST_SIDE_BY_SIDE = 8


@dataclass(frozen=True)
class Runner:
    cluster: Cluster | None = None
    folder: Path | None = None


_HERE = Runner()
_runner: ContextVar[Runner] = ContextVar("runner", default=_HERE)
_elsewhere: ContextVar[list[float] | None] = ContextVar("elsewhere", default=None)


@contextmanager
def _holding(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def running(settings: ReadSettings) -> Iterator[None]:
    """Follow `jobs`, `cluster` and `run_dir` within the block."""
    with ExitStack() as stack:
        stack.enter_context(using_cores(settings.jobs))
        if _runner.get() is _HERE and (settings.cluster or settings.run_dir):
            if settings.run_dir:
                check_output(settings.run_dir / "any.task")
            cluster = stack.enter_context(Cluster(settings.cluster)) if settings.cluster else None
            stack.enter_context(_holding(_runner, Runner(cluster, settings.run_dir)))
        yield


def task_map(
    work: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    sizes: Sequence[float] | None = None,
    keeping: Keeping | None = None,
    shared: object = None,
) -> list[Result]:
    """Call `work(*task)`, or `work(shared, *task)`, for each task. The largest start first.

    With `keeping`, results are taken from the run folder and added to it. Within a task, all is local.
    """
    runner, weights = _runner.get(), sizes or [0.0] * len(tasks)
    folder = runner.folder if keeping else None
    keys = [key_of(work, task) for task in tasks] if folder else []
    done = {
        at: found
        for at, key in enumerate(keys)
        if folder and keeping and (found := recall(folder, key, keeping))
    }
    left = sorted(set(range(len(tasks))) - set(done), key=lambda at: (-weights[at], at))
    borrowed, timed = list(done), partial(_timed, work)

    def finish(at: int, outcome: Done) -> None:
        if folder:
            keep(folder, keys[at], outcome)
        done[at] = outcome

    if runner.cluster and (shared is None or len(left) >= FEWEST_TO_SHARE):
        for index, outcome in runner.cluster.run(
            timed, [tasks[at] for at in left], [weights[at] for at in left], shared
        ):
            finish(left[index], outcome)
        borrowed += left
    else:
        first = () if shared is None else (shared,)
        with _holding(_runner, _HERE):
            thread_map(lambda at: finish(at, timed(*first, *tasks[at])), left)
    if (ledger := _elsewhere.get()) is not None:
        ledger.extend(done[at].seconds for at in borrowed)
    return [done[at].result for at in range(len(tasks))]


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work that hands out tasks. Locally each has all the cores in turn; a cluster takes several."""
    cluster = _runner.get().cluster
    if cluster is None:
        return [work(item) for item in items]
    with using_cores(max(1, min(cluster.slots + 1, MOST_SIDE_BY_SIDE, len(items)))):
        return thread_map(work, items)


@contextmanager
def metered() -> Iterator[Callable[[], float]]:
    """Gives the CPU seconds of the block so far, with those of tasks that were sent away or recalled."""
    clock = time.thread_time if cores() == 1 else time.process_time
    start, ledger = clock(), list[float]()
    with _holding(_elsewhere, ledger):
        yield lambda: clock() - start + sum(ledger)


def _timed(work: Callable[..., Any], *arguments: Any) -> Done:
    with metered() as seconds:
        return Done(work(*arguments), seconds())
