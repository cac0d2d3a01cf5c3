"""How close values came to prices, and how often their ranges held."""

import polars as pl


def accuracy() -> list[pl.Expr]:
    """Aggregates over `price`, `value`, `low` and `high`. Errors and shares are in percent.

    Only the hit rate counts the rows without a value.
    """
    price, value = pl.col("price"), pl.col("value")
    ratio = value / price
    error = 100 * (ratio - 1).abs()
    return [
        pl.len().alias("sales"),
        (100 * value.is_not_null().mean()).alias("hit_rate"),
        error.median().alias("mdape"),
        error.mean().alias("mape"),
        (100 * (error <= 10 + 1e-9).mean()).alias("within_10"),
        (100 * (error <= 20 + 1e-9).mean()).alias("within_20"),
        ratio.median().alias("median_ratio"),
        ratio.log().pow(2).mean().sqrt().alias("log_rmse"),
        (100 * price.is_between(pl.col("low"), pl.col("high")).mean()).alias("coverage"),
        (100 * ((pl.col("high") - pl.col("low")) / value).median()).alias("width"),
    ]
