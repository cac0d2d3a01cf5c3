"""Matching column names, whatever their case, spacing, punctuation or accents."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache


@lru_cache(maxsize=16_384)
def plain(name: str) -> str:
    """Lower-case letters and digits alone."""
    return re.sub(r"[\W_]", "", unaccented(name))


def unaccented(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).casefold().replace("ł", "l")
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def matching(name: str, names: Sequence[str]) -> str | None:
    """The name itself, or the only one that is spelt much like it."""
    if name in names:
        return name
    alike = [other for other in names if plain(name) and plain(other) == plain(name)]
    return alike[0] if len(alike) == 1 else None
