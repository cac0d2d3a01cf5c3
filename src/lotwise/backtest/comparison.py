"""Running several families on the same splits."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from lotwise.backtest.splits import splits_for
from lotwise.backtest.table import SCHEMA, Window
from lotwise.core import progress
from lotwise.core.errors import LotwiseError, LotwiseWarning, RunError
from lotwise.core.settings import CompareSettings
from lotwise.data.parsing.text import labels
from lotwise.intake.review import Review
from lotwise.intake.sales import Sales
from lotwise.run.tasks import metered, side_by_side
from lotwise.valuation.fitting import fit_valuer

RUNS = pl.Schema(
    {"model": pl.String, "window": pl.String, "trained_on": pl.Int64}
    | dict.fromkeys(("fit_seconds", "value_seconds"), pl.Float64)
    | {"failure": pl.String}
)


@dataclass(frozen=True)
class Trials:
    tested: pl.DataFrame
    fitted: pl.DataFrame
    """The training rows, in the same columns."""
    runs: pl.DataFrame
    """A row for each model and window, with CPU seconds or the reason that it failed."""
    tables: dict[str, dict[str, pl.DataFrame]]
    """Each model's own, from its last window."""
    segments: pl.Series | None
    """Each sale's. Its name is the column's."""
    returning: int


class _Trial(NamedTuple):
    run: tuple[object, ...]
    tested: pl.DataFrame = SCHEMA.to_frame()
    fitted: pl.DataFrame = SCHEMA.to_frame()
    tables: dict[str, pl.DataFrame] | None = None


def _trial(window: Window, model: str, settings: CompareSettings) -> _Trial:
    try:
        training = window.training
        with metered() as seconds:
            valuer = fit_valuer(training, settings.model_copy(update={"model": model}))
            fitting = seconds()
            tested = window.tested(valuer, settings)
            run = (
                model,
                window.split.window,
                valuer.provenance.rows_kept,
                fitting,
                seconds() - fitting,
                None,
            )
        return _Trial(run, tested, window.fitted(valuer), valuer.tables)
    except RunError:
        raise
    except Exception as error:  # whatever stops one family must not stop the rest
        reason = str(error) if isinstance(error, LotwiseError) else f"{type(error).__name__}: {error}"
        return _Trial((model, window.split.window, None, None, None, reason))


def run_trials(review: Review, settings: CompareSettings) -> Trials:
    segments = _segments(review.sales, settings)
    splits = [split for split in splits_for(review.sales, settings) if split.is_test.any()]
    if not splits:
        raise LotwiseError("The split leaves no sale to test on. Change --split, --test-share or --block-km.")
    steps = len(splits) * len(settings.models)

    def on_window(at: int) -> list[_Trial]:
        window = Window(review, splits[at], settings, segments)

        def of_model(step: tuple[int, str]) -> _Trial:
            done, model = step
            with progress.stage(f"{model}, {window.split.window}", done / steps, (done + 1) / steps):
                return _trial(window, model, settings)

        return side_by_side(of_model, list(enumerate(settings.models, at * len(settings.models))))

    trials = [trial for found in side_by_side(on_window, range(len(splits))) for trial in found]
    tested, fitted = [trial.tested for trial in trials], [trial.fitted for trial in trials]
    tables = {str(trial.run[0]): trial.tables for trial in trials if trial.tables is not None}
    done = pl.DataFrame([trial.run for trial in trials], RUNS, orient="row")
    failures = done.drop_nulls("failure").unique("model", keep="first", maintain_order=True)
    messages = [
        f"{model} failed on {window}: {reason}"
        for model, window, reason in failures["model", "window", "failure"].rows()
    ]
    if not pl.concat(tested)["estimate"].count():
        raise LotwiseError("\n".join(messages) or "No held-out sale could be valued.")
    for message in messages:
        warnings.warn(message, LotwiseWarning, stacklevel=3)
    return Trials(
        pl.concat(tested), pl.concat(fitted), done, tables, segments, sum(split.returning for split in splits)
    )


def _segments(sales: Sales, settings: CompareSettings) -> pl.Series | None:
    """By default, the place column that has the most places large enough to judge."""

    def large_places(name: str) -> int:
        return int((sales.frame[name].drop_nulls().unique_counts() >= settings.segment_rows).sum())

    name = (
        settings.segment
        or sales.roles.segment
        or max(sorted(sales.roles.places), key=large_places, default=None)
    )
    if name is None:
        return None
    return labels(
        sales.frame[name] if name in sales.frame.columns else sales.cells(name, "--segment")
    ).fill_null("(blank)")
