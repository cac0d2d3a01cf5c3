"""A model's own tables, cut to a length that a page can show."""

from typing import Any

import polars as pl

from lotwise.report import charts, numbers
from lotwise.report.charts import Spec

MOST_ROWS = 120


def shown(tables: dict[str, pl.DataFrame], specs: dict[str, Spec]) -> list[dict[str, Any]]:
    """Loss curves are added to `specs` as charts."""
    exhibits = []
    for title, table in tables.items():
        chart = f"loss_{len(specs)}" if title.endswith("loss") else None
        if chart:
            specs[chart] = charts.loss_curves(table)
        cells = [[numbers.cell(cell) for cell in row] for row in table.head(MOST_ROWS).rows()]
        is_text = [not dtype.is_numeric() for dtype in table.dtypes]
        exhibits.append(
            {
                "title": title,
                "chart": chart,
                "columns": table.columns,
                "is_text": is_text,
                "rows": cells,
                "height": table.height,
            }
        )
    return exhibits
