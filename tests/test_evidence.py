"""What `appraise` gives an auditor."""

import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import lotwise
from lotwise.report import workbook


@pytest.fixture(scope="module")
def audited(market, tmp_path_factory):
    sales = market.train.with_columns(share=pl.col("price").log().round(2) % 1)
    roll = market.test.with_columns(last_year=0.9 * pl.col("price"), balance=0.7 * pl.col("price").reverse())
    roll[0, "last_year"], roll[1, "lat"], roll[1, "municipality"], roll[2, "id"] = 1000, None, None, "=1+1"
    settings = {"group": "share", "previous": "last_year", "loan": "balance", "effort": "fast"}
    return lotwise.appraise(sales, roll, out=tmp_path_factory.mktemp("audited"), **settings), roll


def test_a_group_is_reported_on_and_is_never_an_input(audited):
    appraisal, _ = audited
    assert appraisal.valuer.roles.ignored["share"] == "asked for"
    tables = appraisal.evidence.breakdowns
    assert list(tables) == ["Confidence", "Value tier", "Area: municipality", "Type: type", "Group: share"]
    assert {table["sales"].sum() for table in tables.values()} == {appraisal.accuracy["sales"]}


def test_the_ratio_study_is_of_held_out_values(audited):
    appraisal, _ = audited
    held_out = appraisal.backtest.filter(pl.col("screened").is_null())
    expected, found = (
        lotwise.ratio_study(held_out, estimate="value").overall,
        appraisal.evidence.study.overall(),
    )
    assert [found[name]["estimate"] for name in ("median", "cod")] == pytest.approx(
        [expected["median"], expected["cod"]]
    )
    assert appraisal.evidence.overall["over_20"] == pytest.approx(
        100 * (held_out["value"] > 1.2 * held_out["price"]).mean()
    )
    assert appraisal.evidence.hit_rates["hit_rate"][-1] == 100


def test_a_stretch_does_to_regressivity_what_the_report_said_it_would(audited, market):
    foreseen = audited[0].evidence.stretches
    stretched = lotwise.appraise(market.train, effort="fast", stretch=0.08).evidence.study.overall()
    assert stretched["prb"]["estimate"] == pytest.approx(foreseen.filter(stretch=0.08)["prb"][0], abs=0.005)
    assert stretched["prb"]["estimate"] > foreseen.filter(stretch=0)["prb"][0] + 0.04


def test_the_workbook(audited):
    appraisal, roll = audited
    book = CalamineWorkbook.from_path(appraisal.files["workbook"])
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names
    }
    assert [row[0] for row in sheets["Values"][1:]] == roll["id"].to_list()
    assert sheets["Review queue"][1][0] == roll["id"][1]
    assert sheets["Largest changes"][1][0] == roll["id"][0]
    assert len(sheets["Random sample"]) == 26
    assert appraisal.valuer.provenance.input_sha256 in str(sheets["About"])
    assert {"Exclusions", "Loans", "Ratio study"} < set(sheets)


def test_a_sheet_that_is_cut_says_so(audited, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_CELLS", 80)
    values, settings = audited[0].values, lotwise.core.settings.AppraiseSettings()
    sheets = workbook.workbook_sheets(values, values.clear(), {}, None, {}, settings)
    assert f"first 10 of {values.height:,} rows" in sheets["Values"]["note"][-1]


def test_the_chance_that_a_loan_passes_its_limit_is_calibrated(valuer, market):
    values = valuer.value(market.test)
    gaps = np.random.default_rng(0).normal(0, 0.15, values.height)
    chance = valuer.calibration.chance_below(gaps, values["fsd"].to_numpy())
    is_below = (market.test["price"] < values["value"] * np.exp(gaps)).to_numpy()
    for rows in np.array_split(np.argsort(chance), 4):
        assert is_below[rows].mean() == pytest.approx(chance[rows].mean(), abs=0.07)


def test_loans_are_ranked_by_that_chance(audited):
    loans = audited[0].sheets["Loans"].drop_nulls("value")
    assert (100 * loans["loan"] / loans["value"]).to_numpy() == pytest.approx(
        loans["ltv"].to_numpy(), abs=0.01
    )
    assert loans["chance_past_limit"].is_sorted(descending=True)
    assert (
        loans.filter(pl.col("ltv") > 82)["chance_past_limit"].min()
        > 50
        > loans.filter(pl.col("ltv") < 78)["chance_past_limit"].max()
    )
