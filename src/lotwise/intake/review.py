"""What reading and screening found, as problems to tell and sheets to hand over."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lotwise.core.arrays import Floats
from lotwise.core.errors import counted
from lotwise.core.names import matching
from lotwise.core.problems import Problem, gravest_first
from lotwise.core.roles import Roles
from lotwise.core.settings import SalesSettings
from lotwise.data.parsing.text import is_plain, text
from lotwise.intake.recipe import NO_PRICE
from lotwise.intake.sales import Sales
from lotwise.screening.markets import amount
from lotwise.screening.screens import Screened, screen_sales

FEWEST_PROPERTIES = 20
"""A 95% conformal range needs 19 held-out sales."""


@dataclass(frozen=True)
class Review:
    sales: Sales
    screened: Screened

    @property
    def roles(self) -> Roles:
        return self.sales.roles.without(self.screened.leaks)

    @property
    def kept(self) -> pl.DataFrame:
        """In canonical order."""
        return self.sales.frame[self.screened.kept]

    @property
    def excluded(self) -> dict[str, list[int]]:
        """Reason to row numbers, for every row of the table that is not kept."""
        pairs = self.verdicts(are_excluded=True).group_by("reason").agg(pl.col("row").sort())
        return dict(pairs.sort("reason").rows())

    @cached_property
    def problems(self) -> tuple[Problem, ...]:
        problems = list(self.sales.problems)
        for name, reason in self.screened.leaks.items():
            message = f"Column {name!r} {reason}. It is left out. --use overrules that."
            problems.append(Problem("note", "leak", message, name))
        price = self.roles.price
        if cap := cap_of(self.sales.frame[price].gather(self.screened.kept).to_numpy()):
            message = (
                f"Column {price!r} looks capped at {amount(cap[0])}, the price of {counted(cap[1], 'row')}. "
                "Dearer homes will be valued too low."
            )
            problems.append(Problem("note", "cap", message, price))
        suspects = self.verdicts(are_excluded=False).group_by("reason", "flag").len().sort("reason")
        for reason, flag, count in suspects.rows():
            message = f"Kept {counted(count, 'row')} with {reason}. --{flag} would set such rows aside."
            problems.append(Problem("note", "suspects", message))
        if price != NO_PRICE and len(self.screened.kept) < FEWEST_PROPERTIES:
            problems.append(Problem("stop", "too few", self.too_few(len(self.screened.kept), "usable sales")))
        return gravest_first(problems)

    def too_few(self, count: int, what: str) -> str:
        set_aside = ", ".join(f"{len(rows):,} with {reason}" for reason, rows in self.excluded.items())
        return (
            f"Too few sales: {self.sales.table.name} has {count} {what}, and a model needs at least "
            f"{FEWEST_PROPERTIES}. "
            + (f"Set aside: {set_aside}. " if set_aside else "")
            + "Add sales from a longer period or a wider area."
        )

    def verdicts(self, are_excluded: bool) -> pl.DataFrame:
        """`row`, `reason` and the `flag` that overrules it, for the rows set aside or for the suspects."""
        faults = self.sales.table.faults
        at = faults.is_not_null().arg_true()[: None if are_excluded else 0]
        parts = [
            pl.DataFrame({"row": at.cast(pl.Int64) + 1, "reason": faults.gather(at)}).with_columns(
                flag=pl.lit(None, pl.String)
            )
        ]
        for found in self.screened.findings:
            if found.is_excluded == are_excluded:
                rows = (
                    found.rows
                    if are_excluded
                    else found.rows[np.isin(found.rows, self.screened.kept, kind="table")]
                )
                flag = found.screen and f"{'keep' if are_excluded else 'screen'} {found.screen.name}"
                labels = {"reason": pl.lit(found.reason), "flag": pl.lit(flag, pl.String)}
                parts.append(self.sales.rows.gather(rows).to_frame("row").with_columns(**labels))
        return pl.concat(parts).sort("row", maintain_order=True)

    def sheet(self, are_excluded: bool = True) -> pl.DataFrame:
        """The verdicts, each with its row's cells as they were read."""
        verdicts = self.verdicts(are_excluded).rename({"flag": "overrule"})
        rows = verdicts["row"] - 1
        cells = [text(column.gather(rows)) for column in self.sales.table.frame if is_plain(column)]
        return verdicts.hstack(
            [c.alias(f"{c.name} (as read)") if c.name in verdicts.columns else c for c in cells]
        )


def review_sales(sales: Sales, settings: SalesSettings, with_suspects: bool = False) -> Review:
    used = tuple(matching(name, sales.frame.columns) or name for name in settings.use)
    spared = np.isin(sales.rows.to_numpy(), settings.keep_row)
    made_from = {feature.name: feature.inputs for feature in sales.recipe.features}
    settings = settings.model_copy(update={"use": used})
    return Review(sales, screen_sales(sales.frame, sales.roles, settings, spared, made_from, with_suspects))


def cap_of(values: Floats) -> tuple[float, int] | None:
    """The highest value and its count, if far more rows have it than have the values below it."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) > 20 and counts[-1] >= max(5, 0.002 * counts.sum(), 2.5 * counts[-9:-1].max()):
        return float(distinct[-1]), int(counts[-1])
    return None
