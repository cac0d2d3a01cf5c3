import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import pearsonr
from sklearn import metrics

import lotwise
from lotwise.backtest.scores import paired_gaps
from lotwise.models.mars import Mars

ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def sales(market):
    return market.train[::2]


def held_out(sales, **settings):
    return lotwise.compare(sales, models="linear", **settings).backtest


@pytest.mark.parametrize("split", ["random", "stratified", "spatial"])
def test_a_property_is_on_one_side_whatever_the_row_order(sales, split):
    tested, again = (held_out(rows, split=split, test_share=0.3) for rows in (sales, sales.reverse()))
    assert tested.height == pytest.approx(0.3 * sales.height, rel=0.08)
    assert tested["id"].is_duplicated().any()
    assert sales.join(tested, "id", "semi").height == tested.height
    assert again.reverse().drop("row").equals(tested.drop("row"))


def test_each_stratum_gives_its_share(sales):
    once = sales.unique("id", keep="first", maintain_order=True)
    tested = held_out(once, split="stratified", stratify="condition")
    shares = once.group_by("condition").agg(pl.col("id").is_in(tested["id"].implode()).sum() - 0.2 * pl.len())
    assert shares["id"].abs().max() <= 1


def test_spatial_blocks_put_test_sales_far_from_training_sales(sales):
    def gap(tested):
        seen, unseen = (rows["lat", "lon"].to_numpy() for rows in (sales.join(tested, "id", "anti"), tested))
        return np.median(np.linalg.norm(unseen[:, None] - seen, axis=2).min(axis=1))

    assert gap(held_out(sales, split="spatial", block_km=2)) > 2 * gap(held_out(sales, split="random"))


def test_rolling_windows_train_on_the_months_before(sales):
    comparison = lotwise.compare(sales, models="linear", split="rolling", train_months=18, test_months=6)
    assert comparison.runs["window"].to_list() == [
        "2021-07 to 2021-12",
        "2022-01 to 2022-06",
        "2022-07 to 2022-12",
    ]
    month = pl.col("date").dt.strftime("%Y-%m")
    last = comparison.backtest.filter(window="2022-07 to 2022-12")
    alone = lotwise.fit(sales.filter(month >= "2021-01", month < "2022-07"), model="linear")
    assert last["value"].equals(alone.value(sales[last["row"] - 1])["value"])
    with pytest.raises(lotwise.LotwiseError, match=r"spans 36 months.*--train-months"):
        held_out(sales, split="rolling", train_months=36)


def test_a_users_column_marks_test_rows_or_folds_and_is_no_attribute(sales):
    marked = sales.with_columns(Part=pl.when(ROW % 4 == 0).then(pl.lit("Test")).otherwise(pl.lit("train")))
    assert held_out(marked, split="part")["row"].to_list() == list(range(1, sales.height + 1, 4))
    folds = held_out(sales.with_columns(fold=ROW % 3), split="fold")
    assert (folds.height, folds["window"].n_unique()) == (sales.height, 3)
    assert not folds["status"].str.contains("fold").any()
    with pytest.raises(lotwise.LotwiseError, match="random, stratified, last, rolling, spatial or a column"):
        held_out(sales, split="rnadom")


def test_the_measures_match_other_libraries(sales):
    comparison = lotwise.compare(sales, models="linear,tree", split="random")
    tested = comparison.backtest.filter(model="tree")
    price, value = tested["price"].to_numpy(), tested["estimate"].to_numpy()
    ratio = value / price
    expected = {
        "mape": 100 * metrics.mean_absolute_percentage_error(price, value),
        "mse": metrics.mean_squared_error(price, value),
        "mae": metrics.mean_absolute_error(price, value),
        "r2": metrics.r2_score(price, value),
        "log_r2": metrics.r2_score(np.log(price), np.log(value)),
        "r2_correlation": pearsonr(price, value)[0] ** 2,
        "cod": 100 * np.mean(np.abs(ratio - np.median(ratio))) / np.median(ratio),
        "within_5": 100 * np.mean(np.abs(ratio - 1) <= 0.05),
    }
    scores = comparison.metrics.filter(model="tree", rows="unscreened")
    assert scores.filter(scope="pooled").select(list(expected)).row(0, named=True) == pytest.approx(expected)
    large = sales.filter(pl.len().over("municipality") >= 100)["municipality"].unique().to_list()
    by_town = [100 * np.abs(ratio - 1)[tested["segment"] == town].mean() for town in large]
    assert scores.filter(scope="segment mean")["mape"].item() == pytest.approx(np.mean(by_town))
    training = comparison.metrics.filter(model="tree", rows="training", scope="pooled")
    assert training["mape"].item() < 0.9 * expected["mape"]


def test_the_paired_interval_covers_no_difference_as_often_as_it_says():
    random, covered = np.random.default_rng(0), []
    for seed in range(200):
        shared = random.lognormal(size=150)
        one, other = (np.repeat(shared * random.lognormal(0, 0.3, 150), 3) for _ in range(2))
        gaps = paired_gaps(one, other, np.arange(450) // 3, seed)
        covered.append(gaps["mape_gap_low"] < 0 < gaps["mape_gap_high"])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)
    assert paired_gaps(1.3 * one, one, np.arange(450), 0)["mdape_gap_low"] > 0


def test_one_failing_family_is_reported_and_the_rest_run(cli, sales, monkeypatch):
    monkeypatch.setattr(Mars, "learn", lambda *_: 1 / 0)
    sales.write_csv("sales.csv")
    result = cli("compare", "sales.csv", "--models", "mars,tree,linear", "--out", "results", "--json")
    summary = json.loads(result.out)
    assert "mars failed on after" in result.err
    assert [failure["failure"] for failure in summary["failures"]] == ["ZeroDivisionError: division by zero"]
    assert {row["model"] for row in summary["leaderboard"]} == {"tree", "linear"}
    assert sorted(map(Path, summary["files"].values())) == sorted(Path("results").rglob("*.*"))
    assert cli("compare", "sales.csv", "--models", "mars", "--out", "results").code == 2
