"""What a command reports: as data for `--json`, and the same in words."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from lotwise import Appraisal, Check, Comparison, Valuer
    from lotwise.core.roles import Roles

Summary = dict[str, Any]
Lines = list[tuple[str, str]]
"""Labels and their text. A line of a table has no label."""
MOST_LINES = 1000
MOST_FOR_MEDIAN = 2_000_000


def of_check(found: "Check") -> Summary:
    return (
        _of_columns(found.roles, found.columns)
        | {
            "rows_read": found.rows_read,
            "rows_kept": found.rows_kept,
            "excluded": _by_reason(found.excluded),
            "suspects": _by_reason(found.suspects),
            "problems": [asdict(problem) for problem in found.problems],
            "can_fit": found.can_fit,
        }
        | of_files(**found.files)
    )


def of_fit(valuer: "Valuer") -> Summary:
    source = valuer.provenance
    return _of_columns(valuer.recipe.named_roles(valuer.roles), valuer.roles) | {
        "model": source.settings["model"],
        "rows_read": source.rows_read,
        "rows_kept": source.rows_kept,
        "excluded": {reason: len(rows) for reason, rows in source.excluded.items()},
        "problems": [asdict(problem) for problem in source.problems],
        "input_sha256": source.input_sha256,
    }


def _of_columns(named: dict[str, str], roles: "Roles") -> Summary:
    return {
        "roles": named,
        "numbers": [*roles.numbers, *roles.other_dates],
        "categories": list(roles.categories),
        "ignored": roles.ignored,
    }


def _by_reason(sheet: "pl.DataFrame") -> dict[str, int]:
    return dict(sheet["reason"].value_counts().sort("reason").rows())


def of_update(valuer: "Valuer") -> Summary:
    update = valuer.provenance.updates[-1]
    return {
        "rows_read": update.rows_read,
        "added": update.rows_kept,
        "excluded": {reason: len(rows) for reason, rows in update.excluded.items()},
        "sales": valuer.provenance.sales,
        "last_sale": valuer.last_sale and str(valuer.last_sale),
    }


def of_values(pieces: Iterable["pl.DataFrame"]) -> Summary:
    """The median of a very long roll is that of an even sample."""
    counts, dates, sample, step = Counter[str](), set(), None, 1
    for values in pieces:
        flagged = int(values["status"].str.starts_with("flagged").sum())
        counts.update(properties=values.height, valued=values["value"].count(), flagged=flagged)
        dates |= set(values["as_of"].unique()[:2]) if "as_of" in values.columns else set()
        drawn = values["value"].gather_every(step)
        sample = drawn if sample is None else sample.append(drawn)
        if len(sample) > MOST_FOR_MEDIAN:
            sample, step = sample.gather_every(2), 2 * step
    median = None if sample is None else sample.median()
    return {**counts, "median_value": median, "as_of": str(dates.pop()) if len(dates) == 1 else None}


def of_files(**paths: Path | None) -> Summary:
    return {"files": {kind: str(path) for kind, path in paths.items() if path}}


def of_appraisal(appraisal: "Appraisal") -> Summary:
    accuracy, evidence = appraisal.accuracy, appraisal.evidence
    ratios = evidence and {name: row["estimate"] for name, row in evidence.study.overall().items()}
    backtest = (
        accuracy
        and {"window": appraisal.backtest["window"][0], "unscreened": appraisal.unscreened_accuracy}
        | accuracy
    )
    return (
        of_fit(appraisal.valuer)
        | {"backtest": backtest, "ratio_study": ratios}
        | of_values([appraisal.values])
        | of_files(**appraisal.files)
    )


def of_comparison(comparison: "Comparison") -> Summary:
    return {
        "leaderboard": comparison.leaderboard.to_dicts(),
        "segment_means": comparison.metrics.filter(rows="test", scope="segment mean").to_dicts(),
        "failures": comparison.runs.drop_nulls("failure")["model", "window", "failure"].to_dicts(),
    } | of_files(**comparison.files)


def in_words(summary: Summary) -> Lines:
    lines = []
    if "leaderboard" in summary:
        shown = ("model", "sales", "mdape", "mape", "rmse", "log_rmse", "coverage", "fit_seconds", "verdict")
        lines += as_table([{name: row[name] for name in shown} for row in summary["leaderboard"]], 4)
    for title, rows in summary.get("tables", {}).items():
        more = f" and {len(rows) - 5:,} more rows, which --out writes" if len(rows) > MOST_LINES else ""
        lines += [("", f"[{title}]"), *as_table(rows[:5] if more else rows, 7), ("", more)]
    if summary.get("tables") == {}:
        lines.append(("", "This model has no tables to show."))
    if "roles" in summary:
        lines.append(("Roles", ", ".join(f"{role} = {name}" for role, name in summary["roles"].items())))
        lines += [(kind.title(), _some(summary[kind])) for kind in ("numbers", "categories") if summary[kind]]
        lines += [("Ignored", f"{name}: {reason}") for name, reason in summary["ignored"].items()]
        lines.append(("Sales", f"{summary['rows_kept']:,} kept, of {summary['rows_read']:,} read"))
        lines += [("Set aside", f"{count:,} with {reason}") for reason, count in summary["excluded"].items()]
        # Stops go to standard error, and so do a fit's warnings. Leaks are among the ignored columns.
        levels = ("warning", "note") if "can_fit" in summary else ("note",)
        lines += [
            (p["level"].title(), p["message"])
            for p in summary["problems"]
            if p["level"] in levels and p["kind"] != "leak"
        ]
    if "backtest" in summary:
        figures = summary["backtest"]
        lines.append(
            (
                "Back-test",
                _backtest(figures, figures["window"]) if figures else "none: too few sales to hold any out",
            )
        )
        if figures and figures["unscreened"]["sales"] > figures["sales"]:
            lines.append((" ", _backtest(figures["unscreened"], "unscreened")))
    if ratios := summary.get("ratio_study"):
        shown_ratios = [
            f"{name} {ratios[name]:.3g}"
            for name in ("median", "cod", "prd", "prb", "vei")
            if ratios[name] is not None
        ]
        lines.append(("Ratios", ", ".join(shown_ratios)))
    if "valued" in summary:
        date = f" as of {summary['as_of']}" if summary["as_of"] else ""
        counts = f"{summary['valued']:,} of {summary['properties']:,} properties"
        lines.append(("Valued", f"{counts}{date}; {summary['flagged']:,} flagged"))
    if "rows" in summary:
        lines.append(("Simulated", f"{summary['rows']:,} sales"))
    if "added" in summary:
        lines.append(
            (
                "Added",
                f"{summary['added']:,} of {summary['rows_read']:,} rows, for {summary['sales']:,} sales in "
                "all",
            )
        )
        lines += [("Set aside", f"{count:,} with {reason}") for reason, count in summary["excluded"].items()]
    return lines


def as_table(rows: list[Summary], digits: int) -> Lines:
    def written(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:.0f}" if 10**digits <= abs(cell) < 1e15 else f"{cell:.{digits}g}"
        return "" if cell is None else str(cell)

    cells = [list(row) for row in rows[:1]] + [[written(cell) for cell in row.values()] for row in rows]
    widths = [min(40, max(map(len, column))) for column in zip(*cells, strict=True)]
    return [("", "  ".join(map(str.ljust, row, widths)).rstrip()) for row in cells]


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _backtest(figures: Summary, which: str) -> str:
    return (
        f"{figures['sales']:,} held-out sales ({which}): median error {figures['mdape']:.1f}%, "
        f"{figures['coverage']:.1f}% inside their ranges"
    )
