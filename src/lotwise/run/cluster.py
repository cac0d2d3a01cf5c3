"""Running tasks on Dask. Inputs and results travel with them, so workers need no shared files."""

import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from threading import Lock
from typing import Any

from threadpoolctl import threadpool_limits

from lotwise.core.errors import RunError
from lotwise.core.extras import optional
from lotwise.core.threads import using_cores
from lotwise.run.folder import code_digest

WAIT_SECONDS = 30


class Cluster:
    def __init__(self, address: str) -> None:
        self.dask = optional("distributed", "cluster", "--cluster")
        try:
            self.client = self.dask.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RunError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
            ) from error
        self._shared: tuple[Any, Any] = (None, None)
        self._lock = Lock()

    def __enter__(self) -> "Cluster":
        try:
            self.client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError as error:
            self.client.close()
            raise RunError("The scheduler has no workers. Start some with `dask worker ADDRESS`.") from error
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    @property
    def slots(self) -> int:
        return int(sum(self.client.nthreads().values()))

    def run(
        self, work: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], sizes: Sequence[float], shared: Any
    ) -> Iterator[tuple[int, Any]]:
        """Each task's number and result, as it finishes. `shared` is sent once for all of them."""
        with self._lock, warnings.catch_warnings():
            # Data that is sent inside a task outlives a worker, which scattered data does not.
            warnings.filterwarnings("ignore", "Sending large graph")
            if shared is not None and self._shared[0] is not shared:
                self._shared = shared, self._submit(_first, _Sealed((shared,)))
            first = () if shared is None else (self._shared[1],)
            futures = {
                self._submit(_on_worker, code_digest(), _Sealed((work, *task)), *first, priority=size): at
                for at, (task, size) in enumerate(zip(tasks, sizes, strict=True))
            }
        try:
            for future in self.dask.as_completed(futures, loop=self.client.loop):
                yield futures.pop(future), future.result()
        except (self.dask.KilledWorker, self.dask.CancelledError, OSError) as error:
            raise RunError(
                f"The cluster lost a task ({type(error).__name__}). See that the scheduler is up, "
                "and that each "
                "worker has the memory for a whole fit. With --run-dir, finished tasks are kept."
            ) from error

    def _submit(self, *call: Any, priority: float = 0) -> Any:
        return self.client.submit(
            *call, key=f"lotwise-{uuid.uuid4().hex}", priority=priority, fifo_timeout="1h"
        )


class _Sealed:
    """Keeps Dask from walking through the arguments in search of tasks."""

    def __init__(self, contents: tuple[Any, ...]) -> None:
        self.contents = contents


def _first(sealed: _Sealed) -> Any:
    return sealed.contents[0]


def _on_worker(digest: str, sealed: _Sealed, *first: Any) -> Any:
    """Dask gives a worker a thread for each core, so a task keeps to one."""
    if digest != code_digest():
        raise RunError(
            "A worker has other versions of lotwise or its libraries. Install the same everywhere."
        )
    threadpool_limits(1, "blas")
    work, *arguments = sealed.contents
    with using_cores(1):
        return work(*first, *arguments)
