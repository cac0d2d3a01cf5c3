"""The verbs that make and use a model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.api.steps import inputs, opened, reviewed
from lotwise.core import progress
from lotwise.core.errors import LotwiseError
from lotwise.core.files import PathLike, check_output
from lotwise.core.settings import FitSettings, RollSettings, UpdateSettings, checked
from lotwise.core.threads import blocks
from lotwise.data.reading.pieces import read_pieces
from lotwise.data.reading.sources import Source, input_files, read_table
from lotwise.data.writing import check_format, table_writer
from lotwise.intake.sales import examine
from lotwise.models.registry import check_params
from lotwise.run.tasks import running
from lotwise.valuation.fitting import fit_valuer
from lotwise.valuation.updating import updated
from lotwise.valuation.valuer import Valuer

GRIDS_AT_ONCE = 20_000


def fit(sales: Source, out: PathLike | None = None, **settings: Any) -> Valuer:
    """Fit a model to files, or a polars or pandas frame. With `out`, also save it."""
    chosen = checked(FitSettings, settings)
    check_params([chosen.model], chosen.param)
    if out is not None:
        check_output(out, *inputs(sales, chosen))
    with running(chosen):
        valuer = fit_valuer(reviewed(examine(read_table(sales, chosen.encoding), chosen), chosen), chosen)
    if out is not None:
        valuer.save(out)
    return valuer


def update(model: Valuer | PathLike, sales: Source, out: PathLike | None = None, **settings: Any) -> Valuer:
    """A model with these new sales as comparables too, and its trend carried to their dates."""
    chosen = checked(UpdateSettings, settings)
    if out is not None:
        check_output(out, *input_files(sales, chosen.parcels))
    with running(chosen), progress.stage("Updating", 0.0, 1.0):
        valuer = updated(opened(model), read_table(sales, chosen.encoding), chosen)
    if out is not None:
        valuer.save(out)
    return valuer


def value(
    model: Valuer | PathLike, properties: Source, out: PathLike | None = None, **settings: Any
) -> pl.DataFrame:
    """Value properties with a model or a model file. With `out`, also write the values."""
    return pl.concat(value_in_pieces(model, properties, out, **settings))


def value_in_pieces(
    model: Valuer | PathLike, properties: Source, out: PathLike | None = None, **settings: Any
) -> Iterator[pl.DataFrame]:
    """As `value`, for a roll of any size. `out` appears once the last piece has been taken."""
    chosen = checked(RollSettings, settings)
    if chosen.comparables and out is None:
        raise LotwiseError("`comparables` are written beside `out`. Give that, or call Valuer.comparables.")
    paths = [] if out is None else [Path(out), *([comparables_path(out)] if chosen.comparables else [])]
    for path in paths:
        check_format(path)
        check_output(path, model, *input_files(properties))
    valuer, date_orders, labels = opened(model), set[str | None](), None
    with ExitStack() as stack:
        writers = [stack.enter_context(table_writer(path)) for path in paths]
        stack.enter_context(running(chosen))
        for table in read_pieces(properties, chosen.encoding):
            with progress.stage(f"Valuing from row {(table.start or 0) + 1:,}", 0.0, 1.0):
                roll = valuer.read(table, chosen, labels)
                labels, date_orders = roll.labels.clear(), date_orders | {roll.date_order} - {None}
                if len(date_orders) > 1:
                    raise LotwiseError(
                        f"Parts of {table.name} read as day-first and as month-first. Add --date-order."
                    )
                if out is not None:
                    check_format(out, len(roll.labels), bool(valuer.roles.coordinates))
                values = valuer.value_roll(roll, chosen)
                for add in writers[:1]:
                    add(values, roll.points(valuer.roles))
                for block in (blocks(values.height, GRIDS_AT_ONCE) or [slice(0)]) if writers[1:] else ():
                    grid = valuer.grid(roll.part(block), values[block], chosen, chosen.comparables or 0).drop(
                        "sale"
                    )
                    writers[1](grid, grid["lat", "lon"] if valuer.roles.coordinates else None)
            yield values


def comparables_path(out: PathLike) -> Path:
    return Path(out).with_stem(Path(out).stem + "-comparables")
