"""Errors that a user can fix. Each names the cause and the fix."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class LotwiseError(ValueError):
    """A mistake in the input or the settings. The command line exits 2 on it."""


class TooFewSalesError(LotwiseError):
    """The sales cannot support a model."""


class DeclinedError(LotwiseError):
    """A model family cannot model this market."""


class ModelFileError(LotwiseError):
    """A model file is damaged, foreign or from a newer lotwise."""


class RunError(LotwiseError):
    """The disk or the cluster failed, which is no fault of the input."""


class LotwiseWarning(UserWarning):
    """Something that the user should know, though the work went on."""


def quoted(names: Iterable[object], most: int = 12) -> str:
    listed = [repr(str(name)[:60]) for name in names]
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def suggestion(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {quoted(known, 30)}."


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
