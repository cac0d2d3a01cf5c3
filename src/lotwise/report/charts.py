"""Vega-Lite specifications. Users' text goes only into data, never into an expression."""

from typing import Any

import numpy as np
import polars as pl

Spec = dict[str, Any]

SIDE = 380
BLUE, ORANGE, INK = "#2166ac", "#d95f02", "#1f2933"
CONFIG = {
    "font": "system-ui, sans-serif",
    "view": {"stroke": None},
    "axis": {"gridColor": "#e9edf1", "labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": 500},
    "legend": {
        "orient": "bottom",
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": 500,
        "titleLimit": 0,
    },
}


def chart(table: pl.DataFrame, *layers: Spec, height: float = SIDE, width: int = SIDE) -> Spec:
    data = {"values": table.to_dicts()}
    return {"data": data, "layer": list(layers), "width": width, "height": height, "config": CONFIG}


def number(field: str, title: str | None, **rest: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **rest}


def rule(**at: float) -> Spec:
    encoding = {channel: {"datum": datum} for channel, datum in at.items()}
    return {
        "data": {"values": [{}]},
        "mark": {"type": "rule", "color": INK, "strokeDash": [4, 3]},
        "encoding": encoding,
    }


def observed_against_estimated(points: pl.DataFrame) -> Spec:
    amounts = points.select("value", "price").to_numpy()
    least, most = 0.9 * float(amounts.min()), 1.1 * float(amounts.max())
    steps = (1, 2, 5) if most / least < 2000 else (1,)
    powers = range(int(np.floor(np.log10(least))), int(np.log10(most)) + 1)
    ticks = [tick for power in powers for step in steps if least <= (tick := step * 10.0**power) <= most]
    axis = {"format": "~s"} | ({"values": ticks} if len(ticks) > 2 else {})
    scaled = {"scale": {"type": "log", "domain": [least, most], "nice": False}, "axis": axis}
    colours = {"Inside its range": BLUE, "Outside its range": ORANGE, "Training sale": "#7b8794"}
    colours = {name: colour for name, colour in colours.items() if name in points["outcome"]}
    outcomes = {"domain": list(colours), "range": list(colours.values())}
    dots = {
        "mark": {"type": "circle", "size": 16, "opacity": 0.55},
        "encoding": {
            "x": number("value", "Value", **scaled),
            "y": number("price", "Price", **scaled),
            "color": {"field": "outcome", "title": None, "scale": outcomes},
            "tooltip": [number("value", "Value", format=","), number("price", "Price", format=",")],
        },
    }
    return chart(points, dots, rule(x=least, y=least, x2=most, y2=most))


def error_histogram(bars: pl.DataFrame) -> Spec:
    encoding = {
        "x": number(
            "start",
            "Value above price, %",
            bin="binned",
            scale={"domain": [-62, 62]},
            axis={"values": list(range(-60, 61, 20))},
        ),
        "x2": {"field": "end"},
        "y": number("sales", "Held-out sales"),
        "tooltip": [number("sales", "Sales")],
    }
    return chart(bars, {"mark": {"type": "bar", "color": BLUE}, "encoding": encoding}, rule(x=0))


def coverage(groups: pl.DataFrame, level: float) -> Spec:
    """The whiskers are 95% Wilson intervals, so that a small group does not look like a failure."""
    share, slack = pl.col("coverage") / 100, 1.96**2 / pl.col("sales")
    reach = (slack * (share * (1 - share) + slack / 4)).sqrt()
    ends = {
        name: 100 * (share + slack / 2 + side * reach) / (1 + slack)
        for name, side in (("least", -1), ("most", 1))
    }
    table = groups.select("group", "sales", pl.col("coverage").round(1), **ends)
    group = {"field": "group", "sort": table["group"].to_list(), "title": None, "axis": {"labelLimit": 220}}
    title, scale = "Prices inside their range, %", {"zero": False}
    whiskers = {"y": group, "x": number("least", title, scale=scale), "x2": {"field": "most"}}
    dots = {
        "y": group,
        "x": number("coverage", title),
        "tooltip": [number("coverage", "%"), number("sales", "Sales")],
    }
    return chart(
        table,
        {"mark": {"type": "rule", "color": BLUE}, "encoding": whiskers},
        {"mark": {"type": "circle", "size": 70, "opacity": 1, "color": BLUE}, "encoding": dots},
        rule(x=100 * level),
        height=28 * table.height,
        width=280,
    )


