"""`check`: the roles, the problems and a profile."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.api.steps import inputs, planned, write_page
from lotwise.core import progress
from lotwise.core.files import PathLike
from lotwise.core.problems import Problem
from lotwise.core.roles import Roles
from lotwise.core.settings import FitSettings, checked
from lotwise.core.threads import using_cores
from lotwise.data.reading.sources import Source, read_table
from lotwise.data.writing import write_table
from lotwise.intake.review import review_sales
from lotwise.intake.sales import examine

CHECK_FILES = ("profile.html", "excluded.csv", "suspects.csv")


@dataclass(frozen=True)
class Check:
    roles: dict[str, str]
    columns: Roles
    """The attributes by kind, and what is ignored."""
    rows_read: int
    rows_kept: int
    problems: tuple[Problem, ...]
    excluded: pl.DataFrame
    suspects: pl.DataFrame
    """Rows that are kept, but that a screen which is off would set aside."""
    files: dict[str, Path]

    @property
    def ignored(self) -> dict[str, str]:
        return self.columns.ignored

    @property
    def can_fit(self) -> bool:
        return all(problem.level != "stop" for problem in self.problems)


def check(sales: Source, out: PathLike | None = None, **settings: Any) -> Check:
    """Read and screen sales as `fit` would, and list every problem. With `out`, write a profile there."""
    chosen = checked(FitSettings, settings)
    files = planned(out, CHECK_FILES, inputs(sales, chosen))
    with using_cores(chosen.jobs):
        with progress.stage("Reading", 0.0, 0.5):
            sold = examine(read_table(sales, chosen.encoding), chosen)
        with progress.stage("Screening", 0.5, 0.9):
            review = review_sales(sold, chosen, with_suspects=True)
    found = Check(
        sold.recipe.named_roles(review.roles),
        review.roles,
        sold.table.frame.height,
        len(review.screened.kept),
        review.problems,
        review.sheet(),
        review.sheet(are_excluded=False),
        files,
    )
    if files:
        from lotwise.report.profile import profile_page

        write_table(found.excluded, files["excluded"])
        write_table(found.suspects, files["suspects"])
        with progress.stage("Writing the profile", 0.9, 1.0):
            write_page(profile_page(review), files["profile"])
    return found
