"""The profile that `check` writes."""

from typing import Any

import numpy as np
import polars as pl

from lotwise.core.roles import Roles
from lotwise.core.threads import thread_map
from lotwise.features.homes import fit_encoder
from lotwise.intake.recipe import NO_PRICE
from lotwise.intake.review import Review, cap_of
from lotwise.report import charts, describing, numbers
from lotwise.report.charts import Spec
from lotwise.report.page import render

MOST_HISTOGRAMS = 60
MOST_BLANK_COLUMNS = 25
SKEWED = 1.0


def profile_page(review: Review) -> str:
    sales, roles, problems = review.sales, review.roles, review.problems
    frame = sales.frame[np.sort(review.screened.kept)] if len(review.screened.kept) else sales.frame
    prices = frame[roles.price]
    measured = [frame[name] for name in (roles.price, *roles.numbers) if name != NO_PRICE]
    summaries = thread_map(describing.number_summary, measured)
    specs: dict[str, Spec] = {}
    captions: list[tuple[str, str]] = []
    varied = [
        pair for pair in zip(measured, summaries, strict=True) if pair[0].drop_nulls()[:50_000].n_unique() > 2
    ]
    for caption, spec in thread_map(lambda pair: _histogram(*pair), varied[:MOST_HISTOGRAMS]):
        specs[f"histogram_{len(captions)}"] = spec
        captions.append(caption)

    shares = {name: 100 * frame[name].null_count() / frame.height for name in roles.attributes}
    blanks = pl.DataFrame(
        {"label": list(shares), "figure": list(shares.values())}, {"label": pl.String, "figure": pl.Float64}
    )
    if (blanks := blanks.filter(pl.col("figure") > 0).top_k(MOST_BLANK_COLUMNS, by="figure")).height:
        specs["blanks"] = charts.labelled_bars(
            blanks.with_columns(pl.col("figure").round(2)), "Blank, %", (0, 100)
        )
    if prices.count() and len(measured) > 1:
        with_price, pairs = describing.rank_correlations(pl.DataFrame(measured), roles.price)
        if with_price.height:
            specs["with_price"] = charts.labelled_bars(with_price, "Correlation", (-1, 1))
            specs["heat_map"] = charts.heat_map(pairs, [roles.price, *with_price["label"]])
    period = None
    if roles.date and frame[roles.date].drop_nulls().n_unique() > 1:
        periods, period = describing.over_time(frame[roles.date], prices)
        specs["volume"] = charts.volume(periods)
        if prices.count():
            specs["level"] = charts.time_line(periods.drop_nulls(), "price", "Median price")
    specs |= _maps(frame.filter(prices > 0), roles)

    verdicts = [
        review.verdicts(are_excluded)
        .group_by("reason", "flag")
        .len("rows")
        .sort("rows", "reason", descending=[True, False])
        .with_columns(outcome=pl.lit(outcome))
        for are_excluded, outcome in ((True, "Set aside"), (False, "Kept"))
    ]
    return render(
        "profile.html",
        name=sales.table.name,
        rows_read=sales.table.frame.height,
        rows_kept=len(review.screened.kept),
        median_price=prices.median(),
        is_stopped=any(problem.level == "stop" for problem in problems),
        problems=problems,
        roles=roles,
        named_roles=sales.recipe.named_roles(roles),
        verdicts=pl.concat(verdicts).to_dicts(),
        numbers=summaries,
        histograms=captions,
        categories=thread_map(describing.category_summary, [frame[name] for name in roles.categories]),
        period=period,
        specs=specs,
    )


def _histogram(column: pl.Series, summary: dict[str, Any]) -> tuple[tuple[str, str], Spec]:
    """The title and the marks, and the chart."""
    values = column.drop_nulls().to_numpy()
    cap, skew = cap_of(values), summary["skew"] or 0.0
    marks = [f"Capped at {numbers.figure(cap[0])}."] if cap else []
    if abs(skew) >= SKEWED:
        marks.append(f"Skewed {'right' if skew > 0 else 'left'} ({skew:.1f}).")
    return (column.name, " ".join(marks)), charts.histogram(describing.histogram(values, bool(cap)))


def _maps(sales: pl.DataFrame, roles: Roles) -> dict[str, Spec]:
    """Of prices and counts; without coordinates, bars by place."""
    prices = sales[roles.price]
    if roles.coordinates and sales[roles.coordinates[0]].count():
        encoder = fit_encoder(sales, Roles(roles.price, roles.lat, roles.lon))
        points = numbers.on_map(encoder, sales, prices)
        bounds = numbers.map_bounds(points)
        if (cells := numbers.map_cells(points, bounds)).height:
            counts = cells.with_columns(figure="homes")
            return {
                "price_map": charts.cell_map(cells, bounds[2], charts.log_colours(cells, "Median price")),
                "count_map": charts.cell_map(counts, bounds[2], charts.log_colours(counts, "Sales")),
            }
    if roles.places and sales.height:
        place = min(roles.places, key=lambda name: abs(sales[name].n_unique() - numbers.MOST_PLACES))
        return {"price_map": charts.place_bars(numbers.by_place(sales[place], prices), "Median price")}
    return {}
