"""CSV and its kin. polars would pad a short row in silence, so rows are split here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice

from lotwise.core.errors import LotwiseError
from lotwise.data.reading.grid import HEAD_ROWS, UNIT_SEPARATOR, name_count, table_from_rows
from lotwise.data.reading.limits import LIMITS, past_limit
from lotwise.data.reading.table import Table

SEPARATORS = "\t;|,"
"""A comma comes last, since a file with another separator often has commas too."""
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251"),
)


def read_delimited(content: bytes, name: str, encoding: str | None) -> Table:
    lines, encoding = content.count(b"\n") or content.count(b"\r"), encoding or detected_encoding(content)
    with decoding(name, encoding):
        return table_from_rows(
            split_rows(io.TextIOWrapper(io.BytesIO(content), encoding, newline=""), name), lines, name
        )


def detected_encoding(content: bytes) -> str | None:
    import chardet

    return chardet.detect(content, max_bytes=1 + len(content), include_encodings=ENCODINGS)["encoding"]


@contextmanager
def decoding(name: str, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise LotwiseError(
            f"Cannot read {name} as {encoding} text. Name its encoding with --encoding, "
            "or save it as 'CSV UTF-8'."
        ) from error


def split_rows(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    head = list(islice(text, HEAD_ROWS))
    head[:1] = [first.removeprefix("\ufeff") for first in head[:1]]
    separator = max(SEPARATORS, key=lambda candidate: _fitness([line[:100_000] for line in head], candidate))
    if head and (stated := re.fullmatch(r'"?sep=(.)"?\s*', head[0], re.IGNORECASE)):
        separator, head[0] = stated[1], "\n"
    lines = chain(head, text)
    quoted: list[str] = []
    feed = iter(lambda: quoted.pop() if quoted else next(lines, None), None)
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    longest, start = LIMITS["characters in a cell"], 0
    try:
        for line in lines:
            start += 1
            if '"' in line or len(line) > longest:
                quoted.append(line)
                yield UNIT_SEPARATOR.join(next(reader))
            else:
                yield line.replace(separator, UNIT_SEPARATOR)
    except csv.Error as error:
        if "field limit" in str(error):
            raise LotwiseError(
                f"{past_limit('characters in a cell', f'Line {start} of {name}')} Or close a quote left "
                "open there."
            ) from error
        raise LotwiseError(
            f"Cannot read line {start} of {name}: a quote is left open, or is not at the end of its cell."
        ) from error


def _fitness(head: list[str], separator: str) -> float:
    """The right separator gives most rows one width, and splits the header into many names."""
    whole_cell = rf'(?<![^{separator}\r\n])"(?:[^"]|"")*+"(?![^{separator}\r\n])'
    lines = re.sub(whole_cell, lambda cell: " ".join(cell[0].split()), "".join(head)).splitlines(
        keepends=True
    )
    rows = [
        re.sub(r'"[^"]*"', lambda cell: cell[0].replace(separator, " "), line).split(separator)
        for line in lines
        if line.strip()
    ]
    if not rows:
        return 0.0
    width, count = Counter(map(len, rows)).most_common(1)[0]
    names = max(name_count(row) for row in rows if abs(len(row) - width) <= 1)
    return count * names * (names > 1)
