"""A ratio study: every statistic, overall and by stratum, trimmed and untrimmed, with its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lotwise.core.arrays import Flags, Floats, Ints
from lotwise.core.settings import Standard
from lotwise.core.threads import thread_map
from lotwise.ratio import chasing
from lotwise.ratio.standards import EDITIONS, STRATUM_SLACK, ranges_for, verdict
from lotwise.ratio.statistics import FEWEST_FOR_VEI, Figure, Sample, sample_of

OVERALL, DECILE = "(all)", "(price decile)"
SALES_FOR_DECILES = 100
SCHEMA = pl.Schema(
    dict.fromkeys(("by", "stratum"), pl.String)
    | {"trimmed": pl.Boolean, "sales": pl.Int64, "measure": pl.String}
    | dict.fromkeys(("estimate", "low", "high", "least", "most"), pl.Float64)
    | {"verdict": pl.String}
)


@dataclass(frozen=True)
class Study:
    statistics: pl.DataFrame
    """A row for each stratum, measure, and trimmed or not."""
    value_groups: pl.DataFrame
    """The median ratio in each of the VEI's groups."""
    screens: list[chasing.Sign]
    is_trimmed: Flags
    standard: Standard
    level: float

    def overall(self, trimmed: bool = False) -> dict[str, dict[str, Any]]:
        return {row["measure"]: row for row in self.statistics.filter(by=OVERALL, trimmed=trimmed).to_dicts()}


def study(
    estimate: Floats,
    price: Floats,
    strata: Sequence[pl.Series],
    standard: Standard,
    level: float | None = None,
) -> Study:
    """Each stratum is trimmed by its own fences."""
    edition, ranges = EDITIONS[standard.edition], ranges_for(standard.edition, standard.property_class)
    level = level or edition.level
    whole = sample_of(estimate, price, level)

    def judged(group: tuple[str, str, Ints]) -> list[tuple[Any, ...]]:
        by, stratum, rows = group
        kept = rows[~outliers(estimate[rows] / price[rows], standard.trim, edition.most_trimmed)]
        # Cutting by price makes even perfect values look regressive, so deciles get no verdict.
        limits = {} if by == DECILE else dict(ranges)
        if by not in (OVERALL, DECILE):
            limits["relative_median"] = (1 - STRATUM_SLACK, 1 + STRATUM_SLACK)
        lines = []
        for is_trimmed, chosen in ((False, rows), (True, kept)):
            figures = sample_of(estimate[chosen], price[chosen], level).figures()
            if by != OVERALL:
                figures["relative_median"] = Figure(*(x / whole.middle for x in figures["median"]))
            for name, figure in figures.items():
                judgement = (
                    (*limits[name], verdict(name, figure, limits[name])) if name in limits else [None] * 3
                )
                lines.append((by, stratum, is_trimmed, len(chosen), name, *figure, *judgement))
        return lines

    lines = [line for part in thread_map(judged, list(_groups(price, strata))) for line in part]
    return Study(
        pl.DataFrame(lines, SCHEMA, orient="row").with_columns(
            pl.col(pl.Float64).replace([np.nan, np.inf, -np.inf], None)
        ),
        _value_groups(whole),
        chasing.from_ratios(whole, ranges["cod"][0]),
        outliers(estimate / price, standard.trim, edition.most_trimmed),
        standard,
        level,
    )


def outliers(ratio: Floats, fence: float, most: float) -> Flags:
    """Past `fence` interquartile ranges from the quartiles; the furthest first, up to the share `most`."""
    lower, upper = np.quantile(ratio, [0.25, 0.75])
    beyond = np.maximum(lower - ratio, ratio - upper)
    return beyond > max(fence * (upper - lower), np.sort(beyond)[-1 - int(most * len(ratio))])


def _groups(price: Floats, strata: Sequence[pl.Series]) -> Iterator[tuple[str, str, Ints]]:
    yield OVERALL, "all", np.arange(len(price))
    columns = [column.fill_null("(blank)") for column in strata]
    if len(price) >= SALES_FOR_DECILES:
        decile = 1 + (pl.Series(DECILE, price).rank("min").cast(pl.Int64) - 1) * 10 // len(price)
        columns.append(decile.alias(DECILE))
    for column in columns:
        grouped = column.to_frame("label").with_row_index().group_by("label").agg("index").sort("label")
        for label, rows in zip(*grouped, strict=True):
            yield column.name, str(label), rows.to_numpy()


def _value_groups(whole: Sample) -> pl.DataFrame:
    groups = whole.value_groups() if whole.n >= FEWEST_FOR_VEI else []
    rows = [
        (at, len(g), *sample_of(g, np.ones(len(g)), whole.level).median()) for at, g in enumerate(groups, 1)
    ]
    return pl.DataFrame(rows, ["group", "sales", "estimate", "low", "high"], orient="row").fill_nan(None)
