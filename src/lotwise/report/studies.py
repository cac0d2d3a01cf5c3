"""The reports of `ratio-study`, `index` and `what-if`."""

from typing import Any

import polars as pl

from lotwise.core.settings import WhatIfSettings
from lotwise.data.reading.table import Table
from lotwise.intake.properties import Roll
from lotwise.intake.review import Review
from lotwise.ratio.study import OVERALL, Study
from lotwise.report import audit_charts, charts, describing, exhibits, verdicts
from lotwise.report.charts import Spec
from lotwise.report.maps import Layer, market_maps
from lotwise.report.page import render
from lotwise.valuation.indexing import HEDONIC, WHOLE, Indices
from lotwise.valuation.valuer import Valuer

MOST_STRATA = 100
MOST_TABLES = 12
MOST_INDEX_ROWS = 12_000


def study_context(study: Study, specs: dict[str, Spec]) -> dict[str, Any]:
    """What the template's `ratio_study` shows. Its chart is added to `specs`."""
    if study.value_groups.height:
        specs["vertical"] = audit_charts.ratios_by_value(
            study.value_groups, study.overall()["median"]["estimate"]
        )
    strata = {}
    tables = study.statistics.filter(trimmed=False).remove(by=OVERALL).partition_by("by")
    for table in tables[:MOST_TABLES]:
        rows = [{row["measure"]: row for row in part.to_dicts()} for part in table.partition_by("stratum")]
        largest = sorted(sorted(range(len(rows)), key=lambda at: -rows[at]["median"]["sales"])[:MOST_STRATA])
        strata[table["by"][0]] = [rows[at] for at in largest], len(rows)
    return {
        "study": study,
        "untrimmed": study.overall(),
        "trimmed": study.overall(trimmed=True),
        "strata": strata,
    }


def ratio_page(study: Study, table: Table, named: dict[str, str], excluded: pl.DataFrame) -> str:
    specs: dict[str, Spec] = {}
    return render(
        "ratio.html",
        ratios=study_context(study, specs),
        verdicts=verdicts.of_study(study) + verdicts.of_chasing(study),
        table=table,
        named=named,
        excluded=excluded["reason"].value_counts().sort("reason").rows(),
        specs=specs,
    )


def index_page(review: Review, indices: Indices, level: float) -> str:
    table = indices.table
    ends = table.filter(method=HEDONIC).group_by("segment", maintain_order=True)
    latest = ends.agg(pl.col("sales").sum(), pl.col("index", "low", "high").last().round(1))
    latest = latest.sort("sales", descending=True, maintain_order=True)
    drawn = latest["segment"][: max(1, MOST_INDEX_ROWS * latest.height // table.height)]
    specs = {"index": audit_charts.indices(table.filter(pl.col("segment").is_in(drawn.implode())), width=820)}
    whole = table.filter(segment=WHOLE).pivot("method", index="period", values="index").reverse()
    tables = {"The whole market, latest first": whole} | (
        {"Each segment's latest hedonic level": latest} if latest.height > 1 else {}
    )
    return render(
        "index.html",
        review=review,
        indices=indices,
        latest=latest.row(0, named=True),
        level=level,
        exhibits=exhibits.shown(tables, specs),
        specs=specs,
    )


def what_if_page(
    valuer: Valuer,
    roll: Roll,
    changes: pl.DataFrame,
    totals: dict[str, Any],
    cautions: list[str],
    settings: WhatIfSettings,
) -> str:
    specs: dict[str, Spec] = {}
    encoder, usable = valuer.estimator.market.encoder, changes.filter(roll.faults.is_null())
    if totals["compared"]:
        specs["sizes"] = charts.histogram(
            describing.histogram(usable["percent"].drop_nulls().to_numpy(), False)
        ) | {"width": 380, "height": 300}
    layers = {"map": Layer(roll.frame, usable["percent"], "Median change in value, %", _change_colours)}
    if "yield_after" in changes.columns:
        layers["yields"] = Layer(roll.frame, usable["yield_after"], "Median gross yield, %")
    specs |= market_maps(encoder, **layers)
    asked = [*settings.set, *(f"places added to {name}" for name in settings.add_places)]
    asked += [f"places removed from {name}" for name in settings.remove_places]
    largest = changes.sort(pl.col("percent").abs(), descending=True, nulls_last=True).head(20)
    return render(
        "what_if.html",
        name=roll.name,
        asked=asked,
        totals=totals,
        cautions=cautions,
        exhibits=exhibits.shown({"The largest changes": largest}, specs),
        specs=specs,
    )


def _change_colours(cells: pl.DataFrame, title: str) -> Spec:
    """Scaled to the cells that change, which may be few."""
    sizes = cells["figure"].abs()
    return charts.diverging_colours(title, sizes.filter(sizes > 0).quantile(0.95) or 1.0)
