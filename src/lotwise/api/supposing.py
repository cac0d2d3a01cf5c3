"""`what-if`: values before and after a change."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from lotwise.api.steps import opened, planned, write_page
from lotwise.core.errors import LotwiseError, LotwiseWarning
from lotwise.core.files import PathLike
from lotwise.core.settings import RENTS_A_YEAR, WhatIfSettings, checked
from lotwise.data.reading.sources import Source, read_table
from lotwise.data.writing import write_table
from lotwise.intake.properties import labelled
from lotwise.run.tasks import running
from lotwise.valuation.effects import cautions, values_after
from lotwise.valuation.scenarios import scenario
from lotwise.valuation.valuer import Valuer


@dataclass(frozen=True)
class WhatIf:
    changes: pl.DataFrame
    """A row for each property."""
    totals: dict[str, Any]
    """Over the properties that have a value both before and after."""
    cautions: list[str]
    files: dict[str, Path]


def what_if(
    model: Valuer | PathLike,
    properties: Source,
    out: PathLike | None = None,
    rent_model: Valuer | PathLike | None = None,
    **settings: Any,
) -> WhatIf:
    """Value properties before and after a change. With `rent_model`, also give rents and gross yields."""
    chosen = checked(WhatIfSettings, settings)
    places = [*chosen.add_places.values(), *chosen.remove_places.values()]
    if not (chosen.set or places or rent_model):
        raise LotwiseError("Name a change with --set, --add-places or --remove-places, or give --rent-model.")
    if rent_model and not chosen.rent_per:
        raise LotwiseError("Say what period the rents are for: --rent-per week, month or year.")
    files = planned(out, ("changes.csv", "report.html"), [model, properties, rent_model, places])
    valuers = {"": opened(model)} | ({"rent_": opened(rent_model)} if rent_model else {})
    table = read_table(properties, chosen.encoding)
    with running(chosen):
        rolls = {prefix: valuer.read(table, chosen) for prefix, valuer in valuers.items()}
        scenarios = {
            prefix: scenario(valuer, table, rolls[prefix], chosen) for prefix, valuer in valuers.items()
        }
        subjects = [
            {reason.partition(".")[0]: reason for reason in each.unused} for each in scenarios.values()
        ]
        if unused := [reason for key, reason in subjects[0].items() if key in subjects[-1]]:
            raise LotwiseError("\n".join(unused))
        columns, said = dict[str, pl.Series](), list[str]()
        for prefix, valuer in valuers.items():
            roll, changed = rolls[prefix], scenarios[prefix]
            own = chosen if valuer.roles.date or not prefix else chosen.model_copy(update={"as_of": None})
            before, after = (
                valuer.value_roll(roll, own),
                roll.spread(values_after(valuer, roll.frame, changed, own)),
            )
            columns |= {f"{prefix}before": before["value"], f"{prefix}after": after["value"]}
            columns[f"{prefix}status"] = after["status"].fill_null(before["status"])
            notes = [*changed.unused, *cautions(valuer, roll.frame, changed.moved)]
            said += [f"For the rents: {note}" if prefix else note for note in notes]
    changes = _changes(pl.DataFrame(columns), RENTS_A_YEAR.get(chosen.rent_per or ""))
    changes = labelled(changes, rolls[""].labels)
    found = WhatIf(changes, _totals(changes), said, files)
    for note in said:
        warnings.warn(note, LotwiseWarning, stacklevel=2)
    if files:
        from lotwise.report.studies import what_if_page

        write_table(changes, files["changes"])
        write_page(what_if_page(valuers[""], rolls[""], changes, found.totals, said, chosen), files["report"])
    return found


def _changes(values: pl.DataFrame, rents_a_year: float | None) -> pl.DataFrame:
    before, after = pl.col("before"), pl.col("after")
    changes = values.select(
        before,
        after,
        change=(after - before).round_sig_figs(7),
        percent=(100 * (after / before - 1)).round(4),
        status="status",
    )
    if rents_a_year:
        yields = {
            f"yield_{when}": (100 * rents_a_year * pl.col(f"rent_{when}") / pl.col(when)).round(3)
            for when in ("before", "after")
        }
        changes = changes.hstack(values.select("rent_before", "rent_after", "rent_status", **yields))
    return changes


def _totals(changes: pl.DataFrame) -> dict[str, Any]:
    both, change = changes.drop_nulls("change"), pl.col("change")
    totals = both.select(
        pl.col("before", "after", "change").sum(),
        pl.col("^yield_.*$").median().name.prefix("median_"),
        percent=(100 * change.sum() / pl.col("before").sum()).fill_nan(None),
        compared=pl.len(),
        risen=(change > 0).sum(),
        fallen=(change < 0).sum(),
    )
    return {"properties": changes.height} | totals.row(0, named=True)
