"""Ratio studies: the standard's worked tables, and properties that any study must have."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal

import lotwise
from lotwise.ratio.standards import verdict
from lotwise.ratio.statistics import Figure, sample_of
from lotwise.ratio.study import outliers

MEASURES = ("median", "mean", "weighted_mean", "cod", "cov", "prd", "prb", "mki")
WORKED = {
    "iaao_2026_10_1": "0.8678 0.8938 0.9003 24.651 28.890 0.9928 0.1871 1.0666",
    "iaao_2013_1_1": "0.8639 0.8996 0.9149 29.818 32.968 0.9833 0.2323 1.1372",
    "iaao_2013_1_4": "0.8200 0.8272 0.8470 14.524 17.310 0.9766 0.1355 1.1386",
    "iaao_2013_d_1": "0.9098 0.9031 0.8795 7.507 9.132 1.0269 -0.1198 0.8380",
    "iaao_2013_d_2": "1.0000 0.9844 0.9324 7.813 10.446 1.0558 -0.0109 0.9171",
    "quintos": "0.9411 0.9205 0.8674 9.135 11.735 1.0612 -0.1518 0.7936",
}
INTERVALS = [
    ("iaao_2026_10_1", 2026, "median", "0.7867 0.9840"),
    ("iaao_2026_10_1", 2026, "mean", "0.8350 0.9526"),
    ("iaao_2026_10_1", 2026, "weighted_mean", "0.8359 0.9647"),
    ("iaao_2026_10_1", 2026, "cod", "21.878 28.618"),
    ("iaao_2026_10_1", 2026, "prb", "0.0865 0.2878"),
    ("iaao_2026_10_1", 2026, "vei", "29.52 67.54"),
    ("iaao_2013_1_4", 2013, "median", "0.6956 0.9329"),
    ("iaao_2013_d_1", 2013, "prb", "-0.1723 -0.0673"),
]


def printed(text):
    return [
        pytest.approx(float(word), abs=0.50001 * 10 ** -len(word.partition(".")[2])) for word in text.split()
    ]


def roll(count, seed=0, noise=0.12):
    random = np.random.default_rng(seed)
    worth = random.lognormal(12, 0.5, count)
    sides = {name: (worth * random.lognormal(0, noise, count)).round(-3) for name in ("estimate", "price")}
    return pl.DataFrame(sides | {"town": random.choice(["Ash", "Elm", "Oak"], count)})


@pytest.mark.parametrize("name", WORKED)
def test_the_worked_tables(name, shared_file, cli):
    found = json.loads(cli("ratio-study", shared_file(f"ratio-studies/{name}.csv"), "--json").out)
    assert [found[measure] for measure in MEASURES] == printed(WORKED[name])


@pytest.mark.parametrize(("name", "edition", "measure", "ends"), INTERVALS)
def test_the_worked_intervals(name, edition, measure, ends, shared_file):
    row = lotwise.ratio_study(shared_file(f"ratio-studies/{name}.csv"), edition=edition).study.overall()[
        measure
    ]
    assert [row["low"], row["high"]] == printed(ends)


def test_the_worked_vertical_equity(shared_file):
    found = lotwise.ratio_study(shared_file("ratio-studies/iaao_2026_10_1.csv"))
    assert [found.overall["vei"]] == printed("48.53")
    assert found.study.value_groups["sales"].to_list() == [14, 13, 13, 14]
    assert found.study.value_groups["estimate"].to_list() == printed("0.7280 0.8620 0.7537 1.1491")
    assert found.study.overall()["vei"]["verdict"] == "outside"


def test_prb_is_statsmodels_slope():
    estimate, price = roll(200)["estimate", "price"].to_numpy().T
    median = np.median(estimate / price)
    fit = sm.OLS(
        estimate / price / median - 1, sm.add_constant(np.log2(price / 2 + estimate / median / 2))
    ).fit()
    assert sample_of(estimate, price).prb() == pytest.approx((fit.params[1], *fit.conf_int(0.1)[1]))


def test_every_interval_holds_the_populations_figure_about_as_often_as_stated():
    population = roll(240_000)["estimate", "price"].to_numpy() + np.random.default_rng(1).uniform(
        0, 1000, (240_000, 2)
    )
    truth = sample_of(*population.T).figures()
    samples = [sample_of(*rows.T).figures() for rows in np.split(population, 400)]
    for name, figure in truth.items():
        held = np.mean([each[name].low <= figure.estimate <= each[name].high for each in samples])
        assert held == pytest.approx(0.9, abs=0.06), name


@pytest.mark.parametrize("count", [1, 2, 4, 5, 19, 31, 600])
def test_row_order_never_matters(count):
    rows = roll(count).with_columns(pl.col("estimate", "price").round_sig_figs(1))
    first, second = (
        lotwise.ratio_study(each, by="town") for each in (rows, rows.sample(fraction=1, shuffle=True, seed=1))
    )
    assert_frame_equal(first.statistics, second.statistics, check_exact=True)
    assert (first.overall["vei"] is None) == (count < 20)


def test_tied_prices_share_their_rank():
    for estimate in ([90, 110, 180, 220], [110, 90, 220, 180]):
        assert sample_of(
            np.array(estimate, float), np.array([100.0, 100, 200, 200])
        ).mki().estimate == pytest.approx(1)


@pytest.mark.parametrize(
    ("measure", "figure", "expected"),
    [
        ("median", (1.1, 1.0, 1.2), "inside"),
        ("median", (1.12, 1.08, 1.2), "inconclusive"),
        ("median", (1.12, np.nan, np.nan), "inconclusive"),
        ("median", (0.8, 0.7, 0.89), "outside"),
        ("cod", (0.2, 0.1, 0.3), "inside"),
    ],
)
def test_verdicts_have_three_states(measure, figure, expected):
    assert verdict(measure, Figure(*figure), (0.9, 1.1)) == expected


def test_the_edition_and_the_class_set_the_range():
    rows = roll(3000, noise=0.155)
    cods = [
        lotwise.ratio_study(rows, **each).study.overall()["cod"]["verdict"]
        for each in ({}, {"property_class": "residential-rural"})
    ]
    assert cods == ["outside", "inside"]
    assert lotwise.ratio_study(rows, edition=2013).study.overall()["vei"]["verdict"] is None
    with pytest.raises(lotwise.LotwiseError, match="2013 edition has no class 'agricultural'"):
        lotwise.ratio_study(rows, edition=2013, property_class="agricultural")


def test_a_stratum_off_the_overall_level_fails():
    rows = roll(3000).with_columns(
        pl.col("estimate") * pl.col("town").replace_strict({"Elm": 0.88}, default=1.0)
    )
    rows = rows.with_columns(
        pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.col("town").str.to_lowercase()).otherwise("town")
    )
    levels = lotwise.ratio_study(rows, by="town").statistics.filter(
        by="town", measure="relative_median", trimmed=False
    )
    assert dict(levels["stratum", "verdict"].rows()) == {"Ash": "inside", "Elm": "outside", "Oak": "inside"}


def test_trimming_is_capped_and_every_row_left_out_is_listed(cli):
    assert outliers(np.r_[np.linspace(0.9, 1.1, 80), np.arange(5, 25)], 3, 0.1).nonzero()[0].tolist() == list(
        range(90, 100)
    )
    rows = roll(100).with_columns(pl.col("price").cast(int).cast(pl.String))
    rows[3, "price"], rows[5, "price"], rows[7, "estimate"], rows[9, "estimate"] = "1,000.00", None, 0, None
    rows.write_csv("roll.csv")
    found = json.loads(cli("ratio-study", "roll.csv", "--out", "study", "--json").out)
    assert (found["sales"], found["trimmed"]["sales"]) == (97, 96)
    assert found["cod"] > 5 * found["trimmed"]["cod"]
    assert pl.read_csv("study/excluded.csv")["row"].to_list() == [4, 6, 8, 10]


def test_the_screens_find_chasing_and_only_chasing():
    row = pl.int_range(pl.len())
    honest = roll(4000).with_columns(previous=pl.col("estimate") / 1.02, area=pl.col("estimate") / 2000)
    honest = honest.with_columns(pl.when(row % 2 == 0).then("price"), date=pl.date(2024, 1 + row % 12, 1))
    is_chased = pl.col("price").is_not_null() & (pl.col("date").dt.month() < 10)
    chased = honest.with_columns(
        estimate=pl.when(is_chased)
        .then("price")
        .otherwise(pl.col("estimate") * pl.when(row % 2 == 1).then(0.9).otherwise(1))
    )
    settings = {"previous": "previous", "area": "area", "date": "date", "fixed_on": "2024-09-30"}
    assert lotwise.ratio_study(honest, **settings).screens["flagged"].to_list() == [False] * 6
    assert lotwise.ratio_study(chased, **settings).screens["flagged"].to_list() == [True] * 6