DATE_AXIS = {
    "field": "date",
    "type": "temporal",
    "title": None,
    "scale": {"type": "utc"},
    "axis": {"format": "%b %Y", "tickCount": 5},
}


def time_line(table: pl.DataFrame, field: str, title: str) -> Spec:
    encoding = {"x": DATE_AXIS, "y": number(field, title, scale={"zero": False}, axis={"format": "~s"})}
    return chart(table, {"mark": {"type": "line", "color": BLUE}, "encoding": encoding}, height=220)


def volume(periods: pl.DataFrame) -> Spec:
    encoding = {
        "x": DATE_AXIS,
        "x2": {"field": "end"},
        "y": number("sales", "Sales"),
        "y2": {"datum": 0},
        "tooltip": [number("sales", "Sales")],
    }
    return chart(periods, {"mark": {"type": "rect", "color": BLUE}, "encoding": encoding}, height=220)


def histogram(bars: pl.DataFrame) -> Spec:
    extent = [bars["start"][0], bars["end"][-1]]
    axis = {"format": ".3~s" if max(map(abs, extent)) >= 3000 else "~f", "tickCount": 4, "grid": False}
    encoding = {
        "x": number("start", None, scale={"domain": extent, "nice": False, "zero": False}, axis=axis),
        "x2": {"field": "end"},
        "y": number("rows", None, axis={"format": ".3~s", "tickCount": 3}),
        "y2": {"datum": 0},
        "color": {
            "field": "cap",
            "scale": {"domain": [False, True], "range": [BLUE, ORANGE]},
            "legend": None,
        },
        "tooltip": [number("rows", "Rows", format=",")],
    }
    return chart(bars, {"mark": {"type": "rect", "aria": False}, "encoding": encoding}, height=90, width=180)


def labelled_bars(bars: pl.DataFrame, title: str, extent: tuple[float, float]) -> Spec:
    encoding = {
        "y": {"field": "label", "sort": "-x", "title": None},
        "x": number("figure", title, scale={"domain": extent}, axis={"tickCount": 5}),
        "tooltip": [number("figure", title)],
    }
    return chart(
        bars,
        {"mark": {"type": "bar", "color": BLUE}, "encoding": encoding},
        height=18 * bars.height,
        width=280,
    )


def heat_map(pairs: pl.DataFrame, names: list[str]) -> Spec:
    ordered = {"scale": {"domain": names}, "title": None, "axis": {"labelLimit": 130}}
    scale = {"range": [ORANGE, "#f4f4f4", BLUE], "domain": [-1, 0, 1], "interpolate": "lab"}
    encoding = {
        "x": {"field": "first", **ordered},
        "y": {"field": "second", **ordered},
        "color": number("figure", None, scale=scale, legend={"gradientLength": 200}),
        "tooltip": [
            {"field": "first", "title": "Column"},
            {"field": "second", "title": "With"},
            number("figure", "Correlation"),
        ],
    }
    side = min(340, 34 * len(names))
    return chart(
        pairs, {"mark": {"type": "rect", "aria": False}, "encoding": encoding}, height=side, width=side
    )


