"""The report of `appraise`: one HTML file that needs no network."""

from contextlib import suppress
from typing import Any

import polars as pl

from lotwise.backtest.evidence import CONFIDENCE, TIER, Evidence
from lotwise.backtest.review import CHANGES, LOANS, SAMPLE
from lotwise.core.errors import LotwiseError
from lotwise.core.settings import AppraiseSettings
from lotwise.intake.properties import Roll
from lotwise.ratio.accuracy import accuracy
from lotwise.report import audit_charts, charts, exhibits, numbers, verdicts
from lotwise.report.charts import Spec
from lotwise.report.maps import Layer, error_layer, market_maps
from lotwise.report.page import render
from lotwise.report.studies import study_context
from lotwise.report.workbook import run_record
from lotwise.valuation.effects import drivers
from lotwise.valuation.indexing import WHOLE, fit_indices
from lotwise.valuation.ranges import GRADES
from lotwise.valuation.valuer import Valuer

MOST_DRIVERS = 15


def appraisal_page(
    valuer: Valuer,
    roll: Roll,
    values: pl.DataFrame,
    evidence: Evidence | None,
    sheets: dict[str, pl.DataFrame],
    hashes: dict[str, str],
    settings: AppraiseSettings,
) -> str:
    specs = _evidence_charts(evidence, settings.level) if evidence else {}
    market = valuer.estimator.market
    layers = {"value_map": Layer(roll.frame, values["value"].filter(roll.faults.is_null()), "Median value")}
    layers |= {"error_map": error_layer(evidence.frame, evidence.tested)} if evidence else {}
    specs |= market_maps(market.encoder, **layers)
    if valuer.roles.date:
        with suppress(LotwiseError):  # the sales span a single month
            specs["index"] = audit_charts.indices(
                fit_indices(market.register, market.encoder.layout).table.filter(segment=WHOLE)
            )
    if (strongest := drivers(valuer.estimator, settings.seed).head(MOST_DRIVERS)).height:
        specs["drivers"] = charts.labelled_bars(
            strongest, "Mean change in value, %", (0, strongest["figure"][0])
        )
    reason = pl.col("status").str.replace_all(r"[0-9.]+ (km|years)", "… $1")
    statuses = values.filter(pl.col("status") != "ok").group_by(reason).len()
    lists = {f"{SAMPLE}, seed {settings.seed}": sheets[SAMPLE]} | {
        t: sheets[t].head(10) for t in (CHANGES, LOANS) if t in sheets
    }
    return render(
        "appraisal.html",
        source=valuer.provenance,
        roles=valuer.roles,
        values=values,
        grades={grade: (values["confidence"] == grade).sum() for grade in GRADES},
        grade_limits=GRADES,
        statuses=statuses.sort("len", "status", descending=[True, False]).rows(),
        evidence=evidence,
        verdicts=verdicts.of_backtest(evidence, settings.level) if evidence else [],
        ratios=evidence and study_context(evidence.study, specs),
        unscreened=evidence and evidence.backtest.table.select(accuracy()).row(0, named=True),
        loans=_loans(sheets[LOANS], settings.ltv_limit) if LOANS in sheets else None,
        level=f"{100 * settings.level:g}%",
        as_of=settings.as_of or valuer.last_sale,
        settings=settings,
        lists=exhibits.shown(
            {title: rows.drop("as_of", strict=False) for title, rows in lists.items()}, specs
        ),
        exhibits=exhibits.shown(valuer.tables, specs),
        named_roles=valuer.recipe.named_roles(valuer.roles),
        record=run_record(hashes, settings),
        specs=specs,
    )


def _evidence_charts(evidence: Evidence, level: float) -> dict[str, Spec]:
    tested, tables = evidence.tested, evidence.breakdowns
    groups = pl.concat([tables[CONFIDENCE].with_columns(pl.col("group") + " confidence"), tables[TIER]])
    specs = {
        "scatter": charts.observed_against_estimated(numbers.scatter(tested)),
        "errors": charts.error_histogram(numbers.error_histogram(tested)),
        "coverage": charts.coverage(groups, level),
        "fsd": audit_charts.stated_against_realised(evidence.by_fsd),
        "hit_rate": audit_charts.trade_off(
            evidence.hit_rates, ("hit_rate", "Share of sales valued, %"), ("mdape", "Median error, %")
        ),
    }
    if evidence.stretches["prb"].count():
        specs["stretch"] = audit_charts.trade_off(
            evidence.stretches, ("prb", "PRB; below zero is regressive"), ("cod", "COD"), "stretch"
        )
    if (trained := numbers.scatter(evidence.backtest.fitted)).height:
        specs["training"] = charts.observed_against_estimated(trained)
    return specs


def _loans(loans: pl.DataFrame, limit: float) -> dict[str, Any]:
    return loans.select(
        count=pl.len(),
        unvalued=pl.col("ltv").null_count(),
        median=pl.col("ltv").median(),
        past=(pl.col("ltv") > limit).sum(),
        expected=pl.col("chance_past_limit").sum() / 100,
    ).row(0, named=True)
