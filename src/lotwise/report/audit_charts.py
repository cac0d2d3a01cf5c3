"""Charts of ratio studies, indices and trade-offs."""

import polars as pl

from lotwise.report.charts import BLUE, DATE_AXIS, ORANGE, Spec, chart, number, rule, with_choices


def ratios_by_value(groups: pl.DataFrame, median: float) -> Spec:
    x = {
        "field": "group",
        "type": "ordinal",
        "title": "Group by market value, cheapest first",
        "axis": {"labelAngle": 0},
    }
    title, scale = "Median ratio", {"zero": False}
    dots = {
        "x": x,
        "y": number("estimate", title, scale=scale),
        "tooltip": [number("estimate", title, format=".3f")],
    }
    return chart(
        groups,
        {
            "mark": {"type": "rule", "color": BLUE},
            "encoding": {"x": x, "y": number("low", title, scale=scale), "y2": {"field": "high"}},
        },
        {"mark": {"type": "circle", "size": 70, "opacity": 1, "color": BLUE}, "encoding": dots},
        rule(y=median),
        height=220,
    )


def trade_off(table: pl.DataFrame, x: tuple[str, str], y: tuple[str, str], label: str | None = None) -> Spec:
    """Each axis is a field and its title."""
    table = table.select(pl.col(name).round(4) for name in filter(None, (x[0], y[0], label))).with_row_index(
        "step"
    )
    encoding = {
        "x": number(*x, scale={"zero": False}),
        "y": number(*y, scale={"zero": False}),
        "order": {"field": "step"},
    }
    layers: list[Spec] = [
        {"mark": {"type": "line", "color": BLUE, "point": {"color": BLUE}}, "encoding": encoding}
    ]
    if label:
        layers.append(
            {"mark": {"type": "text", "dy": -10}, "encoding": encoding | {"text": {"field": label}}}
        )
    return chart(table, *layers, height=220)


def stated_against_realised(table: pl.DataFrame) -> Spec:
    spec = trade_off(table, ("fsd", "Stated FSD"), ("log_rmse", "Realised"))
    ends = table["fsd", "log_rmse"].to_numpy()
    return spec | {"layer": [*spec["layer"], rule(x=ends.min(), y=ends.min(), x2=ends.max(), y2=ends.max())]}


def indices(table: pl.DataFrame, width: int = 380) -> Spec:
    """The methods differ in dash as well as in colour."""
    methods = table["method"].unique(maintain_order=True).to_list()
    colour = {
        "field": "method",
        "title": None,
        "scale": {"domain": methods, "range": [BLUE, ORANGE]},
        "legend": {"symbolOpacity": 1},
    }
    title, scale = "Index; the first period is 100", {"zero": False}
    band = {
        "x": DATE_AXIS,
        "y": number("low", title, scale=scale),
        "y2": {"field": "high"},
        "color": colour,
    }
    line = {"x": DATE_AXIS, "y": number("index", title, scale=scale), "color": colour}
    spec = chart(
        table.select(
            "method",
            "segment",
            pl.col("index", "low", "high").round(1),
            date=pl.col("period").cast(pl.String),
        ),
        {"mark": {"type": "area", "opacity": 0.18}, "encoding": band},
        {
            "mark": "line",
            "encoding": line
            | {"strokeDash": {"field": "method", "title": None, "scale": {"domain": methods}}},
        },
        height=260,
        width=width,
    )
    segments = table["segment"].unique(maintain_order=True).to_list()
    return with_choices(spec, segment=segments) if segments[1:] else spec
