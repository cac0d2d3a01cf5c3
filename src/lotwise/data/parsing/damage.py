"""What a spreadsheet does to cells that it misreads. The true value is lost for good."""

import polars as pl

from lotwise.data.parsing.dates import month_number

_MONTH = r"[^0-9\s./\-]{3,4}"
_WITH_MONTH = (
    rf"^(?:[0-9]{{1,2}}[-./] ?({_MONTH})\.?|({_MONTH})[-./] ?[0-9]{{2}}|[0-9]{{1,2}}\.([IVX]{{1,4}})"
    rf"|([IVX]{{1,4}})\.[0-9]{{2}})$"
)
_WHOLE_DATE = r"^([0-9]{4}-[0-9]{2}-[0-9]{2}( 00:00:00)?|[0-9]{1,2}[./][0-9]{1,2}[./][0-9]{4})$"


def turned_to_dates(cells: pl.Series) -> pl.Series:
    """Decimals such as 1.28 or 1.04, which became "Jan.28" or "01.Apr" in some language."""
    word = cells.str.extract_groups(_WITH_MONTH).struct.unnest().select(pl.coalesce(pl.all())).to_series()
    words = word.drop_nulls().unique()
    are_months = len(words) >= 4 or all(month_number(each) or not each.isascii() for each in words)
    return ((word.is_not_null() & are_months) | cells.str.contains(_WHOLE_DATE)).fill_null(False)


def lost_digits(cells: pl.Series) -> pl.Series:
    """Long ids that became 7.1293E+09."""
    parts = cells.str.extract_groups(r"^[0-9][.,]([0-9]+)[Ee]\+([0-9]{2})$").struct.unnest()
    return (parts[:, 0].str.len_chars() + 1 < parts[:, 1].cast(int)).fill_null(False)
