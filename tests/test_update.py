"""Taking in new sales without a refit."""

import datetime
import json
from types import SimpleNamespace

import polars as pl
import pytest
from measures import coverage, mdape
from polars.testing import assert_frame_equal

import lotwise

CUT = datetime.date(2022, 9, 1)


@pytest.fixture(scope="module")
def split(market):
    early, late = market.train.filter(pl.col("date") < CUT), market.train.filter(pl.col("date") >= CUT)
    return SimpleNamespace(
        valuer=lotwise.fit(early, effort="fast"),
        early=early,
        late=late,
        test=market.test.filter(pl.col("date") >= CUT),
    )


def test_new_sales_become_comparables_and_move_the_trend(split, tmp_path):
    rise = 1 + 0.15 * (pl.col("date") - CUT).dt.total_days() / 120
    late, test = (rows.with_columns(pl.col("price") * rise) for rows in (split.late, split.test))
    lotwise.update(split.valuer, late, out=tmp_path / "model")
    updated = lotwise.load(tmp_path / "model")
    assert updated.last_sale == late["date"].max()
    stale, fresh = (each.value(test) for each in (split.valuer, updated))
    assert (stale["value"] / test["price"]).median() < 0.96
    refitted = lotwise.fit(pl.concat([split.early, late]), effort="fast").value(test)
    assert (fresh["value"] / refitted["value"]).median() == pytest.approx(1, abs=0.02)
    assert coverage(fresh, test["price"]) > 0.83
    grid = updated.comparables(test).filter(line="comparable")
    assert (grid["date"] >= CUT).mean() > 0.05
    assert (grid["adjustment: odd price"] != 0).mean() < 0.06
    old = split.early[::9]
    assert (updated.value(old)["value"] / split.valuer.value(old)["value"]).median() == pytest.approx(
        1, abs=0.003
    )


def test_a_new_sale_does_not_shape_its_own_value(split):
    is_raised = split.late["id"].str.slice(1).cast(int) % 20 == 1
    raised = split.late.with_columns(split.late["price"] * (1 + 0.5 * is_raised))
    before, after = (
        lotwise.update(split.valuer, rows).value(split.late.filter(is_raised))
        for rows in (split.late, raised)
    )
    assert (after["value"] / before["value"]).median() < 1.03


def test_row_order_and_a_second_time_change_nothing(split):
    once = lotwise.update(split.valuer, split.late)
    twice = lotwise.update(lotwise.update(split.valuer, split.late.reverse()), split.late)
    assert_frame_equal(once.value(split.test), twice.value(split.test), check_exact=True)
    assert twice.provenance.updates[1].rows_kept == 0


def test_every_row_is_added_or_has_a_reason(split, cli):
    rows = pl.concat([split.late[:8], split.early[:1]])
    rows[0, "price"], rows[1, "lat"], rows[2, "date"], rows[3, "municipality"] = (
        None,
        10.0,
        datetime.date(2026, 1, 1),
        "New Town",
    )
    rows.write_csv("new.csv")
    split.valuer.save("model")
    summary = json.loads(cli("update", "model", "new.csv", "--out", "model", "--json").out)
    assert (summary["added"], sum(summary["excluded"].values())) == (5, 4)
    assert lotwise.load("model").value(split.test)["value"].null_count() == 0


def test_mistakes_name_the_fix(split, small):
    with pytest.raises(lotwise.LotwiseError, match="another unit"):
        lotwise.update(split.valuer, split.late.with_columns(pl.col("price") / 1000))
    with pytest.raises(lotwise.LotwiseError, match="need their price and date"):
        lotwise.update(split.valuer, split.late.drop("date"))
    with pytest.raises(lotwise.LotwiseError, match="Fit this one again"):
        lotwise.update(lotwise.fit(small, model="linear"), small)


def test_without_dates_ids_or_coordinates(market):
    sales, test = (rows.drop("date", "id", "lat", "lon") for rows in (market.train, market.test))
    valuer = lotwise.fit(sales[::8], effort="fast")
    updated = lotwise.update(valuer, sales)
    assert updated.provenance.sales > 0.95 * sales.height
    assert mdape(updated.value(test), test["price"]) < 1.05 * mdape(valuer.value(test), test["price"])


def test_attributes_can_come_from_a_parcel_table(split):
    parcels = split.late.drop("date", "price").unique("id")
    joined = lotwise.update(split.valuer, split.late["id", "date", "price"], parcels=parcels)
    assert_frame_equal(joined.value(split.test), lotwise.update(split.valuer, split.late).value(split.test))
