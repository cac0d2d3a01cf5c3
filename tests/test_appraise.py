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
    later, seen = sales.filter(pl.col("date") > cut), sales.filter(pl.col("date") <= cut)
    assert later.height == pytest.approx(0.2 * sales.height, abs=5)
    last_seen = dict(seen.group_by("id").agg(pl.col("date").max()).rows())
    fresh = [
        id not in last_seen or (day - last_seen[id]).days > 365 for id, day in later["id", "date"].rows()
    ]
    assert not all(fresh)
    assert tested["id", "date", "price"].equals(later.filter(fresh)["id", "date", "price"])
    errors = (tested["value"] / tested["price"] - 1).abs()
    assert appraisal.accuracy["mdape"] == pytest.approx(100 * errors.median())
    inside = (tested["low"] <= tested["price"]) & (tested["price"] <= tested["high"])
    assert appraisal.accuracy["coverage"] == pytest.approx(100 * inside.mean())


@pytest.mark.parametrize(("dropped", "use_own_sales"), [([], False), ([], True), (["date", "id"], False)])
def test_held_out_prices_change_no_estimate(sales, dropped, use_own_sales):
    settings = {"effort": "fast", "use_own_sales": use_own_sales}
    before = lotwise.appraise(sales.drop(dropped), **settings).backtest
    row = pl.int_range(1, pl.len() + 1)
    factor = pl.when(row.is_in(before["row"].to_list())).then(1.5 + row % 5 / 2).otherwise(1)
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
    assert pl.read_csv(tmp_path / "excluded.csv")["row", "reason"].rows() == [
        (2, "a price of zero or less"),
        (3, "no price"),
        (5, "no usable coordinates"),
        (8, "no date"),
        (9, "a date far from all the others"),
    ]
    assert appraisal.valuer.provenance.rows_kept == small.height - 5
    assert appraisal.valuer.last_sale == small["date"].max()
    assert appraisal.values["value"].count() == small.height


def test_a_leak_changes_no_value_and_the_properties_need_not_have_it(small):
    leaky = small.with_columns(unit=(pl.col("price") / pl.col("floor_area")).round())
    assert lotwise.appraise(leaky, small).values.equals(lotwise.appraise(small).values)


def test_a_listing_does_not_vouch_for_itself(market):
    listings = market.train[::6].unique("id", keep="first", maintain_order=True)
    snapshots = pl.concat(listings.with_columns(pl.col("date").dt.offset_by(f"{n}mo")) for n in range(4))
    appraisal = lotwise.appraise(snapshots, effort="fast", use_own_sales=True)
    cut = datetime.date.fromisoformat(appraisal.backtest["window"][0].removeprefix("after "))
    assert snapshots.filter(pl.col("date") <= cut).join(appraisal.backtest, "id", "semi").is_empty()
    assert appraisal.accuracy["sales"] == appraisal.backtest["id"].n_unique()
    assert appraisal.unscreened_accuracy["sales"] == appraisal.backtest.height > appraisal.accuracy["sales"]


def test_odd_prices_count_in_the_back_test_even_when_screened_from_training(sales):
    odd = pl.int_range(pl.len()) % 25 == 0
    sales = sales.with_columns(price=pl.when(odd).then(pl.col("price") / 8).otherwise("price"))
    appraisal = lotwise.appraise(sales, effort="fast", screen="odd-price")
    assert appraisal.excluded.height >= 0.03 * sales.height
    assert appraisal.backtest.join(appraisal.excluded, "row", "semi").height > 3
    assert appraisal.accuracy["sales"] == appraisal.backtest.height
    assert np.mean(appraisal.valuer.calibration.scores > 8) > 0.02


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
