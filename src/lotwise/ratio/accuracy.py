"""How close values came to prices, and how often their ranges held."""

import polars as pl

WITHIN = (2, 5, 10, 15, 20)


def accuracy() -> list[pl.Expr]:
    """Aggregates over `price`, `value`, `low`, `high` and `fsd`. Errors and shares are in percent.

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
        (100 * (ratio > 1.2 + 1e-9).mean()).alias("over_20"),
        ratio.median().alias("median_ratio"),
        pl.col("fsd").pow(2).mean().sqrt(),
        ratio.log().pow(2).mean().sqrt().alias("log_rmse"),
        (100 * price.is_between(pl.col("low"), pl.col("high")).mean()).alias("coverage"),
        (100 * ((pl.col("high") - pl.col("low")) / value).median()).alias("width"),
    ]


def all_measures() -> list[pl.Expr]:
    """As `accuracy`, and more, but on `estimate`, which may be negative. Log figures skip those that are.

    R² is one less the squared error over the prices' variance, and `r2_correlation` the squared correlation.
    """
    estimate = pl.col("estimate")
    price = pl.when(estimate.is_not_null()).then("price")
    ratio = estimate / price
    error = 100 * (ratio - 1).abs()
    measures = {
        "mdape": error.median(),
        "mape": error.mean(),
        **{f"within_{bound}": 100 * (error <= bound + 1e-9).mean() for bound in WITHIN},
        "mean_ratio": ratio.mean(),
        "median_ratio": ratio.median(),
        "cod": 100 * (ratio - ratio.median()).abs().mean() / ratio.median(),
    }
    logs = [pl.when(estimate > 0).then(column.log()) for column in (estimate, price)]
    for prefix, (guess, truth) in (("", (estimate, price)), ("log_", logs)):
        squared = (guess - truth).pow(2).mean()
        covariance = ((guess - guess.mean()) * (truth - truth.mean())).mean()
        measures |= {
            f"{prefix}mse": squared,
            f"{prefix}rmse": squared.sqrt(),
            f"{prefix}mae": (guess - truth).abs().mean(),
            f"{prefix}r2": pl.when(truth.var() > 0).then(1 - squared / truth.var(ddof=0)),
            f"{prefix}r2_correlation": covariance**2 / (guess.var(ddof=0) * truth.var(ddof=0)),
        }
    log_error = 100 * (logs[0] / logs[1] - 1).abs()
    measures |= {f"log_within_{bound}": 100 * (log_error <= bound).mean() for bound in (2, 5, 8, 10, 15, 20)}
    shared = {each.meta.output_name(): each for each in accuracy()}
    return [
        shared["sales"],
        *(e.alias(name) for name, e in measures.items()),
        *(shared[n] for n in ("coverage", "width", "hit_rate")),
    ]
