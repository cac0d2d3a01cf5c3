"""Price indices, against statsmodels and against a market whose true index is known."""

import datetime
import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import sparse

import lotwise
from lotwise.market import index


def true_level(years):
    return 0.05 * years + 0.06 * np.sin(1.3 * years)


@pytest.fixture(scope="module")
def shifting():
    """Later sales are of ever larger and more central homes. Upland outgrows the rest, and Hamlet is tiny."""
    random, homes, count = np.random.default_rng(0), 9000, 20_000
    east, north = random.normal(0, 3, (2, homes))
    area, condition = random.lognormal(4.5, 0.35, homes).round(), random.integers(3, size=homes)
    worth = (
        8
        + 0.8 * np.log(area)
        - 0.08 * np.hypot(east, north)
        + 0.1 * np.sin(east * north / 3)
        + 0.1 * condition
    )
    day = random.integers(6 * 365, size=count)
    rank = (random.random(count) ** (2.0 - 1.5 * day / day.max()) * homes).astype(int)
    home = np.argsort(worth)[rank]
    noise = random.normal(0, 0.07, homes)[home] + 0.05 * random.standard_t(4, count)
    town = np.where(np.arange(homes) % 600 == 0, "Hamlet", np.where(north > 2, "Upland", "Town"))[home]
    return pl.DataFrame(
        {
            "id": [f"H{each}" for each in home],
            "date": np.datetime64("2015-01-01") + day,
            "price": np.exp(worth[home] + true_level(day / 365.25) + noise).round(),
            "lat": 50 + north[home] / 111,
            "lon": 14 + east[home] / 71,
            "area": area[home],
            "condition": np.array(["poor", "fair", "good"])[condition[home]],
            "town": town,
        }
    )


def truth(rows):
    middles = (rows["period"] - datetime.date(2015, 1, 1)).dt.total_days().to_numpy() / 365.25 + 1 / 8
    return 100 * np.exp(true_level(middles) - true_level(1 / 8))


def test_both_indices_follow_the_truth_while_the_mix_shifts(shifting):
    table = lotwise.index(shifting, period="quarter").table
    medians = (
        shifting.group_by(pl.col("date").dt.truncate("1q")).agg(pl.median("price")).sort("date")["price"]
    )
    for method in ("hedonic", "repeat sales"):
        rows = table.filter(method=method)
        assert np.abs(rows["index"] / truth(rows) - 1).max() < 0.015
        assert pl.Series(truth(rows)).is_between(rows["low"], rows["high"]).mean() > 0.6
        assert 100 * medians[-1] / medians[0] > 1.3 * truth(rows)[-1]


def test_a_large_segment_goes_its_own_way_and_a_thin_one_leans_on_the_whole(shifting):
    years = (pl.col("date") - datetime.date(2015, 1, 1)).dt.total_days() / 365.25
    sales = shifting.with_columns(pl.col("price") * (0.03 * years * (pl.col("town") == "Upland")).exp())
    found = lotwise.index(sales, by="town", period="quarter", as_of="2020-11-15")
    for method in ("hedonic", "repeat sales"):
        last = {row["segment"]: row for row in found.table.filter(method=method).to_dicts()}
        assert last["Upland"]["index"] / last["Town"]["index"] == pytest.approx(
            np.exp(0.03 * 5.75), rel=0.025
        )
        assert last["Hamlet"]["high"] - last["Hamlet"]["low"] > 2 * (
            last["Town"]["high"] - last["Town"]["low"]
        )
        assert found.table.filter(method=method, segment="Hamlet")["index"].log().diff().abs().max() < 0.06
    elapsed = sales.select(years).to_numpy().ravel()
    expected = np.exp(
        true_level(5.87)
        - true_level(elapsed)
        + 0.03 * (5.87 - elapsed) * (sales["town"] == "Upland").to_numpy()
    )
    assert np.quantile(np.abs(found.adjusted["factor"].to_numpy() / expected - 1), 0.95) < 0.025


def test_the_hedonic_equations_are_those_of_a_regression_with_dummies():
    random = np.random.default_rng(1)
    period, group, x = (
        random.integers(4, size=300),
        random.integers(12, size=300),
        random.normal(0, 9, (300, 2)),
    )
    y = 0.1 * period + group + x[:, 0] / 30 + random.normal(0, 0.1, 300)
    (information, score), regression = index.hedonic(period, 4, sparse.csr_array(x), y, group)
    fit = sm.WLS(
        y, np.column_stack([np.eye(4)[period, 1:], x, np.eye(12)[group]]), regression.precisions
    ).fit()
    assert np.linalg.solve(information, score) == pytest.approx(fit.params[:3], abs=1e-5)
    assert np.sqrt(np.diag(np.linalg.inv(information))) == pytest.approx(fit.bse[:3], rel=1e-3)


def test_a_period_without_sales_is_bridged_with_a_wider_band(shifting):
    sales = shifting[:5000].remove(pl.col("date").dt.year() == 2017)
    rows = (
        lotwise.index(sales, period="quarter")
        .table.filter(method="hedonic")
        .with_columns(width=pl.col("high") / pl.col("low"))
    )
    assert rows.height == 24
    assert rows.filter(sales=0)["width"].min() > rows.filter(pl.col("sales") > 0)["width"].max()


def test_on_seattle_the_two_indices_agree(real_market):
    table = lotwise.index(pl.concat(real_market("seattle"))).table.pivot(
        "method", index="period", values="index"
    )
    assert (table["hedonic"] / table["repeat sales"] - 1).abs().max() < 0.05


def test_the_command_writes_adjusted_prices_for_every_row(shifting, cli):
    sales = shifting[:800]
    sales[3, "price"] = None
    sales.write_csv("sales.csv")
    assert (
        json.loads(cli("index", "sales.csv", "--adjusted", "adjusted.csv", "--json").out)["period"] == "year"
    )
    adjusted = pl.read_csv("adjusted.csv")
    assert adjusted["id"].to_list() == sales["id"].to_list()
    assert adjusted["screened"][3]
    assert "outside the index" in cli("index", "sales.csv", "--as-of", "2030-01-01").err
    assert "needs dates" in cli("index", "sales.csv", "--ignore", "date").err
