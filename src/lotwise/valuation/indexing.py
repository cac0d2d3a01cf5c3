"""From screened sales to a table of price indices."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri

from lotwise.core.arrays import Floats, Ints
from lotwise.core.errors import LotwiseError
from lotwise.features.homes import Layout, days, years
from lotwise.features.identity import Register
from lotwise.market import index
from lotwise.models.comparables.inputs import fit_inputs
from lotwise.models.comparables.market import fit_basis
from lotwise.numerics.nearest import tile_of_each

PERIODS = {"month": "1mo", "quarter": "1q", "year": "1y"}
SALES_A_PERIOD = 50
MOST_PERIODS = 400
SALES_A_TILE = 16
SHORTEST_HOLD_YEARS = 1.0
"""Quicker resales are mostly of homes that were done up in between."""
FEWEST_PAIRS = 20
SAME_AREA = 1.1
WHOLE = "(all)"
HEDONIC, REPEAT_SALES = "hedonic", "repeat sales"


@dataclass(frozen=True)
class Indices:
    table: pl.DataFrame
    """`method`, `segment`, `period` (its first day), `sales`, `index`, `low` and `high`."""
    period: str
    pairs: int

    def factors(self, dates: pl.Series, segments: pl.Series, as_of: pl.Series, method: str) -> Floats:
        """What moves a price from each date to `as_of`. Levels stand at the middles of their periods."""
        paths = self.table.filter(method=method).partition_by("segment", as_dict=True)
        known = segments.zip_with(
            segments.is_in([key for (key,) in paths]).fill_null(False), pl.Series([WHOLE])
        )
        factors, time = np.empty(len(dates)), years(dates)
        for (segment,), rows in known.to_frame("segment").with_row_index().group_by("segment"):
            path, at = paths[(segment,)], rows["index"].to_numpy()
            middles = (years(path["period"]) + years(path["period"].dt.offset_by(PERIODS[self.period]))) / 2
            levels = path["index"].log().to_numpy()
            factors[at] = np.exp(
                np.interp(years(as_of), middles, levels) - np.interp(time[at], middles, levels)
            )
        return factors


def fit_indices(sold: Register, layout: Layout, period: str | None = None, level: float = 0.9) -> Indices:
    """By segment too, if the sales have one. Without enough resales there is only the hedonic index."""
    dates = pl.Series(days(sold.homes.time))
    period, starts = _periods(dates, period)
    count, at = len(starts), (starts.search_sorted(dates, "right") - 1).to_numpy().astype(np.int64)
    segment = np.full(len(at), -1) if sold.homes.segment is None else sold.homes.segment
    codes = np.unique(segment[segment >= 0])
    names = [WHOLE, *(layout.labels[layout.segment or 0][code] for code in codes)]

    inputs = fit_inputs(sold.homes, layout)
    homes = inputs.describe(sold.homes)
    basis = fit_basis(homes, layout.level_counts[inputs.categories], inputs.parts, sold.log_price)
    design = basis.sparse_design(homes)
    controls = design[:, np.flatnonzero(basis.timeless(np.ones(design.shape[1])))]
    group = tile_of_each(homes.position, SALES_A_TILE).astype(np.int64) * (segment.max() + 2) + segment
    methods: dict[str, tuple[tuple[index.Evidence, index.Regression], Ints]] = {
        HEDONIC: (index.hedonic(at, count, controls, sold.log_price, group), np.arange(len(at)))
    }
    first, second = _pairs(sold, layout, at)
    if len(first) >= FEWEST_PAIRS:
        changes = sold.log_price[second] - sold.log_price[first]
        methods[REPEAT_SALES] = index.repeat_sales(at[first], at[second], count, changes), second

    elapsed, z, tables = (years(starts) - years(starts)[0])[1:], ndtri(0.5 + level / 2), []
    for method, (fit, sales) in methods.items():
        parts: list[Ints] = [np.flatnonzero(segment[sales] == code) for code in codes]
        for name, path, rows in zip(
            names, index.paths(*fit, elapsed, parts), [np.arange(len(sales)), *parts], strict=True
        ):
            ends = {
                end: 100 * np.exp(path.levels + side * z * path.deviations)
                for end, side in (("index", 0), ("low", -1), ("high", 1))
            }
            counts = np.bincount(at[sales[rows]], minlength=count)
            tables.append(
                pl.DataFrame({"method": method, "segment": name, "period": starts, "sales": counts, **ends})
            )
    return Indices(pl.concat(tables).with_columns(pl.col(pl.Float64).round(3)), period, len(first))


def _periods(dates: pl.Series, asked: str | None) -> tuple[str, pl.Series]:
    """Unasked, the finest period that has enough sales in most of them."""
    usable = []
    for period in [asked] if asked else PERIODS:
        cut = dates.dt.truncate(PERIODS[period])
        starts = pl.date_range(cut.sort()[0], cut.sort()[-1], PERIODS[period], eager=True)
        if 2 <= len(starts) <= MOST_PERIODS:
            usable.append((period, starts))
            if (cut.unique_counts() >= SALES_A_PERIOD).sum() > len(starts) / 2:
                break
    if not usable:
        raise LotwiseError(
            f"The sales run from {dates.min()!s} to {dates.max()!s}, and an index needs from 2 to "
            f"{MOST_PERIODS} {asked or 'month'}s. Change --period, or the sales."
        )
    # Two or three years make a poor index, however few the sales.
    return next((each for each in reversed(usable) if len(each[1]) > 3), usable[0])


def _pairs(sold: Register, layout: Layout, period: Ints) -> tuple[Ints, Ints]:
    """Consecutive sales of one property, unless it was flipped or its area changed."""
    order = np.lexsort((sold.homes.time, sold.owner))
    first, second = order[:-1], order[1:]
    kept = (sold.owner[first] == sold.owner[second]) & (period[first] != period[second])
    kept &= sold.homes.time[second] - sold.homes.time[first] >= SHORTEST_HOLD_YEARS
    if layout.area is not None:
        area = sold.homes.attributes[:, layout.area]
        kept &= ~(np.abs(np.log(area[second] / area[first])) > np.log(SAME_AREA))
    return first[kept], second[kept]
