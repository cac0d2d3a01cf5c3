"""`compare`: back-testing families side by side."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.api.steps import inputs, planned, reviewed, write_page, write_tables
from lotwise.backtest.comparison import run_trials
from lotwise.backtest.scores import leader_board, metrics
from lotwise.backtest.splits import KINDS
from lotwise.core import progress
from lotwise.core.errors import LotwiseError
from lotwise.core.files import PathLike
from lotwise.core.names import matching
from lotwise.core.settings import CompareSettings, checked
from lotwise.data.reading.sources import Source, read_table
from lotwise.data.writing import write_table
from lotwise.intake.sales import examine
from lotwise.models.registry import check_params
from lotwise.run.tasks import running

FILES = ("leaderboard.csv", "metrics.csv", "backtest.csv", "runs.csv", "excluded.csv", "report.html")


@dataclass(frozen=True)
class Comparison:
    leaderboard: pl.DataFrame
    metrics: pl.DataFrame
    backtest: pl.DataFrame
    runs: pl.DataFrame
    """A row for each model and window: CPU seconds, or why it failed."""
    tables: dict[str, dict[str, pl.DataFrame]]
    """Each model's `Valuer.tables`, from its last window."""
    files: dict[str, Path]


def compare(sales: Source, out: PathLike | None = None, **settings: Any) -> Comparison:
    """Back-test `models` on the same splits. With `out`, write the tables and a report to that folder."""
    chosen = checked(CompareSettings, settings)
    if chosen.model_fields_set & {"model", "as_of"}:
        raise LotwiseError("compare takes `models`, not `model`, and values each sale at its own date.")
    check_params(chosen.models, chosen.param)
    files = planned(out, FILES, inputs(sales, chosen))
    with running(chosen):
        table = read_table(sales, chosen.encoding)
        if (
            chosen.split
            and chosen.split not in KINDS
            and (column := matching(chosen.split, table.frame.columns))
        ):
            chosen = chosen.model_copy(update={"ignore": (*chosen.ignore, column)})
        review = reviewed(examine(table, chosen), chosen)
        with progress.stage("Comparing", 0.0, 0.95):
            trials = run_trials(review, chosen)
    scores = metrics(trials, chosen.segment_rows)
    board = leader_board(trials, scores, chosen.seed)
    if out is not None:
        from lotwise.report.comparison import comparison_page

        for name, frame in zip(
            files, (board, scores, trials.tested, trials.runs, review.sheet()), strict=False
        ):
            write_table(frame, files[name])
        own = {
            f"{model} {title}": frame
            for model, tables in trials.tables.items()
            for title, frame in tables.items()
        }
        with progress.stage("Writing the report", 0.95, 1.0):
            write_page(comparison_page(review, trials, scores, board, chosen), files["report"])
        files |= write_tables(own, Path(out, "models"))
    return Comparison(board, scores, trials.tested, trials.runs, trials.tables, files)
