"""A model's own tables, drawn or cut to a length that a page can show."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from lotwise.report import charts, coefficients, numbers
from lotwise.report.charts import Spec
from lotwise.report.page import render
from lotwise.valuation.valuer import Valuer

MOST_ROWS = 120


class Drawing(NamedTuple):
    name: str
    draw: Callable[[pl.DataFrame], Spec]
    caption: str
    keeps_table: bool = False


DRAWINGS = {
    "loss": Drawing(
        "loss", charts.loss_curves, "The weights of the epoch with the least validation loss are kept."
    ),
    "coefficient grid": Drawing(
        "maps",
        coefficients.coefficient_maps,
        "What one unit more, such as a square metre, adds to the average home in each place. "
        "Location is that home's own price. Cells without a sale nearby are blank.",
    ),
    "global coefficients": Drawing("intervals", coefficients.intervals, "With 90% intervals.", True),
    "bandwidth curve": Drawing(
        "curve", coefficients.bandwidth_curve, "The large dot is the chosen bandwidth."
    ),
}
"""By the end of a table's title."""


def shown(tables: dict[str, pl.DataFrame], specs: dict[str, Spec]) -> list[dict[str, Any]]:
    """Charts come first, and are added to `specs`."""
    drawn, listed = [], []
    for title, table in tables.items():
        drawing = next((each for ending, each in DRAWINGS.items() if title.endswith(ending)), None)
        if table.is_empty() or title.endswith("draws"):
            continue
        if drawing:
            name = f"{drawing.name}_{len(specs)}"
            specs[name] = drawing.draw(table)
            drawn.append({"title": title, "chart": name, "caption": drawing.caption})
        if not drawing or drawing.keeps_table:
            listed.append(
                {
                    "title": title,
                    "chart": None,
                    "columns": table.columns,
                    "is_text": [not dtype.is_numeric() for dtype in table.dtypes],
                    "rows": [[numbers.cell(cell) for cell in row] for row in table.head(MOST_ROWS).rows()],
                    "height": table.height,
                }
            )
    return drawn[::-1] + listed


def model_page(valuer: Valuer) -> str:
    specs: dict[str, Spec] = {}
    return render("model.html", source=valuer.provenance, exhibits=shown(valuer.tables, specs), specs=specs)
