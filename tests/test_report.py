"""The report, opened in headless Chromium."""

import os
import re
import shutil
import subprocess

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import lotwise

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = "</script><script>document.title='run'</script><img src=x onerror=alert(1)>"
APPRAISAL_CHARTS = {"scatter", "errors", "coverage", "value_map", "error_map", "fsd", "hit_rate"}
APPRAISAL_CHARTS |= {"vertical", "stretch", "training", "drivers"}
pytestmark = pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="Chromium is not installed")


def opened(report):
    """The page after its scripts ran, less the scripts. Anything on the console is a failure."""
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --enable-logging=stderr --virtual-time-budget=20000"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    profile = f"--user-data-dir={report.parent / 'profile'}"
    command = [BROWSER, *flags.split(), profile, "--dump-dom", report.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert report.stat().st_size < 5e6
    assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
    return done.stdout.partition("<script")[0]


def drawn(page):
    figures = re.findall(r'<figure>.*?<div id="(\w+)"(.*?)</figure>', page, re.DOTALL)
    return {name for name, body in figures if re.search(r"role-mark[^>]*><(path|line) ", body)}


def test_every_chart_is_drawn_and_the_figures_are_the_back_tests(market, tmp_path):
    appraisal = lotwise.appraise(market.train[::3], out=tmp_path, effort="fast")
    page = opened(appraisal.files["report"])
    assert drawn(page) == APPRAISAL_CHARTS | {"index"}
    assert "Are cheap and dear homes treated alike?" in page
    assert f"<b>{appraisal.accuracy['mdape']:.1f}%</b>median error" in page
    assert f"<b>{appraisal.accuracy['coverage']:.1f}%</b>of prices inside" in page


def test_users_text_stays_text_in_a_report_by_place(small, tmp_path):
    sales = small.drop("lat", "lon", "date").rename({"bedrooms": HOSTILE})
    sales = sales.with_columns(pl.col("municipality") + HOSTILE)
    page = opened(lotwise.appraise(sales, out=tmp_path).files["report"])
    assert drawn(page) == APPRAISAL_CHARTS
    assert "<title>Valuation report" in page
    assert "&lt;img src=x onerror=alert(1)&gt;" in page
    assert "SHA-256 of the sales" in page


def test_the_profile_draws_every_chart_and_marks_caps_and_skew(market, tmp_path):
    capped = market.train.with_columns(pl.col("price").clip(upper_bound=pl.col("price").quantile(0.95)))
    capped = capped.with_columns(pl.col("floor").replace(2, None))
    page = opened(lotwise.check(capped, out=tmp_path).files["profile"])
    assert drawn(page) > {"histogram_0", "blanks", "with_price", "heat_map", "volume", "level", "price_map"}
    assert f"<b>price</b>Capped at {capped['price'].max():,.0f}." in page
    assert re.search(r"<b>plot_area</b>Skewed right", page)


def test_users_text_stays_text_in_a_profile(small, tmp_path):
    sales = small.drop("lat", "lon").rename({"bedrooms": HOSTILE, "type": "datum.x"})
    sales = sales.with_columns(pl.col("municipality") + HOSTILE, plot_area=pl.lit("1 " + HOSTILE))
    page = opened(lotwise.check(sales, out=tmp_path).files["profile"])
    assert drawn(page) > {"heat_map", "price_map"}
    assert "<title>Profile" in page
    assert "&lt;img src=x onerror=alert(1)&gt;" in page


def test_a_profile_is_written_even_without_a_price(small, tmp_path):
    page = opened(lotwise.check(small.drop("price"), out=tmp_path).files["profile"])
    assert "looks like the price" in page
    assert drawn(page) > {"histogram_0", "volume"}


@pytest.mark.parametrize("model", ["svc", "mgwr"])
def test_a_models_report_draws_its_maps_and_keeps_text_as_text(model, market, tmp_path):
    valuer = lotwise.fit(
        market.test.rename({"floor_area": HOSTILE}), model=model, area=HOSTILE, param={"cells": 600}
    )
    page = opened(lotwise.describe(valuer, tmp_path)[1]["report"])
    assert {name.split("_")[0] for name in drawn(page)} == {
        "maps",
        "intervals",
        *["curve"] * (model == "mgwr"),
    }
    assert "<title>Model" in page
    assert "&lt;img src=x onerror=alert(1)&gt;</option>" in page


def test_the_comparison_draws_every_chart_and_keeps_text_as_text(tmp_path):
    sales = lotwise.simulate(rows=2500, municipalities=7, years=1, seed=3).sales
    sales = sales.with_columns(
        pl.col("municipality") + HOSTILE, (50 * pl.len().over("municipality")).alias(HOSTILE)
    )
    settings = {"split": "rolling", "train_months": 8, "test_months": 2, "segment_rows": 50}
    comparison = lotwise.compare(sales, out=tmp_path, models="linear,network", **settings)
    page = opened(comparison.files["report"])
    charts = {name.rstrip("0123456789") for name in drawn(page)}
    assert charts == {
        "scatter",
        "training",
        "errors",
        "error_map",
        "box_mape",
        "box_cod",
        "against_",
        "loss_",
    }
    assert "Error against &lt;/script&gt;" in page
    assert "<title>Comparison" in page
    assert f"<td>{comparison.leaderboard['mdape'][0]:.2f}</td>" in page
    assert "Squared correlation on training rows" in page


def test_the_valuation_page(small, tmp_path):
    sales = small.rename({"floor_area": HOSTILE}).with_columns(pl.col("id") + HOSTILE)
    found = lotwise.explain(lotwise.fit(sales, area=HOSTILE), sales[3], out=tmp_path / "page.html")
    page = opened(tmp_path / "page.html")
    assert page.count('r="3.5"') >= 1
    assert f"<b>{found.valuation['value']:,.0f}</b>" in page
    assert page.count("&lt;img src=x onerror=alert(1)&gt;") >= 9


def test_the_reports_of_a_ratio_study_an_index_and_a_what_if(valuer, market, tmp_path):
    sales = market.train.with_columns(
        pl.col("municipality") + HOSTILE, estimate=valuer.value(market.train)["value"]
    )
    page = opened(lotwise.ratio_study(sales, tmp_path, by="municipality").files["report"])
    assert drawn(page) == {"vertical"}
    assert "Town 1&lt;/script&gt;" in page
    page = opened(lotwise.index(sales.drop("estimate"), tmp_path, by="municipality").files["report"])
    assert drawn(page) == {"index"}
    assert "Town 1&lt;/script&gt;" in page
    found = lotwise.what_if(
        valuer, market.test, tmp_path, rent_model=valuer, rent_per="year", set="floor_area+10"
    )
    assert drawn(opened(found.files["report"])) == {"map", "sizes", "yields"}


def test_a_valuation_prints_on_one_sheet(valuer, market, tmp_path):
    lotwise.explain(valuer, market.test[0], out=tmp_path / "page.html", as_of="2026-01-01")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=BROWSER).new_page()
        tab.goto((tmp_path / "page.html").as_uri())
        for paper in ("A4", "Letter"):
            assert len(re.findall(rb"/Type /Page\b", tab.pdf(format=paper))) == 1
