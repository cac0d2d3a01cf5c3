"""The run folder: each finished task is one file, named by a hash of all that it was made from.

A file is written beside its place and then renamed, so a kill, a full disk or a second run leaves no half.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from lotwise.core.archive import DAMAGE, read_header, read_state, write_archive
from lotwise.core.state import Arrays, Concrete, pack, unpack


class Keeping(NamedTuple):
    """How to load a task's result, which is a dataclass."""

    kind: type
    types_of: Callable[[str], Concrete]


class Done(NamedTuple):
    result: Any
    seconds: float
    """Of CPU, wherever and whenever they were spent."""


@cache
def code_digest() -> str:
    """Of lotwise's source and its numerical libraries' versions, since other code may give other results."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    libraries = [version(name) for name in ("numpy", "scipy", "numba", "lightgbm")]
    return hashlib.sha256(
        "".join([*(path.read_text("utf-8") for path in sources), *libraries]).encode()
    ).hexdigest()


def key_of(work: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    def described(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return [
                str(value.dtype),
                value.shape,
                hashlib.sha256(np.ascontiguousarray(value).data).hexdigest(),
            ]
        if isinstance(value, BaseModel):
            return value.model_dump()
        if isinstance(value, np.generic):
            return value.item()
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return repr(value)

    task = [code_digest(), work.__module__, work.__qualname__, arguments]
    return hashlib.sha256(json.dumps(task, default=described, sort_keys=True).encode()).hexdigest()


def recall(folder: Path, key: str, keeping: Keeping) -> Done | None:
    """A file that is missing or damaged only means that the task is run again."""
    try:
        with open(folder / f"{key}.task", "rb") as file:
            header = read_header(file)
            result = unpack(keeping.kind, *read_state(file), {}, keeping.types_of)
        return Done(result, header["seconds"]) if header["key"] == key else None
    except DAMAGE:
        return None


def keep(folder: Path, key: str, done: Done) -> None:
    arrays: Arrays = {}
    state = pack(done.result, arrays, "arrays")
    header = {"format": "lotwise task", "format_version": 1, "key": key, "seconds": done.seconds}
    write_archive(folder / f"{key}.task", header, state, arrays)
