"""The grid is the model's own arithmetic."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from measures import mdape

import lotwise

ADJUSTMENTS = pl.sum_horizontal(pl.col("^adjustment.*$"))


@pytest.mark.filterwarnings("ignore::lotwise.core.errors.LotwiseWarning")
@pytest.mark.parametrize("seed", range(6))
def test_grids_add_up_to_their_values(seed):
    random = np.random.default_rng(seed)
    sales = lotwise.simulate(rows=int(random.choice([40, 300, 900])), municipalities=2, seed=seed).sales
    sales = sales.drop([[], ["date"], ["lat", "lon"]][seed % 3])
    valuer = lotwise.fit(sales[: 4 * sales.height // 5], effort="fast", stretch=0.05 * (seed % 2))
    roll = sales.with_columns(bedrooms=pl.when(pl.int_range(pl.len()) % 9 > 0).then("bedrooms")).unique(
        "id", maintain_order=True
    )
    settings = {"use_own_sales": seed > 2} | ({"as_of": "2024-03-01"} if "date" in sales.columns else {})
    values, grid = (
        valuer.value(roll, **settings),
        valuer.comparables(roll, int(random.integers(1, 40)), **settings),
    )
    sums = values.drop_nulls("value").join(grid.group_by("id").agg(pl.sum("amount", "weight")), "id", "left")
    assert sums["amount"].to_numpy() == pytest.approx(sums["value"].to_numpy(), rel=2e-5)
    assert sums["weight"].to_numpy() == pytest.approx(1)
    shown = grid.filter(line="comparable")
    assert shown.select(pl.col("price") + ADJUSTMENTS).to_numpy().ravel() == pytest.approx(
        shown["adjusted"].to_numpy(), rel=1e-7
    )
    assert (shown["weight"] * shown["adjusted"]).to_numpy() == pytest.approx(shown["amount"].to_numpy())
    assert (shown["comparable"] != shown["id"]).all()
    # No line may act as a plug: each is there only when its cause is.
    assert (shown["adjustment: odd price"] != 0).mean() < 0.06
    flagged = values.filter(pl.col("status").str.contains("is blank|no sale has"))["id"]
    assert grid.filter(line="unknown attributes")["id"].is_in(flagged.implode()).all()
    assert ("stretch" in grid["line"]) == bool(seed % 2)
    assert seed > 2 or "own earlier sales" not in grid["line"]


def test_comparables_are_real_sales_adjusted_only_where_they_differ(valuer, market):
    found = valuer.explain(market.test, market.test["id"][5])
    assert found.valuation["value"] == valuer.value(market.test[5])["value"][0]
    assert len(found.comparables) == 6
    for sale in found.comparables:
        (row,) = market.train.filter(pl.col("date").cast(pl.String) == sale["date"], id=sale["id"]).to_dicts()
        assert (row["price"], row["lat"], row["lon"]) == pytest.approx(
            (sale["price"], sale["lat"], sale["lon"])
        )
        for name, amount in sale["adjustments"].items():
            assert sale["attributes"][name] == row[name]
            assert row[name] != found.property["attributes"][name] or amount == 0
        larger = found.property["attributes"]["floor_area"] - row["floor_area"]
        assert np.sign(sale["adjustments"]["floor_area"]) == np.sign(larger)


def test_other_families_give_similar_sales_labelled_as_such(market):
    valuer = lotwise.fit(market.train.drop("id"), model="linear")
    found = valuer.explain(market.train.drop("id"), 8)
    assert not found.is_arithmetic
    assert found.lines == [
        {"line": "model", "weight": None, "amount": pytest.approx(found.valuation["value"])}
    ]
    rows = [int(sale["id"].removeprefix("row ")) for sale in found.comparables]
    assert 8 not in rows
    assert market.train["price"][[row - 1 for row in rows]].to_list() == [
        sale["price"] for sale in found.comparables
    ]
    assert max(sale["km"] for sale in found.comparables) < 3


def test_the_commands(valuer, market, cli):
    valuer.save("model")
    roll = market.test.unique("id", maintain_order=True)[:30]
    roll[2, "lat"], roll[2, "municipality"] = None, None
    roll.write_csv("roll.csv")
    name = roll["id"][4]
    printed = json.loads(
        cli("explain", "model", "roll.csv", "--property", name.lower(), "--json", "--out", "one.json").out
    )
    assert json.loads(Path("one.json").read_text()).items() < printed.items()
    assert printed["comparables"][0]["id"] in cli("explain", "model", "roll.csv", "--property", name).out
    assert (
        "no value"
        in cli("explain", "model", "roll.csv", "--property", roll["id"][2], "--out", "none.html").out
    )
    assert "has no id 'P1'" in cli("explain", "model", "roll.csv", "--property", "P1").err
    assert "Name one with --property" in cli("explain", "model", "roll.csv").err
    cli("value", "model", "roll.csv", "--out", "values.csv", "--comparables", "3")
    grid = pl.read_csv("values-comparables.csv").filter(line="comparable")
    assert grid.height == 29 * 3
    assert grid.filter(id=name)["comparable"].to_list() == [sale["id"] for sale in printed["comparables"][:3]]


@pytest.fixture(scope="module")
def king_county(real_market):
    train, test = real_market("king_county")
    return lotwise.fit(train), test.unique("id", keep="first", maintain_order=True)


def test_on_king_county_six_comparables_come_close_to_the_model(king_county):
    valuer, test = king_county
    top = valuer.comparables(test).filter(line="comparable").group_by("id", maintain_order=True)
    weighted = top.agg(value=pl.sum("amount") / pl.sum("weight"))
    ratio = mdape(weighted, test["price"]) / mdape(valuer.value(test), test["price"])
    assert ratio < 1.15


def test_on_king_county_more_floor_area_raises_the_value(king_county):
    valuer, test = king_county
    totals = lotwise.what_if(valuer, test, set="sqft_living+10%").totals
    assert totals["risen"] / totals["properties"] >= 0.98
