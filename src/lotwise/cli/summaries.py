"""What a command reports: as data for `--json`, and the same in words."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from lotwise.api import Appraisal, Valuer

Summary = dict[str, Any]


def of_fit(valuer: "Valuer") -> Summary:
    roles, source = valuer.roles, valuer.provenance
    return {
        "model": source.settings["model"],
        "roles": roles.singles(),
        "numbers": [*roles.numbers, *roles.other_dates],
        "categories": list(roles.categories),
        "ignored": roles.ignored,
        "rows_read": source.rows_read,
        "rows_kept": source.rows_kept,
        "excluded": {reason: len(rows) for reason, rows in source.excluded.items()},
        "input_sha256": source.input_sha256,
    }


def of_values(values: "pl.DataFrame") -> Summary:
    dates = values["as_of"].unique().to_list() if "as_of" in values.columns else []
    return {
        "properties": values.height,
        "valued": values["value"].count(),
        "flagged": values["status"].str.starts_with("flagged").sum(),
        "median_value": values["value"].median(),
        "as_of": str(dates[0]) if len(dates) == 1 else None,
    }


def of_files(**paths: Path | None) -> Summary:
    return {"files": {kind: str(path) for kind, path in paths.items() if path}}


def of_appraisal(appraisal: "Appraisal") -> Summary:
    accuracy = appraisal.accuracy
    backtest = accuracy and {"window": appraisal.backtest["window"][0]} | accuracy
    return (
        of_fit(appraisal.valuer)
        | {"backtest": backtest}
        | of_values(appraisal.values)
        | of_files(**appraisal.files)
    )


def in_words(summary: Summary) -> list[tuple[str, str]]:
    lines = []
    if "roles" in summary:
        lines.append(("Roles", ", ".join(f"{role} = {name}" for role, name in summary["roles"].items())))
        lines += [(kind.title(), _some(summary[kind])) for kind in ("numbers", "categories") if summary[kind]]
        lines += [("Ignored", f"{name}: {reason}") for name, reason in summary["ignored"].items()]
        lines.append(("Sales", f"{summary['rows_kept']:,} used, of {summary['rows_read']:,} read"))
        lines += [("Set aside", f"{count:,} with {reason}") for reason, count in summary["excluded"].items()]
    if "backtest" in summary:
        lines.append(("Back-test", _backtest(summary["backtest"])))
    if "valued" in summary:
        date = f" as of {summary['as_of']}" if summary["as_of"] else ""
        counts = f"{summary['valued']:,} of {summary['properties']:,} properties"
        lines.append(("Valued", f"{counts}{date}; {summary['flagged']:,} flagged"))
    if "rows" in summary:
        lines.append(("Simulated", f"{summary['rows']:,} sales"))
    return lines + [("Wrote", path) for path in summary["files"].values()]


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _backtest(figures: Summary | None) -> str:
    if figures is None:
        return "none: too few sales to hold any out"
    return (
        f"{figures['sales']:,} held-out sales ({figures['window']}): median error {figures['mdape']:.1f}%, "
        f"{figures['coverage']:.1f}% inside their ranges"
    )
