"""The lists that a person goes through after a run: doubts, a random sample, large changes and loans."""

import numpy as np
import polars as pl

from lotwise.core.settings import AppraiseSettings
from lotwise.valuation.valuer import Valuer

QUEUE, SAMPLE, CHANGES, LOANS = "Review queue", "Random sample", "Largest changes", "Loans"
MOST_LISTED = 1000
SAMPLED = 25


def review_sheets(
    valuer: Valuer, values: pl.DataFrame, side: pl.DataFrame, settings: AppraiseSettings
) -> dict[str, pl.DataFrame]:
    """`side` may have each property's `previous` value and `loan`."""
    label, value = pl.nth(0), pl.col("value")
    if values.columns[0] in ("previous", "loan", "change", "percent", "ltv", "chance_past_limit"):
        values = values.rename({values.columns[0]: "id"})
    by_doubt = [value.is_not_null(), pl.col("confidence") != "low", -pl.col("fsd"), label]
    drawn = np.random.default_rng(settings.seed).permutation(values.height)[:SAMPLED]
    sheets = {
        QUEUE: values.sort(by_doubt).head(MOST_LISTED),
        SAMPLE: values.sort(values.columns)[np.sort(drawn)],
    }
    if "previous" in side.columns:
        both = values.with_columns(side["previous"]).filter(pl.col("previous") > 0, value.is_not_null())
        ratio = value / pl.col("previous")
        both = both.with_columns(change=value - pl.col("previous"), percent=(100 * (ratio - 1)).round(2))
        sheets[CHANGES] = both.sort(-ratio.log().abs(), label).head(MOST_LISTED)
    if "loan" in side.columns:
        loans = values.with_columns(side["loan"]).filter(pl.col("loan") > 0)
        ltv = 100 * loans["loan"] / loans["value"]
        chance = valuer.calibration.chance_below(
            (ltv / settings.ltv_limit).log().to_numpy(), loans["fsd"].to_numpy()
        )
        loans = loans.with_columns(
            ltv=ltv.round(2), chance_past_limit=pl.Series(100 * chance, nan_to_null=True).round(1)
        )
        sheets[LOANS] = loans.sort(-pl.col("chance_past_limit"), -pl.col("ltv"), label)
    return sheets
