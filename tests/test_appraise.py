import datetime

import numpy as np
import polars as pl
import pytest

import lotwise

ESTIMATES = ["row", "value", "low", "high", "fsd", "confidence", "status"]


@pytest.fixture(scope="module")
def sales(market):
    return market.train[::3]


@pytest.fixture(scope="module")
def appraisal(sales):
    return lotwise.appraise(sales, effort="fast")


def test_every_property_is_valued_at_one_date(appraisal, sales):
    assert appraisal.values["id"].equals(sales["id"])
    assert appraisal.values["as_of"].unique().to_list() == [sales["date"].max()]


def test_the_back_test_is_on_the_latest_fifth(appraisal, sales):
    tested = appraisal.backtest
    cut = datetime.date.fromisoformat(tested["window"][0].removeprefix("after "))
    assert tested.select("id", "date", "price").equals(
        sales.filter(pl.col("date") > cut)["id", "date", "price"]
    )
    assert tested.height == pytest.approx(0.2 * sales.height, abs=5)
    errors = (tested["value"] / tested["price"] - 1).abs()
    assert appraisal.accuracy["mdape"] == pytest.approx(100 * errors.median())
    inside = (tested["low"] <= tested["price"]) & (tested["price"] <= tested["high"])
    assert appraisal.accuracy["coverage"] == pytest.approx(100 * inside.mean())


@pytest.mark.parametrize(("dropped", "use_own_sales"), [([], False), ([], True), (["date", "id"], False)])
def test_held_out_prices_change_no_estimate(sales, dropped, use_own_sales):
    settings = {"effort": "fast", "use_own_sales": use_own_sales}
    before = lotwise.appraise(sales.drop(dropped), **settings).backtest
    row = pl.int_range(1, pl.len() + 1)
    factor = pl.when(row.is_in(before["row"].to_list())).then(2 + row % 5).otherwise(1)
    after = lotwise.appraise(sales.drop(dropped).with_columns(pl.col("price") * factor), **settings).backtest
    assert after[ESTIMATES].equals(before[ESTIMATES])
    assert (after["price"] > before["price"]).all()


def test_without_dates_a_property_is_on_one_side_whatever_the_row_order(sales):
    undated = sales.drop("date")
    tested, again = (lotwise.appraise(rows, effort="fast").backtest for rows in (undated, undated.reverse()))
    assert tested["id"].is_duplicated().any()
    assert undated.join(tested, "id", "semi").height == tested.height
    assert again.reverse().drop("row").equals(tested.drop("row"))


def test_every_row_is_used_or_has_its_reason(small, tmp_path):
    row = pl.int_range(1, pl.len() + 1)
    sales = small.with_columns(
        price=pl.when(row == 2).then(0).when(row != 3).then("price"),
        lat=pl.when(row != 5).then("lat"),
        date=pl.when(row == 9).then(datetime.date(2051, 1, 1)).when(row != 8).then("date"),
    )
    appraisal = lotwise.appraise(sales, out=tmp_path)
    assert pl.read_csv(tmp_path / "excluded.csv").rows() == [
        (2, "a price of zero or less"),
        (3, "no price"),
        (5, "no usable coordinates"),
        (8, "no date"),
        (9, "a date far from all the others"),
    ]
    assert appraisal.valuer.provenance.rows_kept == small.height - 5
    assert appraisal.valuer.last_sale == small["date"].max()
    assert appraisal.values["value"].count() == small.height


def test_columns_that_restate_the_price_are_left_out_and_named(small):
    noise = np.random.default_rng(0).lognormal(0, 0.03, small.height)
    honest = small.with_columns(assessed=pl.col("price") * noise)
    leaky = honest.with_columns(
        unit=(pl.col("price") / pl.col("floor_area")).round(), duty=0.03 * pl.col("price")
    )
    appraisal = lotwise.appraise(leaky, honest)
    assert appraisal.valuer.roles.ignored == {
        "unit": "the price divided by the area",
        "duty": "a multiple of the price",
    }
    assert appraisal.values.equals(lotwise.appraise(honest).values)


def test_the_saved_model_gives_the_written_values(small, market, tmp_path):
    roll = small[:20].drop("price", "date").with_columns(id="new " + pl.col("id"))
    files = lotwise.appraise(small, roll, out=tmp_path, as_of="2023-06-01").files
    written = pl.read_csv(files["values"], try_parse_dates=True)
    assert written.equals(lotwise.value(files["model"], roll, as_of="2023-06-01"))


def test_too_few_to_hold_out_still_gives_values(small, tmp_path):
    appraisal = lotwise.appraise(small[:22], out=tmp_path)
    assert appraisal.accuracy is None
    assert appraisal.values["value"].count() == 22
    assert "too few sales to hold any out" in appraisal.files["report"].read_text("utf-8")
