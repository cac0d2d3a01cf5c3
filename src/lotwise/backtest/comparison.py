"""Running several families on the same splits."""

import time
import warnings
from dataclasses import dataclass

import polars as pl

from lotwise.backtest.splits import splits_for
from lotwise.backtest.table import SCHEMA, Window
from lotwise.core import progress
from lotwise.core.errors import LotwiseError, LotwiseWarning
from lotwise.core.settings import CompareSettings
from lotwise.data.parsing.text import keys, text
from lotwise.intake.review import Review
from lotwise.intake.sales import Sales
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


def run_trials(review: Review, settings: CompareSettings) -> Trials:
    segments = _segments(review.sales, settings)
    splits = [split for split in splits_for(review.sales, settings) if split.is_test.any()]
    if not splits:
        raise LotwiseError("The split leaves no sale to test on. Change --split, --test-share or --block-km.")
    tested, fitted, tables = [SCHEMA.to_frame()], [SCHEMA.to_frame()], {}
    runs: list[tuple[object, ...]] = []
    steps = len(splits) * len(settings.models)
    for split in splits:
        window = Window(review, split, settings, segments)
        for model in settings.models:
            with progress.stage(f"{model}, {split.window}", len(runs) / steps, (len(runs) + 1) / steps):
                try:
                    training, start = window.training, time.process_time()
                    valuer = fit_valuer(training, settings.model_copy(update={"model": model}))
                    middle = time.process_time()
                    table = window.tested(valuer, settings)
                    seconds = middle - start, time.process_time() - middle
                    fitted.append(window.fitted(valuer))
                except Exception as error:  # whatever stops one family must not stop the rest
                    reason = (
                        str(error) if isinstance(error, LotwiseError) else f"{type(error).__name__}: {error}"
                    )
                    runs.append((model, split.window, None, None, None, reason))
                    continue
            tested.append(table)
            tables[model] = valuer.tables
            runs.append((model, split.window, valuer.provenance.rows_kept, *seconds, None))
    done = pl.DataFrame(runs, RUNS, orient="row")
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
    cells = text(sales.frame[name] if name in sales.frame.columns else sales.cells(name, "--segment"))
    spelt = pl.DataFrame({"cell": cells, "key": keys(cells)})
    return spelt.select(pl.col("cell").min().over("key").fill_null("(blank)").alias(cells.name)).to_series()
