"""`index`: constant-quality price indices."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from lotwise.api.steps import inputs, planned, reviewed, write_page
from lotwise.core.errors import LotwiseError
from lotwise.core.files import PathLike, check_output
from lotwise.core.settings import IndexSettings, checked
from lotwise.core.threads import using_cores
from lotwise.data.columns import blanks
from lotwise.data.parsing.text import keys
from lotwise.data.reading.sources import Source, read_table
from lotwise.data.writing import check_format, write_table
from lotwise.features.homes import fit_encoder
from lotwise.features.identity import register_of
from lotwise.intake.review import Review
from lotwise.intake.sales import examine
from lotwise.valuation.indexing import FEWEST_PAIRS, PERIODS, REPEAT_SALES, Indices, fit_indices


@dataclass(frozen=True)
class PriceIndex:
    table: pl.DataFrame
    """A row for each method, segment and period. The first period is 100."""
    period: str
    pairs: int
    adjusted: pl.DataFrame
    """A row for each row of the sales, with its price moved to one date."""
    excluded: pl.DataFrame
    files: dict[str, Path]


def index(
    sales: Source, out: PathLike | None = None, adjusted: PathLike | None = None, **settings: Any
) -> PriceIndex:
    """Hedonic and repeat-sales indices. `out` gets them and a report, and `adjusted` time-adjusted prices."""
    chosen = checked(IndexSettings, settings)
    files = planned(out, ("index.csv", "excluded.csv", "report.html"), inputs(sales, chosen))
    if adjusted is not None:
        check_format(adjusted, has_points=False)
        check_output(adjusted, *inputs(sales, chosen))
    with using_cores(chosen.jobs), threadpool_limits(1, "blas"):
        review = reviewed(examine(read_table(sales, chosen.encoding), chosen), chosen)
        roles, kept = review.roles, review.kept
        if not roles.date:
            raise LotwiseError(
                f"An index needs dates, and {review.sales.table.name} has none. Name them with --date."
            )
        encoder = fit_encoder(kept, roles)
        indices = fit_indices(register_of(kept, encoder), encoder.layout, chosen.period, chosen.level)
    found = PriceIndex(
        indices.table,
        indices.period,
        indices.pairs,
        _adjusted(review, indices, chosen),
        review.sheet(),
        files,
    )
    if files:
        from lotwise.report.studies import index_page

        write_table(found.table, files["index"])
        write_table(found.excluded, files["excluded"])
        write_page(index_page(review, indices, chosen.level), files["report"])
    if adjusted is not None:
        write_table(found.adjusted, adjusted)
        files["adjusted"] = Path(adjusted)
    return found


def _adjusted(review: Review, indices: Indices, settings: IndexSettings) -> pl.DataFrame:
    roles, frame, method = review.roles, review.sales.frame, settings.method.replace("-", " ")
    if method == REPEAT_SALES and indices.pairs < FEWEST_PAIRS:
        raise LotwiseError(
            f"A repeat-sales index needs {FEWEST_PAIRS} pairs of sales, and there are {indices.pairs}."
        )
    dates, periods = frame[str(roles.date)], indices.table["period"]
    as_of = pl.Series([settings.as_of or review.kept[dates.name].max()])
    if not periods[0] <= as_of[0] < periods[-1:].dt.offset_by(PERIODS[indices.period])[0]:
        raise LotwiseError(
            f"--as-of {as_of[0]} is outside the index, whose periods start from {periods[0]} to "
            f"{periods[-1]}."
        )
    names = indices.table["segment"].unique()
    segments = (
        keys(frame[roles.segment]).replace(keys(names), names) if roles.segment else blanks(frame.height)
    )
    factor = pl.Series(indices.factors(dates, segments, as_of, method), nan_to_null=True)
    known = frame.select(
        *([pl.col(roles.id).alias("id")] if roles.id else []),
        row=review.sales.rows,
        date=dates,
        price=roles.price,
        as_of=as_of[0],
        factor=factor.round(6),
        adjusted_price=(pl.col(roles.price) * factor).round_sig_figs(7),
    )
    every = pl.int_range(1, review.sales.table.frame.height + 1, eager=True).to_frame("row")
    reasons = review.verdicts(are_excluded=True).select("row", screened="reason").unique("row", keep="first")
    return every.join(known, "row", "left", maintain_order="left").join(
        reasons, "row", "left", maintain_order="left"
    )
