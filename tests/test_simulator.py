import numpy as np
import polars as pl
import pytest

import lotwise


@pytest.fixture(scope="module")
def country():
    sales, truth = lotwise.simulate(rows=60_000, municipalities=30, seed=3)
    return sales.with_columns(truth["true_value", "odd"])


@pytest.mark.parametrize(("rows", "towns"), [(1, 1), (7, 7), (500, 40)])
def test_the_counts_are_exact(rows, towns):
    sales = lotwise.simulate(rows, towns).sales
    assert (sales.height, sales["municipality"].n_unique()) == (rows, towns)


def test_the_seed_fixes_the_market():
    one, same, other = (lotwise.simulate(200, 2, seed=seed).sales for seed in (1, 1, 2))
    assert one.equals(same)
    assert not one.equals(other)


def test_the_truth_is_written_apart_and_only_on_request(cli, tmp_path):
    cli("simulate", "--rows", 50, "--out", "sales.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]
    cli("simulate", "--rows", 50, "--out", "sales.csv", "--truth", "truth.parquet")
    assert set(pl.read_parquet("truth.parquet").columns) - set(pl.read_csv("sales.csv").columns) == {
        "true_value",
        "odd",
    }


def test_it_has_uneven_towns_resales_and_odd_sales(country):
    sizes = country["municipality"].value_counts()["count"]
    assert sizes.max() > 20 * sizes.min()
    assert 1 - country["id"].n_unique() / country.height == pytest.approx(0.1, abs=0.001)
    assert country.select("id", "lat", "floor_area").n_unique() == country["id"].n_unique()
    ratios = dict(country.group_by("odd").agg((pl.col("price") / pl.col("true_value")).median()).rows())
    assert ratios[None] == pytest.approx(1, abs=0.005)
    assert ratios["between relatives"] < ratios["forced"] < 0.8 < 1.5 < ratios["overpaid"]


def test_growth_and_the_size_slope_differ_between_places(country):
    years = pl.col("date").cast(pl.Int32) / 365.25
    pace = (pl.col("true_value").log().diff() / years.diff()).over("id")
    paces = (
        country.with_columns(pace=pace)
        .drop_nans("pace")
        .group_by("municipality")
        .agg(pl.col("pace").median())
    )
    assert paces["pace"].std() > 0.01

    flats = country.filter(municipality="Town 1", type="flat")
    cells = flats.group_by((pl.col("lat") * 70).floor(), (pl.col("lon") * 50).floor())
    fits = [
        np.polyfit(cell["floor_area"].log(), cell["true_value"].log(), 1, cov=True)
        for _, cell in cells
        if cell.height > 150
    ]
    slopes, variances = np.array([(line[0], covariance[0, 0]) for line, covariance in fits]).T
    assert slopes.var() > 2 * variances.mean()
