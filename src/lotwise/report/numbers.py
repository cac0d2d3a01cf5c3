"""The report's tables. Each is small whatever the size of the market."""

import numpy as np
import polars as pl

from lotwise.features.homes import Encoder

MOST_POINTS = 3000
MOST_CELLS_ACROSS = 80
MOST_PLACES = 25
ERROR_PERCENT = 100 * (pl.col("value") / pl.col("price") - 1)


def money(amount: float) -> str:
    """To three figures, and in no currency, since the file names none."""
    rounded = float(f"{amount:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def exact(amount: float, sign: str = "") -> str:
    """To the unit, or for small amounts such as a week's rent to two places."""
    return f"{amount:{sign},.{0 if abs(amount) >= 100 or not amount else 2}f}"


def figure(number: float | None) -> str:
    """Years keep their four digits, and small numbers their first three."""
    if number is None:
        return ""
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e12 else f"{number:.4g}"


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    return (
        figure(value)
        if isinstance(value, float | None)
        else f"{value:,}"
        if isinstance(value, int)
        else str(value)
    )


def scatter(tested: pl.DataFrame, most: int = MOST_POINTS) -> pl.DataFrame:
    valued = tested.drop_nulls("value").sort("value", "price")
    outcome = pl.when(pl.col("low").is_null()).then(pl.lit("Training sale"))
    outcome = outcome.when(pl.col("price").is_between("low", "high")).then(pl.lit("Inside its range"))  # type: ignore[assignment]
    return valued.gather_every(1 + max(0, valued.height - 1) // most).select(
        pl.col("value", "price").round_sig_figs(4), outcome=outcome.otherwise(pl.lit("Outside its range"))
    )


def error_histogram(tested: pl.DataFrame, step: float = 4.0, limit: float = 60.0) -> pl.DataFrame:
    """Errors past the limit join the end bars."""
    middle = ((ERROR_PERCENT.clip(-limit, limit) / step).round() * step + 0.0).alias("middle")
    counts = tested.drop_nulls("value").group_by(middle).len("sales").sort("middle")
    return counts.select("sales", start=pl.col("middle") - step / 2, end=pl.col("middle") + step / 2)


def on_map(encoder: Encoder, rows: pl.DataFrame, figure: pl.Series) -> pl.DataFrame:
    east, north, _ = encoder.positions(rows).T
    return pl.DataFrame({"east": east, "north": north, "figure": figure}).fill_nan(None).drop_nulls()


def map_bounds(points: pl.DataFrame) -> tuple[float, float, float]:
    """A square's west and south edges and its side, in km. A few strays don't stretch it."""
    least, most = np.quantile(points.select("east", "north").to_numpy(), [0.001, 0.999], axis=0)
    side = max(1.12 * float((most - least).max()), 0.2)
    west, south = (least + most - side) / 2
    return float(west), float(south), side


def map_cells(points: pl.DataFrame, bounds: tuple[float, float, float]) -> pl.DataFrame:
    """The median figure in each square cell."""
    west, south, side = bounds
    across = int(np.clip(np.sqrt(points.height), 24, MOST_CELLS_ACROSS))
    size = side / across
    cells = points.with_columns(x=(pl.col("east") - west) // size, y=(pl.col("north") - south) // size)
    cells = cells.filter(pl.all_horizontal(pl.col("x", "y").is_between(0, across - 1)))
    medians = cells.group_by("x", "y").agg(
        pl.col("figure").median().round_sig_figs(3), pl.len().alias("homes")
    )
    edges = {f"{axis}{end}": ((pl.col(axis) + end) * size).round(4) for axis in "xy" for end in (0, 1)}
    return medians.sort("x", "y").select("figure", "homes", **edges)


def by_place(places: pl.Series, figure: pl.Series) -> pl.DataFrame:
    """The median figure in the places with the most rows."""
    rows = pl.DataFrame({"place": places, "figure": figure}).drop_nulls()
    medians = rows.group_by("place").agg(pl.col("figure").median().round_sig_figs(3), pl.len().alias("homes"))
    return medians.sort("homes", "place", descending=[True, False]).head(MOST_PLACES)
