"""A figure over the market: as a map of cells or, without coordinates, as bars by place."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from lotwise.features.homes import Encoder
from lotwise.report import charts, numbers
from lotwise.report.charts import Spec


class Layer(NamedTuple):
    rows: pl.DataFrame
    figure: pl.Series
    title: str
    colours: Callable[[pl.DataFrame, str], Spec] = charts.log_colours


def market_maps(encoder: Encoder, **layers: Layer) -> dict[str, Spec]:
    """Maps share their bounds. A layer with nothing to show is left out."""
    layout = encoder.layout
    layers = {name: layer for name, layer in layers.items() if layer.figure.count()}
    if not layout.has_coordinates:
        return {
            name: charts.place_bars(
                numbers.by_place(layer.rows[layout.names[place]], layer.figure), layer.title
            )
            for place in layout.places[:1]
            for name, layer in layers.items()
        }
    points = {name: numbers.on_map(encoder, layer.rows, layer.figure) for name, layer in layers.items()}
    if not any(each.height for each in points.values()):
        return {}
    bounds = numbers.map_bounds(pl.concat(points.values()))
    return {
        name: charts.cell_map(cells, bounds[2], layers[name].colours(cells, layers[name].title))
        for name, each in points.items()
        if (cells := numbers.map_cells(each, bounds)).height
    }


def error_layer(rows: pl.DataFrame, tested: pl.DataFrame) -> Layer:
    errors = tested.select(numbers.ERROR_PERCENT).to_series()
    return Layer(
        rows, errors, "Median value above price, %", lambda _, title: charts.diverging_colours(title, 25)
    )
