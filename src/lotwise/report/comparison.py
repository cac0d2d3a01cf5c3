"""The report of `compare`."""

import polars as pl

from lotwise.backtest.comparison import Trials
from lotwise.backtest.scores import error_relations, segment_facts
from lotwise.backtest.table import IS_SOUND
from lotwise.core.roles import Roles
from lotwise.core.settings import CompareSettings
from lotwise.features.homes import fit_encoder
from lotwise.intake.review import Review
from lotwise.report import charts, exhibits, numbers
from lotwise.report.charts import Spec
from lotwise.report.maps import error_layer, market_maps
from lotwise.report.page import render

ALL = "(everywhere)"
MOST_POINTS = 2000
"""For each model. Each large segment adds a few of its own."""
MOST_AREAS = 60
AREA_POINTS = 60
WINDOW_TABLES = {
    "Median error on test rows, %": ("test", "mdape"),
    "Squared correlation on test rows": ("test", "r2_correlation"),
    "Squared correlation on training rows": ("training", "r2_correlation"),
}


def comparison_page(
    review: Review, trials: Trials, scores: pl.DataFrame, board: pl.DataFrame, settings: CompareSettings
) -> str:
    models, sound = board["model"].to_list(), trials.tested.filter(IS_SOUND)
    facts = segment_facts(trials, review.sales, settings.segment_rows)
    specs: dict[str, Spec] = {}
    if sound["value"].count():
        areas = (
            facts.sort("sample size", "segment", descending=[True, False])["segment"].head(MOST_AREAS).sort()
        )
        scatter = charts.observed_against_estimated(_points(sound, areas))
        specs["scatter"] = charts.with_choices(
            scatter, model=models, **({"area": [ALL, *areas]} if len(areas) else {})
        )
        trained = charts.observed_against_estimated(_points(trials.fitted, areas.clear()))
        specs["training"] = charts.with_choices(trained, model=models)
        bars = pl.concat(
            numbers.error_histogram(sound.filter(model=model)).with_columns(model=pl.lit(model))
            for model in models
        )
        specs["errors"] = charts.with_choices(charts.error_histogram(bars), model=models)
        specs |= _error_map(review, sound.filter(model=models[0]))

    by_segment = (
        scores.filter(rows="test", scope="segment")
        .rename({"group": "segment"})
        .join(facts["segment"].to_frame(), "segment")
    )
    if facts.height >= 5:
        for measure in ("mape", "cod"):
            specs[f"box_{measure}"] = charts.box_plots(
                by_segment.select("model", figure=pl.col(measure).round(2)), models, f"{measure.upper()}, %"
            )
        for at in range(1, facts.width):
            points = by_segment.select("model", "segment", figure=pl.col("mape").round(2)).join(
                facts.select("segment", x=pl.nth(at)), "segment"
            )
            specs[f"against_{at}"] = charts.with_choices(
                charts.error_against(points.drop_nulls()), model=models
            )

    windows = scores.filter(scope="window")
    tables = {
        title: windows.filter(rows=rows)
        .pivot("model", index="group", values=measure)
        .rename({"group": "window"})
        .with_columns(pl.col(pl.Float64).round(2))
        for title, (rows, measure) in WINDOW_TABLES.items()
        if windows["group"].n_unique() > 1
    }
    segments = {}
    if facts.height > 1:
        errors = by_segment.pivot("model", index="segment", values="mape").with_columns(
            pl.col(pl.Float64).round(1)
        )
        segments["MAPE in each segment, %"] = (
            facts[:, :2].join(errors, "segment").sort("sample size", "segment", descending=[True, False])
        )
    if facts.height >= 5:
        segments["How MAPE goes with each segment's numbers"] = error_relations(scores, facts).with_columns(
            pl.col(pl.Float64).round(2)
        )
    return render(
        "comparison.html",
        name=review.sales.table.name,
        board=board.to_dicts(),
        pooled={
            part: {row["model"]: row for row in scores.filter(rows=part, scope="pooled").to_dicts()}
            for part in ("training", "unscreened")
        },
        means=scores.filter(rows="test", scope="segment mean").sort("mape").to_dicts(),
        windows=trials.runs["window"].unique(maintain_order=True).to_list(),
        failures=trials.runs.drop_nulls("failure")
        .unique("model", keep="first", maintain_order=True)
        .to_dicts(),
        returning=trials.returning,
        segment=None if trials.segments is None else trials.segments.name,
        facts=facts.columns[1:],
        window_tables=exhibits.shown(tables, specs),
        segment_tables=exhibits.shown(segments, specs),
        model_tables={model: exhibits.shown(own, specs) for model, own in trials.tables.items() if own},
        settings=settings,
        roles=review.roles,
        named_roles=review.sales.recipe.named_roles(review.roles),
        problems=review.problems,
        specs=specs,
    )


def _points(sound: pl.DataFrame, areas: pl.Series) -> pl.DataFrame:
    """An even sample for the whole market, and a further one for each area."""
    parts = []
    for (model,), rows in sound.group_by("model", maintain_order=True):
        parts.append(numbers.scatter(rows, MOST_POINTS).with_columns(model=pl.lit(model), area=pl.lit(ALL)))
        for (area,), inside in rows.filter(pl.col("segment").is_in(areas.implode())).group_by(
            "segment", maintain_order=True
        ):
            parts.append(
                numbers.scatter(inside, max(AREA_POINTS, MOST_POINTS // len(areas))).with_columns(
                    model=pl.lit(model), area=pl.lit(area)
                )
            )
    return pl.concat(parts)


def _error_map(review: Review, tested: pl.DataFrame) -> dict[str, Spec]:
    if not review.roles.coordinates or not tested["lat"].count():
        return {}
    encoder = fit_encoder(tested, Roles("price", "lat", "lon"))
    return market_maps(encoder, error_map=error_layer(tested, tested))
