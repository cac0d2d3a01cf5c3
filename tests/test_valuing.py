"""Ranges, dates, blanks and the status of a value."""

import datetime

import numpy as np
import polars as pl
import pytest
from measures import coverage, width

import lotwise
from lotwise.market.trend import Trend


def test_values_come_one_to_a_row_in_order(valuer, market):
    values = valuer.value(market.test)
    assert values.columns == ["id", "value", "low", "high", "fsd", "confidence", "status", "as_of"]
    assert values["id"].equals(market.test["id"])
    assert valuer.value(market.test.drop("id"))["row"].to_list() == list(range(1, market.test.height + 1))
    assert valuer.value(market.test.clear()).schema == values.schema


def test_the_price_of_a_property_being_valued_is_never_read(valuer, market):
    assert valuer.value(market.test.with_columns(price=pl.lit("1 or 2"))).equals(valuer.value(market.test))


@pytest.mark.parametrize(("level", "share"), [(0.5, 0.5), (80, 0.8), (0.95, 0.95)])
def test_ranges_hold_at_any_level(valuer, market, level, share):
    values = valuer.value(market.test, level=level)
    assert coverage(values, market.test["price"]) == pytest.approx(share, abs=0.045)


def test_a_level_that_the_sales_cannot_support_is_refused(small):
    with pytest.raises(lotwise.LotwiseError, match=r"calibrated on 30 sales.*at most 96\.7"):
        lotwise.fit(small[:30]).value(small, level=99)


def test_fsd_is_the_deviation_of_the_log_error(valuer, market):
    values = valuer.value(market.test)
    errors = (values["value"] / market.test["price"]).log()
    assert (errors / values["fsd"]).std() == pytest.approx(1, abs=0.15)
    usual = values.filter(status="ok")
    expected = np.select([usual["fsd"] <= 0.13, usual["fsd"] <= 0.2], ["high", "medium"], "low")
    assert usual["confidence"].to_list() == expected.tolist()


def test_ranges_are_wide_where_prices_are_noisy(market):
    def noisy(rows):
        noise = (
            np.random.default_rng(len(rows)).normal(0, 0.4, len(rows)) * (rows["type"] == "flat").to_numpy()
        )
        return rows.with_columns(pl.col("price") * np.exp(noise))

    model = lotwise.fit(noisy(market.train))
    flats, houses = (noisy(market.test).filter(type=kind) for kind in ("flat", "house"))
    assert width(model.value(flats)).median() > 2 * width(model.value(houses)).median()
    for rows in (flats, houses):
        assert coverage(model.value(rows), rows["price"]) == pytest.approx(0.9, abs=0.05)


def test_the_date_is_as_of_then_the_rows_own_then_the_latest(valuer, market):
    rows, day = market.test[:50], datetime.date(2021, 3, 1)
    assert valuer.value(rows)["as_of"].to_list() == rows["date"].to_list()
    assert valuer.value(rows, as_of="2021-03-01").equals(valuer.value(rows.with_columns(date=day)))
    latest = valuer.value(rows, as_of=market.train["date"].max())
    assert valuer.value(rows.drop("date")).equals(latest)
    assert valuer.value(rows.with_columns(date=None)).equals(latest)


def test_a_rising_market_is_followed_then_carried_with_damping_and_wider_ranges(market):
    years = (pl.col("date") - datetime.date(2020, 1, 1)).dt.total_days() / 365.25
    flat = lotwise.fit(market.train, effort="fast")
    rising = lotwise.fit(market.train.with_columns(pl.col("price") * (0.1 * years).exp()), effort="fast")
    dates = [datetime.date(year, 1, 1) for year in range(2021, 2028)]
    each = [rising.value(market.test, as_of=date) for date in dates]
    levels = np.array([values["value"].log().mean() for values in each])
    unplanted = [flat.value(market.test, as_of=date)["value"].log().mean() for date in dates[:3]]
    np.testing.assert_allclose(levels[:3] - unplanted, [0.1, 0.2, 0.3], atol=0.015)
    growth = np.diff(levels[2:])
    assert (growth > 0).all()
    assert (np.diff(growth) < 0).all()
    assert (np.diff([width(values).mean() for values in each[2:]]) > 0).all()
    assert each[-1]["status"].str.contains("4.0 years after the last sale").all()


def test_a_steady_trend_is_carried_on_and_levels_off():
    trend = Trend(np.linspace(0, 4, 25), np.linspace(0, 0.2, 25))
    past, soon, far, farther = trend.carry(np.array([3, 4.1, 50, 500]))
    assert past == 0
    assert 0.003 < soon <= 0.005
    assert soon < far == pytest.approx(farther)


