"""The one way to compile a loop: cached on disk, and free of the GIL for `thread_map`.

numba renews a cached kernel only when the kernel's own file changes, so a kernel and the
helpers that it calls stay in one file.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from lotwise.core.progress import logger

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fastmath but the promises of no NaN and no infinity: blanks are NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install nor the home folder can be written
        return cast(Function, numba.njit(**_OPTIONS)(function))


@cache
def _announce() -> None:
    logger.warning("Compiling for this machine. This takes a few seconds, on the first run only.")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("lotwise."):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
