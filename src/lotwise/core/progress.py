"""Progress goes to the `lotwise` logger; the command line draws it as a bar."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("lotwise")
_enclosing: ContextVar[tuple[str, float, float]] = ContextVar("enclosing", default=("", 0.0, 1.0))


@contextmanager
def stage(name: str, start: float, end: float) -> Iterator[None]:
    """A step that takes from `start` to `end` of the enclosing step, or of the whole job."""
    outer, begun, span = _enclosing.get()
    name = f"{outer}: {name.lower()}" if outer else name
    logger.info(name, extra={"done": begun + span * start})
    token = _enclosing.set((name, begun + span * start, span * (end - start)))
    try:
        yield
    finally:
        _enclosing.reset(token)
