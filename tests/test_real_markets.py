"""Promises that are checked on real sales, where those are at hand."""

import pytest
from measures import mdape

import lotwise


def blanking_shift(model, test, columns):
    with pytest.warns(lotwise.LotwiseWarning, match=columns[0]):
        blanked = model.value(test.with_columns(**dict.fromkeys(columns)))
    return (blanked["value"] / test["price"]).median() / (model.value(test)["value"] / test["price"]).median()


def test_king_county_is_not_chased_and_survives_blank_columns(real_market):
    train, test = real_market("king_county")
    model = lotwise.fit(train)
    held_out = mdape(model.value(test), test["price"])
    for rows in (train, train.drop("id")):
        assert mdape(model.value(rows), train["price"]) >= 0.9 * held_out
    for column in ("zipcode", "sqft_living", "grade"):
        assert blanking_shift(model, test, [column]) == pytest.approx(1, abs=0.02)


def test_czechia_survives_blank_places(real_market):
    train, test = real_market("czechia")
    assert blanking_shift(lotwise.fit(train), test, ["municipality", "region"]) == pytest.approx(1, abs=0.02)
