import datetime

import numpy as np
import polars as pl
import pytest
from measures import mdape

import lotwise
from lotwise.features.homes import Homes
from lotwise.features.identity import MOST_TWINS, number_properties


def respell_id(rows):
    return rows.with_columns(" " + pl.col("id").str.to_lowercase())


def round_coordinates(rows):
    return rows.drop("id").with_columns(pl.col("lat", "lon").round(5))


@pytest.mark.parametrize("change", [lambda rows: rows.drop("id"), respell_id, round_coordinates])
def test_a_sold_property_is_known_by_its_id_or_its_looks(valuer, market, change):
    ratios = valuer.value(change(market.train))["value"] / valuer.value(market.train)["value"]
    assert (ratios - 1).abs().quantile(0.99) < 0.005


@pytest.mark.parametrize("dropped", [[], ["id"], ["id", "date"], ["id", "lat", "lon"]])
def test_a_sale_price_does_not_move_its_own_value(market, dropped):
    sales = market.train.unique("id", keep="none", maintain_order=True).drop(dropped)
    before, moves = lotwise.fit(sales, effort="fast"), []
    for chosen in (pl.int_range(pl.len()) % 40 == part for part in range(3)):
        raised = sales.with_columns(price=pl.when(chosen).then(1.25 * pl.col("price")).otherwise("price"))
        after, rows = lotwise.fit(raised, effort="fast"), sales.filter(chosen)
        moves.append(after.value(rows)["value"] / before.value(rows)["value"])
    assert pl.concat(moves).log().mean() < 0.06 * np.log(1.25)


def test_a_blank_column_does_not_hide_a_sale_of_the_same_property(valuer, market):
    rows = market.train.with_columns(bathrooms=None)
    with pytest.warns(lotwise.LotwiseWarning):
        named, unnamed = (valuer.value(table)["value"] for table in (rows, rows.drop("id")))
    assert (unnamed / named - 1).abs().quantile(0.99) < 0.005


def test_only_earlier_sales_are_let_in(valuer, market):
    once = market.train.unique("id", keep="none", maintain_order=True)
    assert valuer.value(once, use_own_sales=True).equals(valuer.value(once))

    next_day = once.with_columns(pl.col("date") + datetime.timedelta(days=1))
    blind, informed = (valuer.value(next_day, use_own_sales=use)["value"] for use in (False, True))
    assert np.corrcoef((informed / blind).log(), (once["price"] / blind).log())[0, 1] > 0.8


def test_own_sales_bring_values_closer_to_the_truth(valuer, simulation, market):
    later = simulation.sales.with_columns(simulation.truth["true_value"]).filter(
        ~pl.col("id").is_first_distinct()
    )
    later = later.join(market.train, "id", "semi")
    blind, informed = (valuer.value(later, use_own_sales=use) for use in (False, True))
    assert mdape(informed, later["true_value"]) < 0.9 * mdape(blind, later["true_value"])


def test_properties_are_numbered_by_id_then_by_looks():
    ids = pl.Series(["a", "a", "b", None, None, None, None] + [None] * (MOST_TWINS + 1))
    looks = np.array([1, 2, 2, 2, 3, 3, np.nan] + [9] * (MOST_TWINS + 1))[:, None]
    owners = number_properties(ids, Homes(np.zeros((len(ids), 3)), np.zeros(len(ids)), looks).fingerprints())
    assert owners.tolist() == [0, 0, 2, 0, 4, 4, 6, *range(7, 8 + MOST_TWINS)]
