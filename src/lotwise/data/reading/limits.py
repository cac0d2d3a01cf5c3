"""The largest input that lotwise takes. Each limit is tested before the work that it guards."""

import io
import zipfile

from lotwise.core.errors import LotwiseError

LIMITS = {
    "rows": 20_000_000,
    "columns": 2_000,
    "cells": 400_000_000,
    "cells in a sheet": 100_000_000,
    "characters in a cell": 131_072,
    "bytes, unpacked": 2**31,
}


def past_limit(what: str, name: str) -> LotwiseError:
    return LotwiseError(
        f"{name} is past the limit of {LIMITS[what]:,} {what}. Cut it down, or split it by region."
    )


def check_limit(what: str, count: int, name: str) -> None:
    if count > LIMITS[what]:
        raise past_limit(what, name)


def check_shape(rows: int, columns: int, name: str) -> None:
    for what, count in (("rows", rows), ("columns", columns), ("cells", rows * columns)):
        check_limit(what, count, name)


def opened_zip(content: bytes, name: str) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_limit("bytes, unpacked", sum(member.file_size for member in archive.infolist()), name)
    return archive
