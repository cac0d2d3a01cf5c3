"""A zip of JSON documents and arrays, which model files and run folders share. No pickle."""

import io
import json
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np

from lotwise.core.files import PathLike, replacing
from lotwise.core.state import Arrays

DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, LookupError, ValueError, TypeError, RuntimeError)
"""What reading or unpacking a damaged archive can raise."""


def write_archive(path: PathLike, header: dict[str, Any], state: Any, arrays: Arrays) -> None:
    # ZipInfo's fixed date gives the same content the same bytes.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1))
        archive.writestr(zipfile.ZipInfo("state.json"), json.dumps(state))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)


def read_header(file: BinaryIO) -> Any:
    with zipfile.ZipFile(file) as archive:
        return json.loads(archive.read("model.json"))


def read_state(file: BinaryIO) -> tuple[Any, Arrays]:
    """Each member is read whole, which is when its checksum is tested."""
    with zipfile.ZipFile(file) as archive:
        return json.loads(archive.read("state.json")), {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name.endswith(".npy")
        }
