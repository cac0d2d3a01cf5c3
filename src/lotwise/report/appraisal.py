"""The report of `appraise`: one HTML file that needs no network."""

import polars as pl

from lotwise.backtest.table import IS_SOUND, Backtest
from lotwise.core.settings import AppraiseSettings
from lotwise.intake.properties import Roll
from lotwise.intake.sales import Sales
from lotwise.ratio.accuracy import accuracy
from lotwise.report import charts, exhibits, numbers
from lotwise.report.charts import Spec
from lotwise.report.page import render
from lotwise.valuation.ranges import GRADES
from lotwise.valuation.valuer import Valuer


def appraisal_page(
    valuer: Valuer,
    sales: Sales,
    roll: Roll,
    values: pl.DataFrame,
    backtest: Backtest | None,
    settings: AppraiseSettings,
) -> str:
    specs: dict[str, Spec] = {}
    held_out, errors = sales.frame.clear(), pl.Series(dtype=pl.Float64)
    overall, groups, unscreened = None, None, None
    if backtest and (tested := backtest.table.filter(IS_SOUND))["value"].count():
        unscreened = backtest.table.select(accuracy()).row(0, named=True)
        held_out, errors = (
            sales.frame[sales.rows.search_sorted(tested["row"])],
            tested.select(numbers.ERROR_PERCENT).to_series(),
        )
        overall = tested.select(*accuracy(), group=pl.lit("All held-out sales"))
        tables = [overall, numbers.by_grade(tested), numbers.by_value_tier(tested)]
        groups = pl.concat(table.select(overall.columns) for table in tables)
        specs["scatter"] = charts.observed_against_estimated(numbers.scatter(tested))
        specs["errors"] = charts.error_histogram(numbers.error_histogram(tested))
        specs["coverage"] = charts.coverage(groups, settings.level)
    if len(valuer.estimator.fitted.trend.times) > 1:
        index = numbers.price_index(valuer.estimator.fitted.trend)
        specs["index"] = charts.time_line(index, "index", "Index; the last sale's date is 100")
    specs |= _maps(valuer, roll.frame, values["value"].filter(roll.faults.is_null()), held_out, errors)

    reason = pl.col("status").str.replace_all(r"[0-9.]+ (km|years)", "… $1")
    statuses = values.filter(pl.col("status") != "ok").group_by(reason).len()
    return render(
        "appraisal.html",
        valuer=valuer,
        source=valuer.provenance,
        roles=valuer.roles,
        values=values,
        grades={grade: (values["confidence"] == grade).sum() for grade in GRADES},
        grade_limits=GRADES,
        statuses=statuses.sort("len", "status", descending=[True, False]).rows(),
        backtest=backtest,
        overall=None if overall is None else overall.row(0, named=True),
        groups=[] if groups is None else groups.to_dicts(),
        level=f"{100 * settings.level:g}%",
        as_of=settings.as_of or valuer.last_sale,
        use_own_sales=settings.use_own_sales,
        specs=specs,
        unscreened=unscreened,
        exhibits=exhibits.shown(valuer.tables, specs),
        named_roles=valuer.recipe.named_roles(valuer.roles),
    )


def _maps(
    valuer: Valuer, roll: pl.DataFrame, values: pl.Series, held_out: pl.DataFrame, errors: pl.Series
) -> dict[str, Spec]:
    """Maps of values and errors; without coordinates, bars by place."""
    encoder = valuer.estimator.market.encoder
    layout, specs = encoder.layout, {}
    if layout.has_coordinates:
        valued, tested = numbers.on_map(encoder, roll, values), numbers.on_map(encoder, held_out, errors)
        if valued.height or tested.height:
            bounds = numbers.map_bounds(pl.concat([valued, tested]))
            if (cells := numbers.map_cells(valued, bounds)).height:
                specs["value_map"] = charts.cell_map(
                    cells, bounds[2], charts.log_colours(cells, "Median value")
                )
            if (cells := numbers.map_cells(tested, bounds)).height:
                specs["error_map"] = charts.cell_map(cells, bounds[2], charts.error_colours())
    elif layout.places:
        place = layout.names[layout.places[0]]
        specs["value_map"] = charts.place_bars(numbers.by_place(roll[place], values), "Median value")
        if held_out.height:
            table = numbers.by_place(held_out[place], errors)
            specs["error_map"] = charts.place_bars(table, "Median value above price, %")
    return specs
