"""Writing a file so that an interruption leaves the old one whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lotwise.core.errors import LotwiseError, RunError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    check_output(path)
    target = Path(path).resolve()
    draft = target.with_name(f".lotwise-{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_output(path: PathLike, *inputs: object) -> None:
    """Refuse, before any long work, a path that cannot be written or that holds an input."""
    target = Path(path).resolve()
    if any(isinstance(source, str | os.PathLike) and Path(source).resolve() == target for source in inputs):
        raise LotwiseError(f"Writing {path} would replace an input. Choose another --out.")
    if os.path.exists(target) and not target.is_file():
        raise LotwiseError(f"Cannot write {path}: it is a folder or a device. Give a file's name.")
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise LotwiseError(f"Cannot write {path}: {folder} is not a folder that you can write to.")
