"""Markets of awkward shapes."""

import numpy as np
import polars as pl
import pytest
from measures import coverage, mdape, width

import lotwise


def fit_and_value(market, change, **settings):
    model = lotwise.fit(change(market.train), **{"effort": "fast"} | settings)
    return model.value(change(market.test))


@pytest.mark.parametrize(
    ("dropped", "worst"),
    [
        (["date"], 0.14),
        (["id"], 0.12),
        (["floor_area"], 0.17),
        (["date", "id", "floor_area"], 0.18),
        (["lat", "lon"], 0.19),
        (["lat", "lon", "municipality"], 0.27),
    ],
)
def test_it_works_without_a_role(market, dropped, worst):
    values = fit_and_value(market, lambda rows: rows.drop(dropped))
    assert mdape(values, market.test["price"]) < worst
    assert coverage(values, market.test["price"]) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("kept", [[], ["lat", "lon"], ["municipality"], ["floor_area"], ["date"]])
def test_only_the_price_is_required(market, kept):
    prices = market.test["price"]
    values = fit_and_value(market, lambda rows: rows.select("price", *kept))
    assert mdape(values, prices) < 1.05 * (market.train["price"].median() / prices - 1).abs().median()
    assert coverage(values, prices) == pytest.approx(0.9, abs=0.04)


def test_place_names_stand_in_for_coordinates(market):
    def named(rows):
        cell = pl.format("{}/{}", (pl.col("lat") * 200).floor(), (pl.col("lon") * 140).floor())
        return rows.with_columns(district=cell).drop("lat", "lon")

    by_district = mdape(fit_and_value(market, named), market.test["price"])
    by_town = mdape(fit_and_value(market, lambda rows: rows.drop("lat", "lon")), market.test["price"])
    assert by_district < 0.9 * by_town


def test_a_market_across_the_180th_meridian_is_like_any_other(market):
    shift = 180 - market.train["lon"].median()
    moved = fit_and_value(market, lambda rows: rows.with_columns((pl.col("lon") + shift + 180) % 360 - 180))
    usual = fit_and_value(market, lambda rows: rows)
    assert (moved["value"] / usual["value"] - 1).abs().median() < 0.02
    assert moved["status"].equals(usual["status"])


def test_hundreds_of_sales_at_one_point(market):
    values = fit_and_value(market, lambda rows: rows.with_columns(pl.col("lat", "lon").round(0)))
    assert mdape(values, market.test["price"]) < 0.19
    assert coverage(values, market.test["price"]) == pytest.approx(0.9, abs=0.04)


def test_thirty_sales_give_wide_honest_ranges(market, valuer):
    covered = []
    for seed in range(6):
        values = lotwise.fit(market.train.sample(30, seed=seed)).value(market.test)
        assert width(values).median() > 1.5 * width(valuer.value(market.test)).median()
        assert mdape(values, market.test["price"]) < 0.3
        covered.append(coverage(values, market.test["price"]))
    assert np.mean(covered) > 0.86


def test_too_few_sales_are_refused_with_the_count(small):
    sales = small[:25].with_columns(price=pl.when(pl.int_range(25) >= 10).then("price"))
    with pytest.raises(lotwise.LotwiseError, match=r"15 usable sales.*at least 20.*10 with no price"):
        lotwise.fit(sales)
    with pytest.raises(lotwise.LotwiseError, match="1 different properties, going by column 'id'"):
        lotwise.fit(small.with_columns(id=pl.lit("same")), id="id")


@pytest.mark.parametrize("factor", [1e-5, 1000])
def test_a_few_absurd_prices_do_little_harm(market, valuer, factor):
    slipped = pl.when(pl.int_range(pl.len()) % 50 == 0).then(factor).otherwise(1)
    values = lotwise.fit(market.train.with_columns(pl.col("price") * slipped)).value(market.test)
    clean = valuer.value(market.test)
    assert mdape(values, market.test["price"]) < 1.1 * mdape(clean, market.test["price"])
    assert (values["value"] / clean["value"]).log().abs().quantile(0.99) < 0.2


def test_one_price_for_everything_is_the_value(market):
    values = fit_and_value(market, lambda rows: rows.with_columns(price=950.0))
    np.testing.assert_allclose(values["value"], 950, rtol=1e-4)


def test_the_currency_makes_no_difference(small):
    scaled = lotwise.fit(small.with_columns(pl.col("price") / 1e6)).value(small)
    np.testing.assert_allclose(scaled["value"] * 1e6, lotwise.fit(small).value(small)["value"], rtol=0.01)


def test_the_best_effort_beats_the_fastest(market):
    def error(effort):
        values = fit_and_value(market, lambda rows: rows, effort=effort)
        return (values["value"] / market.test["price"]).log().abs().mean()

    assert error("best") < error("fast")
