"""Charts of coefficients that vary over the map."""

import numpy as np
import polars as pl

from lotwise.report.charts import BLUE, CONFIG, ORANGE, Spec, chart, menu, number, rule

MOST_TERMS = 6
MOST_CELLS = 4000
FIGURES = ("percent", "percent_se", "money", "money_se")
WIDTH = 440


def coefficient_maps(grid: pl.DataFrame) -> Spec:
    """The estimate beside its standard error, for the terms that stand out most from theirs."""
    clarity = (pl.col("percent").abs() / pl.col("percent_se")).median().fill_nan(0)
    ranked = grid.group_by("term", maintain_order=True).agg(clarity)
    terms = [*ranked[1:].sort("percent", descending=True)["term"][: MOST_TERMS - 1], ranked["term"][0]]
    side = grid["cell_km"][0] * np.ceil(np.sqrt(grid.height / ranked.height / MOST_CELLS))
    x, y = (
        (pl.col(name) // side - (pl.col(name) // side).min()).cast(int) for name in ("km_east", "km_north")
    )
    cells = (
        grid.filter(pl.col("term").is_in(terms))
        .group_by(t=pl.col("term").cast(pl.Enum(terms)).to_physical(), x=x, y=y)
        .agg(pl.col(FIGURES).mean().round_sig_figs(3))
        .sort("t", "x", "y")
    )
    across, up = (side * (1 + cells[axis].to_numpy().max()) for axis in "xy")
    scale = WIDTH / max(across, up)

    def panel(field: str, title: str, scheme: str) -> Spec:
        axis = {"tickCount": 5, "grid": False}
        legend = {"format": ".3~r", "gradientLength": 300, "tickCount": 4}
        encoding = {
            "x": number("x0", "Kilometres east", scale={"domain": [0, across], "nice": False}, axis=axis),
            "y": number("y0", "Kilometres north", scale={"domain": [0, up], "nice": False}, axis=axis),
            "x2": {"field": "x1"},
            "y2": {"field": "y1"},
            "color": number(field, title, scale={"scheme": scheme}, legend=legend),
            "tooltip": [
                number("figure", "Estimate", format=","),
                number("doubt", "Standard error", format=","),
            ],
        }
        mark = {"type": "rect", "aria": False}
        return {"mark": mark, "encoding": encoding, "width": scale * across, "height": scale * up}

    formulas = {f"{axis}{end}": f"(datum.{axis} + {end}) * {side}" for axis in "xy" for end in (0, 1)}
    formulas |= {"figure": "datum[unit]", "doubt": "datum[unit + '_se']"}
    parse = dict.fromkeys(cells.columns, "number")
    return {
        "data": {"values": cells.write_csv(), "format": {"type": "csv", "parse": parse}},
        "params": [menu("term", list(range(len(terms))), terms), menu("unit", ["percent", "money"])],
        "transform": [
            {"filter": "datum.t === term"},
            *({"calculate": formula, "as": name} for name, formula in formulas.items()),
        ],
        "hconcat": [panel("figure", "Estimate", "viridis"), panel("doubt", "Standard error", "oranges")],
        "resolve": {"scale": {"color": "independent"}},
        "config": CONFIG,
    }


def intervals(table: pl.DataFrame) -> Spec:
    table = table.top_k(30, by=pl.col("percent").abs() / (pl.col("high") - pl.col("low")))
    term = {"field": "term", "sort": table.sort("percent", descending=True)["term"].to_list(), "title": None}
    title = "Change in price for one more, %"
    dots = {"y": term, "x": number("percent", title), "tooltip": [number("percent", "%", format=".3~r")]}
    return chart(
        table,
        {
            "mark": {"type": "rule", "color": BLUE},
            "encoding": {"y": term, "x": number("low", title), "x2": {"field": "high"}},
        },
        {"mark": {"type": "circle", "color": BLUE, "opacity": 1}, "encoding": dots},
        rule(x=0),
        height=18 * table.height,
    )


def bandwidth_curve(curve: pl.DataFrame) -> Spec:
    _, unit, criterion, _ = curve.columns
    encoding = {
        "x": number(unit, f"Bandwidth, {unit}", scale={"type": "log", "nice": False}),
        "y": number(
            criterion,
            {"aicc": "AICc", "loo": "Leave-one-out squared error"}[criterion],
            scale={"zero": False},
        ),
    }
    chosen = {"type": "circle", "size": 90, "color": ORANGE, "opacity": 1}
    spec = chart(
        curve,
        {"mark": {"type": "line", "color": BLUE, "point": {"color": BLUE, "size": 14}}, "encoding": encoding},
        {"transform": [{"filter": "datum.chosen"}], "mark": chosen, "encoding": encoding},
        height=220,
    )
    terms = curve["term"].unique(maintain_order=True).to_list()
    return spec | {"params": [menu("term", terms)], "transform": [{"filter": "datum.term === term"}]}
