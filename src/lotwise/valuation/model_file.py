"""The model file: a zip of JSON and arrays. The format is in docs/reference.md.

The saved names are the dataclasses' field names. Renaming a field therefore needs a new format
version, and a step in `read` that brings older files up to it.
"""

import io
import json
import zipfile
import zlib
from typing import Any, TypeVar

import numpy as np

from lotwise.core.errors import LotwiseError, ModelFileError
from lotwise.core.files import PathLike, replacing
from lotwise.core.state import Arrays, pack, unpack
from lotwise.models.registry import FAMILIES, family_named

FORMAT = "lotwise model"
FORMAT_VERSION = 1
Saved = TypeVar("Saved")


def write(path: PathLike, family: str, valuer: Any) -> None:
    arrays: Arrays = {}
    state = pack(valuer, arrays, "arrays")
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "family": family} | state.pop("provenance")
    # ZipInfo's fixed date gives the same model the same bytes.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1))
        archive.writestr(zipfile.ZipInfo("state.json"), json.dumps(state))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)


def read(path: PathLike, kind: type[Saved]) -> Saved:
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read("model.json"))
            _check_version(header, path)
            state = json.loads(archive.read("state.json")) | {"provenance": header}
            # Each member is read whole, which is when its checksum is tested.
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        saved: Saved = unpack(kind, state, arrays, {}, lambda name: family_named(name).saved_types)
    except LotwiseError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
    ) as error:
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
