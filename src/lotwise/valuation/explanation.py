"""One property's valuation, as data that a page or JSON can show."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from lotwise.valuation.estimator import Market
from lotwise.valuation.grids import COMPARABLE, ODD, TIME, adjustment_column

Record = dict[str, Any]


@dataclass(frozen=True)
class Explanation:
    property: Record
    """Its `id`, its place if it has one, and its `attributes`."""
    valuation: Record
    """Its row of values, with the `level` of the range."""
    is_arithmetic: bool
    """Whether the sales are the model's own workings, and not merely similar."""
    comparables: list[Record]
    lines: list[Record]
    """What the value holds beside the comparables' `amount`s."""

    def to_dict(self) -> Record:
        return asdict(self)


def explanation(
    market: Market, subject: pl.DataFrame, values: pl.DataFrame, grid: pl.DataFrame, level: float
) -> Explanation:
    """`subject`, `values` and `grid` are of one property, and `grid` still has its `sale` column."""
    roles, sales = market.encoder.roles, grid.drop_nulls("sale")
    label, *figures = _records(values)[0].items()
    cells = _records(market.encoder.decode(market.register.homes[sales["sale"].to_numpy()]))
    comparables = []
    for row, attributes in zip(_records(sales), cells or [{}] * sales.height, strict=True):
        kept = ("date", "lat", "lon", "km", "price", "adjusted", "weight", "amount")
        comparables.append(
            {"id": row["comparable"]}
            | {name: row[name] for name in kept if name in row}
            | {"attributes": attributes, "time_adjustment": row[TIME], "odd_price_adjustment": row.get(ODD)}
            | {
                "adjustments": {
                    name: row[column] for name in attributes if (column := adjustment_column(name)) in row
                }
            }
        )
    own = _records(subject)[0]
    place = dict(zip(("lat", "lon"), (own[name] for name in roles.coordinates), strict=False))
    return Explanation(
        {"id": label[1], **place, "attributes": {name: own[name] for name in roles.attributes}},
        dict(figures) | {"level": level},
        COMPARABLE in grid["line"],
        comparables,
        grid.filter(pl.col("sale").is_null())["line", "weight", "amount"].to_dicts(),
    )


def _records(table: pl.DataFrame) -> list[Record]:
    return table.with_columns(pl.col(pl.Date).cast(pl.String)).to_dicts()
