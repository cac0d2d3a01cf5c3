"""Cells as text, and as keys for matching."""

from collections.abc import Callable

import polars as pl

from lotwise.data.columns import blanks

BLANKS = (
    *("", "-", "--", "\u2013", "\u2014", "?", ".", "\\n", "na", "n/a", "n.a.", "nan", "null", "nat", "<na>"),
    *("#n/a", "#value!", "#div/0!", "#ref!", "#name?", "#num!", "#null!"),
)
_PADDING = " \t\r\n\x00\x1a\u00a0\u2007\u2009\u202f\u200b\u3000\ufeff"
YES = (
    "yes",
    "y",
    "true",
    "si",
    "verdadero",
    "ano",
    "pravda",
    "oui",
    "vrai",
    "ja",
    "wahr",
    "tak",
    "prawda",
    "sim",
    "verdadeiro",
)
NO = ("no", "n", "false", "falso", "ne", "nepravda", "non", "faux", "nein", "falsch", "nie", "fałsz", "nao")
FEW_CELLS = 256
MOST_REMEMBERED = 20_000
YES_NO = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")


def remembering(convert: Callable[[pl.Series], pl.Series]) -> Callable[[pl.Series], pl.Series]:
    """For a change of text, cell by cell. On a few cells, setting it up costs more than the work."""
    known: dict[str | None, str | None] = {}

    def converted(column: pl.Series) -> pl.Series:
        if len(column) > FEW_CELLS:
            return convert(column)
        cells = column.to_list()
        found = {cell: known.get(cell, ...) for cell in cells}
        if new := [cell for cell, outcome in found.items() if outcome is ...]:
            fresh = dict(zip(new, convert(pl.Series(new, dtype=pl.String)).to_list(), strict=True))
            if len(known) > MOST_REMEMBERED:
                known.clear()
            known.update({cell: outcome for cell, outcome in fresh.items() if len(cell or "") < 100})
            found |= fresh
        return pl.Series(column.name, [found[cell] for cell in cells], pl.String)

    return converted


@remembering
def cleaned(cells: pl.Series) -> pl.Series:
    """Trimmed, and null where blank. ="007" is how an export keeps a spreadsheet from dropping zeros."""
    cells = cells.str.strip_chars(_PADDING)
    if cells.str.starts_with('="').any():
        cells = cells.str.replace(r'^="([^"]*)"$', "$1")
    spellings = {spell(blank) for blank in BLANKS for spell in (str.lower, str.upper, str.title)}
    return cells.set(cells.is_in([*spellings, "NaN", "NaT"]).fill_null(False), None)


def is_plain(column: pl.Series) -> bool:
    """Whether it holds numbers, dates or text."""
    return not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration))


def text(column: pl.Series) -> pl.Series:
    """3.0 stored as a number is "3"."""
    if not is_plain(column):
        return blanks(len(column)).alias(column.name)
    if column.dtype == pl.String:
        return column
    cells = column.cast(pl.String)
    return cells.str.strip_suffix(".0") if column.dtype.is_float() else cells


def on_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert each different cell once, where that saves work."""
    sample = cells.gather_every(1 + len(cells) // 2000) if len(cells) > 2000 else cells
    if len(cells) <= FEW_CELLS or sample.n_unique() > 0.95 * len(sample):
        return convert(cells).alias(cells.name)
    distinct = cells.unique()
    converted = convert(distinct)
    return cells.replace_strict(distinct, converted, return_dtype=converted.dtype)


def keys(column: pl.Series) -> pl.Series:
    """Case, spacing, Latin accents, a final point, leading zeros and a trailing ".0" make no difference."""
    return on_distinct(text(column), _keys)


def labels(column: pl.Series) -> pl.Series:
    """As text, with one spelling for the cells that have the same key."""
    spelt = pl.DataFrame({"cell": text(column), "key": keys(column)})
    return spelt.select(pl.col("cell").min().over("key").alias(column.name)).to_series()


@remembering
def _keys(cells: pl.Series) -> pl.Series:
    key = pl.first()
    if cells.str.contains(r"[^\x00-\x7f]").any():
        key = key.str.normalize("NFKD").str.replace_all(r"([A-Za-z])\p{Mn}+", "$1")
    key = key.str.to_lowercase().str.replace_all(r"[\s\p{Cc}\p{Cf}]", "").str.strip_suffix(".")
    if cells.str.contains(r"^0|[0-9][.,][0-9]").any():
        key = key.str.replace(r"^0*([0-9]+?)([.,]0+)?$", "$1").str.replace(r"^([0-9]+),([0-9]+)$", "$1.$2")
    return cells.to_frame().select(key).to_series()


def is_yes_no(column: pl.Series) -> bool:
    """N, NE and NO are also points of the compass, so several words for no need one for yes."""
    if not is_plain(column) or column[:1000].n_unique() > 30:
        return False
    words = set(keys(column.unique().drop_nulls()))
    return bool(words) and words <= {*YES_NO, "0", "1"} and (len(words) == 1 or not words <= set(NO))


def as_ones_and_zeros(column: pl.Series) -> pl.Series:
    return keys(column).replace(YES_NO)
