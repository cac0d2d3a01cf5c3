"""The model file: a zip of JSON and arrays. The format is in docs/reference.md.

The saved names are the dataclasses' field names. Renaming a field therefore needs a new format
version, and a step in `read` that brings older files up to it.
"""

from typing import Any, TypeVar

from lotwise.core.archive import DAMAGE, read_header, read_state, write_archive
from lotwise.core.errors import LotwiseError, ModelFileError
from lotwise.core.files import PathLike
from lotwise.core.state import Arrays, pack, unpack
from lotwise.models.registry import FAMILIES, saved_types

FORMAT = "lotwise model"
FORMAT_VERSION = 1
Saved = TypeVar("Saved")


def write(path: PathLike, family: str, valuer: Any) -> None:
    arrays: Arrays = {}
    state = pack(valuer, arrays, "arrays")
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "family": family} | state.pop("provenance")
    write_archive(path, header, state, arrays)


def read(path: PathLike, kind: type[Saved]) -> Saved:
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        with file:
            header = read_header(file)
            _check_version(header, path)
            state, arrays = read_state(file)
        saved: Saved = unpack(kind, state | {"provenance": header}, arrays, {}, saved_types)
    except LotwiseError:
        raise
    except DAMAGE as error:
        raise ModelFileError(
            f"{path} is damaged, or is not a lotwise model ({error}). "
            "Copy it again, or make one with `lotwise fit`."
        ) from error
    return saved


def _check_version(header: dict[str, Any], path: PathLike) -> None:
    if header["format"] != FORMAT:
        raise ValueError("it names another format")
    if header["format_version"] > FORMAT_VERSION or header["family"] not in FAMILIES:
        raise ModelFileError(
            f"{path} was saved by a newer lotwise, as format version {header['format_version']} "
            f"with the model {header['family']!r}. This one reads up to version {FORMAT_VERSION}. "
            "Upgrade lotwise to open it."
        )
