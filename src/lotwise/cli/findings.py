"""What the commands that explain and audit report: as data for `--json`, and in words."""

from pathlib import Path
from typing import TYPE_CHECKING

from lotwise.cli.summaries import Lines, Summary, as_table, of_files

if TYPE_CHECKING:
    from lotwise import Explanation, PriceIndex, RatioStudy, WhatIf

LATEST_PERIODS = 12


def of_explanation(found: "Explanation", out: Path | None) -> tuple[Summary, Lines]:
    row = found.valuation
    lines = [("Property", str(found.property["id"])), ("Status", row["status"])]
    if row["value"]:
        lines += [
            (
                "Value",
                f"{row['value']:,.7g}, with a {100 * row['level']:g}% range of {row['low']:,.7g} to "
                f"{row['high']:,.7g}",
            )
        ]
        shown = ("id", "date", "km", "price", "adjusted", *("weight", "amount") * found.is_arithmetic)
        title = (
            "Comparables"
            if found.is_arithmetic
            else "Similar sales, which the model does not work its value out from"
        )
        lines += [
            ("", ""),
            ("", title),
            *as_table([{n: sale[n] for n in shown if n in sale} for sale in found.comparables], 4),
        ]
        lines += [("", ""), *as_table(found.lines, 4)] * found.is_arithmetic
    return found.to_dict() | of_files(explanation=out), lines


def of_what_if(found: "WhatIf") -> tuple[Summary, Lines]:
    totals = found.totals
    lines = [
        (
            "Compared",
            f"{totals['compared']:,} of {totals['properties']:,} properties: {totals['risen']:,} rise, "
            f"{totals['fallen']:,} fall",
        )
    ]
    if totals["compared"]:
        lines.append(
            (
                "Total",
                f"{totals['before']:,.0f} before and {totals['after']:,.0f} after, {totals['percent']:+.2f}%",
            )
        )
    if totals.get("median_yield_after"):
        lines.append(
            (
                "Yield",
                f"median {totals['median_yield_before']:.2f}% before and "
                f"{totals['median_yield_after']:.2f}% after",
            )
        )
    return totals | {"cautions": found.cautions} | of_files(**found.files), lines


def of_ratio_study(found: "RatioStudy") -> tuple[Summary, Lines]:
    study, untrimmed, trimmed = found.study, found.study.overall(), found.study.overall(trimmed=True)
    summary = {
        "sales": untrimmed["median"]["sales"],
        **found.overall,
        "intervals": {name: [row["low"], row["high"]] for name, row in untrimmed.items()},
        "verdicts": {name: row["verdict"] for name, row in untrimmed.items() if row["verdict"]},
        "trimmed": {"sales": trimmed["median"]["sales"]}
        | {name: row["estimate"] for name, row in trimmed.items()},
        "level": study.level,
        "edition": study.standard.edition,
        "property_class": study.standard.property_class,
        "screens": found.screens.to_dicts(),
        "excluded": dict(found.excluded["reason"].value_counts().sort("reason").rows()),
        "strata": found.statistics.remove(by="(all)").to_dicts(),
    }
    rows = [
        {name: row[name] for name in ("measure", "estimate", "low", "high", "least", "most", "verdict")}
        | {"trimmed": trimmed[measure]["estimate"]}
        for measure, row in untrimmed.items()
    ]
    about = (
        f"{summary['sales']:,}, by the {summary['edition']} edition for {summary['property_class']}, "
        f"with {100 * study.level:g}% intervals"
    )
    lines = [("Sales", about), *as_table(rows, 4)]
    for table in (
        found.statistics.filter(trimmed=False)
        .remove(by="(all)")
        .remove(by="(price decile)")
        .partition_by("by")
    ):
        wide = table.pivot("measure", index=["stratum", "sales"], values="estimate")
        lines += [
            ("", ""),
            ("", f"By {table['by'][0]}"),
            *as_table(wide["stratum", "sales", "median", "cod", "prd", "prb", "vei"].to_dicts(), 4),
        ]
    lines += [("Chasing?", sign.finding) for sign in study.screens if sign.flagged]
    lines += [("Left out", f"{count:,} with {reason}") for reason, count in summary["excluded"].items()]
    return summary | of_files(**found.files), lines


def of_index(found: "PriceIndex") -> tuple[Summary, Lines]:
    table = found.table.with_columns(found.table["period"].cast(str))
    whole = table.filter(segment="(all)").pivot("method", index="period", values="index")
    left_out = dict(found.excluded["reason"].value_counts().sort("reason").rows())
    lines = [
        (
            "Index",
            f"by {found.period}, with {whole['period'][0]} as 100, and {found.pairs:,} pairs of repeat sales",
        )
    ]
    lines += as_table(whole.tail(LATEST_PERIODS).to_dicts(), 4)
    lines += [("Set aside", f"{count:,} with {reason}") for reason, count in left_out.items()]
    return {
        "period": found.period,
        "pairs": found.pairs,
        "excluded": left_out,
        "index": table.to_dicts(),
    } | of_files(**found.files), lines
