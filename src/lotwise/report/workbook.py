"""The sheets of `appraise`'s workbook, and the record that lets a run be repeated."""

import platform
from importlib.metadata import version

import polars as pl

from lotwise.backtest.evidence import Evidence
from lotwise.core.settings import AppraiseSettings
from lotwise.core.version import __version__

MOST_CELLS = 700_000
"""In a sheet. A longer one is slow to write and to open, and the other files hold every row."""
LIBRARIES = ("numpy", "scipy", "numba", "polars", "lightgbm")


def run_record(hashes: dict[str, str], settings: AppraiseSettings) -> list[tuple[str, str]]:
    given = settings.model_dump(mode="json", exclude_defaults=True) | {
        "seed": settings.seed,
        "model": settings.model,
    }
    features = {
        name: {
            key: "(a table)" if hasattr(each, "columns") else each
            for key, each in feature
            if each is not None
        }
        for name, feature in settings.features.items()
    }
    versions = [
        f"lotwise {__version__}",
        f"Python {platform.python_version()}",
        *(f"{n} {version(n)}" for n in LIBRARIES),
    ]
    return [
        *((f"SHA-256 of {name}", digest) for name, digest in hashes.items()),
        ("Settings", "; ".join(f"{key} = {each}" for key, each in given.items()) + "; the rest by default"),
        *((f"Feature {name}", str(declared)) for name, declared in features.items()),
        ("Versions", ", ".join(versions)),
    ]


def workbook_sheets(
    values: pl.DataFrame,
    excluded: pl.DataFrame,
    lists: dict[str, pl.DataFrame],
    evidence: Evidence | None,
    hashes: dict[str, str],
    settings: AppraiseSettings,
) -> dict[str, pl.DataFrame]:
    sheets = {"Values": values, **lists, "Exclusions": excluded}
    if evidence:
        sheets["Ratio study"] = evidence.study.statistics
        sheets["Accuracy"] = pl.concat(
            t.select(pl.lit(by).alias("by"), pl.all()) for by, t in evidence.breakdowns.items()
        )
    about = run_record(hashes, settings)
    for title, sheet in sheets.items():
        if sheet.height > (most := MOST_CELLS // sheet.width):
            about.insert(
                0,
                (
                    title,
                    f"The sheet holds the first {most:,} of {sheet.height:,} rows. "
                    "The run's other files hold all.",
                ),
            )
            sheets[title] = pl.concat(
                [sheet.head(most), pl.DataFrame({"note": [about[0][1]]})], how="diagonal"
            )
    return sheets | {"About": pl.DataFrame(about, ["item", "detail"], orient="row")}