def log_colours(cells: pl.DataFrame, title: str) -> Spec:
    ends = np.quantile(cells["figure"].to_numpy(), [0.02, 0.98]).tolist()
    scale = {"type": "log", "scheme": "viridis", "domain": ends, "clamp": True, "nice": False}
    ticks = [ends[0], float(np.sqrt(ends[0] * ends[1])), ends[1]]
    return number(
        "figure",
        title,
        scale=scale,
        legend={"format": ".2~s", "values": ticks, "gradientLength": 260},
    )


def diverging_colours(title: str, reach: float) -> Spec:
    scale = {
        "range": [BLUE, "#e4e4e4", ORANGE],
        "domain": [-reach, 0, reach],
        "clamp": True,
        "interpolate": "lab",
    }
    return number("figure", title, scale=scale, legend={"gradientLength": 260})


def cell_map(cells: pl.DataFrame, side_km: float, colours: Spec) -> Spec:
    scaled = {"scale": {"domain": [0, side_km], "nice": False}, "axis": {"tickCount": 5}}
    encoding = {
        "x": number("x0", "Kilometres east", **scaled),
        "y": number("y0", "Kilometres north", **scaled),
        "x2": {"field": "x1"},
        "y2": {"field": "y1"},
        "color": colours,
        "tooltip": [number("figure", colours["title"], format=","), number("homes", "Homes")],
    }
    return chart(cells, {"mark": {"type": "rect", "aria": False}, "encoding": encoding})


def place_bars(places: pl.DataFrame, title: str) -> Spec:
    encoding = {
        "y": {"field": "place", "sort": "-x", "title": None},
        "x": number("figure", title, axis={"format": "~s", "tickCount": 5}),
        "tooltip": [number("figure", title, format=","), number("homes", "Homes")],
    }
    bars = {"mark": {"type": "bar", "color": BLUE}, "encoding": encoding}
    return chart(places, bars, height=18 * max(1, places.height), width=300)


def menu(name: str, options: list[Any], labels: list[str] | None = None) -> Spec:
    """The first option is shown first."""
    title = name.removeprefix("chosen_").title()
    bind = {"input": "select", "options": options, "labels": labels or options, "name": f"{title} "}
    return {"name": name, "value": options[0], "bind": bind}


def with_choices(spec: Spec, **options: list[str]) -> Spec:
    """A menu for each of these fields of the data."""
    return spec | {
        "params": [menu(f"chosen_{field}", names) for field, names in options.items()],
        "transform": [{"filter": f"datum.{field} === chosen_{field}"} for field in options],
    }


def box_plots(figures: pl.DataFrame, models: list[str], title: str) -> Spec:
    encoding = {
        "y": {"field": "model", "title": None, "scale": {"domain": models}},
        "x": number("figure", title, scale={"zero": False}),
    }
    mark = {"type": "boxplot", "color": BLUE, "size": 16}
    return chart(figures, {"mark": mark, "encoding": encoding}, height=30 * len(models), width=340)


def error_against(points: pl.DataFrame) -> Spec:
    scale = {"type": "log", "nice": False, "padding": 12} if (points["x"] > 0).all() else {"zero": False}
    encoding = {
        "x": number("x", None, scale=scale, axis={"format": ".3~s", "tickCount": 4, "grid": False}),
        "y": number("figure", "MAPE, %"),
        "tooltip": [{"field": "segment"}, number("figure", "MAPE, %")],
    }
    return chart(
        points, {"mark": {"type": "circle", "size": 45, "color": BLUE}, "encoding": encoding}, height=220
    )


def loss_curves(losses: pl.DataFrame) -> Spec:
    encoding = {
        "x": number("epoch", "Epoch", axis={"tickMinStep": 1}),
        "y": number("loss", "Mean squared error", scale={"zero": False}, axis={"format": ".3~g"}),
        "color": {"field": "rows", "title": None, "scale": {"range": [BLUE, ORANGE]}},
    }
    return chart(
        losses.unpivot(index="epoch", variable_name="rows", value_name="loss"),
        {"mark": "line", "encoding": encoding},
        height=220,
    )