def test_the_season_is_carried_past_the_last_sale():
    times = np.linspace(0, 5.3, 65)
    trend = Trend(times, 0.05 * np.sin(2 * np.pi * times))
    ahead = times[-1] + np.linspace(0, 1.5, 10)
    np.testing.assert_allclose(
        trend.levels[-1] + trend.carry(ahead), 0.05 * np.sin(2 * np.pi * ahead), atol=0.005
    )


def test_towns_follow_their_own_trends(market):
    years = (pl.col("date") - datetime.date(2020, 1, 1)).dt.total_days() / 365.25
    boom = (0.1 * years * (pl.col("municipality") == "Town 2")).exp()

    def growth(sales):
        model = lotwise.fit(sales, effort="fast")
        early, late = (model.value(market.test, as_of=day)["value"] for day in ("2020-07-01", "2022-07-01"))
        return (late / early).log()

    extra = growth(market.train.with_columns(pl.col("price") * boom)) - growth(market.train)
    booming = market.test["municipality"] == "Town 2"
    assert extra.filter(booming).mean() == pytest.approx(0.2, abs=0.04)
    assert extra.filter(~booming).mean() == pytest.approx(0, abs=0.02)


def test_as_of_needs_dated_sales(small):
    with pytest.raises(lotwise.LotwiseError, match="no dates"):
        lotwise.fit(small.drop("date")).value(small, as_of="2022-01-01")


@pytest.mark.parametrize(
    "column", ["municipality", "condition", "type", "floor_area", "year_built", "plot_area"]
)
def test_a_wholly_blank_column_is_named_and_shifts_nothing(valuer, market, column):
    with pytest.warns(lotwise.LotwiseWarning, match=f"'{column}' is wholly blank"):
        values = valuer.value(market.test.with_columns(pl.lit(None).alias(column)))
    prices = market.test["price"]
    shift = (values["value"] / prices).median() / (valuer.value(market.test)["value"] / prices).median()
    assert shift == pytest.approx(1, abs=0.02)
    assert values["status"].str.contains(f"{column} is blank").all()
    assert coverage(values, prices) > 0.86


@pytest.mark.parametrize("every", [5, 40])
def test_a_blank_that_goes_with_the_price_keeps_its_meaning(market, every):
    gutted = pl.int_range(pl.len()) % every == 0
    sales = market.train.with_columns(
        condition=pl.when(~gutted).then("condition"),
        price=pl.when(gutted).then(0.6 * pl.col("price")).otherwise("price"),
    )
    model = lotwise.fit(sales, effort="fast")
    with pytest.warns(
        lotwise.LotwiseWarning, match="'condition' is wholly blank. Some sales had such blanks"
    ):
        ratios = model.value(market.test.with_columns(condition=None))["value"] / market.test["price"]
    assert ratios.median() == pytest.approx(0.6, abs=0.06)


def test_an_absent_column_is_an_error_that_names_it(valuer, market):
    with pytest.raises(lotwise.LotwiseError, match="lacks 2 of the model's columns: 'lat', 'bedrooms'"):
        valuer.value(market.test.drop("bedrooms", "lat"))


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"lat": 10.0}, r"no value: the nearest sales are \d+ km away"),
        ({"lat": pl.col("lat") + 0.1}, r"flagged: the nearest sales are [\d.]+ km away"),
        ({"lat": 0.0, "lon": 0.0, "municipality": None}, "no value: no usable coordinates"),
        ({"lat": 145.0}, "flagged: no usable coordinates, so placed by name"),
        ({"floor_area": 1e5}, "no value: floor_area is far outside what was sold"),
        ({"floor_area": 900}, "flagged: floor_area is far outside what was sold"),
        ({"bedrooms": 33}, "flagged: bedrooms is far outside what was sold"),
        ({"date": datetime.date(2010, 1, 1)}, r"flagged: 10\.0 years before the first sale"),
    ],
)
def test_a_property_outside_what_was_seen_says_so(valuer, market, change, status):
    usual = market.test.filter(municipality="Town 1")[:1]
    values = valuer.value(pl.concat([usual.with_columns(**change), usual], how="vertical_relaxed"))
    odd = values.row(0, named=True)
    assert values["status"].str.contains(f"^{status}$").to_list() == [True, False]
    if status.startswith("no value"):
        assert [odd[name] for name in ("value", "low", "high", "fsd", "confidence")] == [None] * 5
    else:
        assert odd["value"] > 0
        assert odd["confidence"] == "low"


def test_a_table_in_which_nothing_can_be_valued_still_gets_its_rows(valuer, market):
    values = valuer.value(market.test[:3].with_columns(lat=-30.0), use_own_sales=True)
    assert values["value"].to_list() == [None] * 3
