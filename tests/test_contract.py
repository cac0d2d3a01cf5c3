"""What every model family promises."""

import datetime
import warnings

import polars as pl
import pytest
from measures import coverage, mdape, own_price_share
from polars.testing import assert_frame_equal

import lotwise
from lotwise.models.registry import FAMILIES, family_named
from lotwise.models.varying.family import Varying


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(family, market):
    return lotwise.fit(market.train, model=family, effort="fast", jobs=1)


@pytest.fixture(scope="module")
def awkward(market):
    """Unsold and sold homes, some with a blank, an unseen level or no coordinates."""
    rows, row = pl.concat([market.test, market.train[:300]]), pl.int_range(pl.len())
    return rows.with_columns(
        condition=pl.when(row % 5 == 1).then(pl.lit("derelict")).otherwise("condition"),
        bedrooms=pl.when(row % 7 != 2).then("bedrooms"),
        lat=pl.when(row % 11 != 3).then("lat"),
    )


def same(one, other):
    assert_frame_equal(one, other, check_exact=True)


def test_it_beats_the_median_and_its_ranges_hold(fitted, market):
    values, prices = fitted.value(market.test), market.test["price"]
    assert mdape(values, prices) < 0.6 * (market.train["price"].median() / prices - 1).abs().median()
    assert coverage(values, prices) == pytest.approx(0.9, abs=0.035)


def test_blanks_and_unseen_levels_get_values(fitted, awkward):
    values = fitted.value(awkward)
    assert values["value"].null_count() == 0
    assert (
        (values["low"] > 0) & (values["low"] < values["value"]) & (values["value"] < values["high"])
    ).all()


def test_row_order_column_order_and_jobs_change_no_value(family, fitted, market, awkward):
    jobs = 3
    shuffled = market.train.sample(fraction=1, shuffle=True, seed=jobs).select(market.train.columns[::-1])
    again = lotwise.fit(shuffled, model=family, effort="fast", jobs=jobs)
    same(again.value(awkward.reverse(), jobs=jobs).reverse(), fitted.value(awkward, jobs=1))


@pytest.mark.filterwarnings("ignore::lotwise.core.errors.LotwiseWarning")
@pytest.mark.parametrize("use_own_sales", [False, True])
def test_one_row_at_a_time_gives_the_same_values(fitted, awkward, use_own_sales):
    settings = {"use_own_sales": use_own_sales, "as_of": "2023-02-01"}
    singly = [fitted.value(row, **settings) for row in awkward.gather_every(97).iter_slices(1)]
    same(pl.concat(singly), fitted.value(awkward, **settings).gather_every(97))


def test_more_rows_than_it_was_fitted_on_twice(fitted, market):
    many, once = pl.concat([market.test] * 5), fitted.value(market.test)
    for _ in range(2):
        same(fitted.value(many), pl.concat([once] * 5))


def test_a_saved_model_gives_the_same_values(fitted, awkward, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = lotwise.load(tmp_path / "model")
    same(loaded.value(awkward, use_own_sales=True), fitted.value(awkward, use_own_sales=True))


def test_it_does_not_chase_sales(family, fitted, market):
    assert own_price_share(market.train, fitted, model=family, effort="fast") < 0.1


@pytest.mark.parametrize("target", ["log", "price"])
def test_a_small_market_without_coordinates_or_dates(family, small, target):
    dropped = ["lat", "lon", "date", "id"]
    if issubclass(family_named(family), Varying):
        with pytest.raises(lotwise.LotwiseError, match="only where the sales have coordinates"):
            lotwise.fit(small.drop(dropped), model=family)
        dropped = dropped[2:]
    values = lotwise.fit(small.drop(dropped), model=family, target=target, effort="fast").value(
        small.drop(dropped)
    )
    assert values["value"].count() > 0.9 * small.height
    assert (values["value"].is_null() == values["status"].str.starts_with("no value")).all()
    assert mdape(values, small["price"]) < (small["price"].median() / small["price"] - 1).abs().median()


def test_a_rolling_back_test_is_unchanged_by_edits_to_later_rows(family, market):
    sales = market.train.filter(pl.col("date") < datetime.date(2020, 7, 1))
    later = pl.col("date") >= datetime.date(2020, 6, 1)
    edited = sales.filter(later).with_columns(
        pl.col("price") * 1.7, pl.col("lat") + 0.01, condition=pl.lit("new")
    )
    relisted = sales.filter(~later).tail(40).with_columns(date=datetime.date(2020, 6, 9))
    settings = {"models": family, "split": "rolling", "train_months": 4, "effort": "fast"}
    with warnings.catch_warnings(action="ignore", category=lotwise.LotwiseWarning):
        before, after = (
            lotwise.compare(pl.concat([sales.filter(~later), *rest]), **settings).backtest.filter(
                window="2020-05"
            )
            for rest in ([], [edited[::2], relisted])
        )
    assert before["value"].count() > 50
    same(after, before)
