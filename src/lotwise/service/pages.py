"""The web page, the map of the market behind it, and the docs. They ask nothing of any other server."""

from functools import cache
from importlib.resources import files
from urllib.parse import urlsplit

import jinja2
import numpy as np
import polars as pl
from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse

from lotwise.core.settings import ServeSettings
from lotwise.numerics import sphere
from lotwise.numerics.nearest import tile_of_each
from lotwise.service.schema import columns_of
from lotwise.valuation.valuer import Valuer

MOST_DOTS = 6000
FEWEST_IN_A_DOT = 4


def add_pages(app: FastAPI, valuer: Valuer, settings: ServeSettings) -> None:
    tiles = urlsplit(settings.basemap or "")
    policy = (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
        "frame-ancestors 'none'; "
    )
    headers = {
        "Content-Security-Policy": policy
        + "img-src data:"
        + (f" {tiles.scheme}://{tiles.netloc}" if tiles.netloc else "")
    }

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return HTMLResponse(_asset("page.html"), headers=headers)

    @app.get("/page.js", include_in_schema=False)
    def script() -> Response:
        return Response(_asset("page.js"), media_type="text/javascript")

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        columns = columns_of(valuer)
        example = {column.name: column.typical for column in columns if column.required}
        example |= {
            c.name: each
            for c in columns
            for kind, each in zip(("lat", "lon"), (*dots(), [])[0], strict=False)
            if c.kind == kind
        }
        template = jinja2.Environment(autoescape=True).from_string(_asset("docs.html"))
        shown = {name: str(cell) if hasattr(cell, "year") else cell for name, cell in example.items()}
        return HTMLResponse(
            template.render(schema=app.openapi(), columns=columns, example=shown), headers=headers
        )

    @app.get("/map", include_in_schema=False)
    @cache
    def dots() -> list[tuple[float, ...]]:
        """Latitude, longitude and median price of small groups of sales."""
        market = valuer.estimator.market
        if not valuer.roles.coordinates:
            return []
        sample = slice(None, None, 1 + len(market.register.owner) // 100_000)
        position = market.register.homes.position[sample]
        lat, lon = sphere.degrees(position, market.encoder.layout.axes).T
        group = tile_of_each(position, max(FEWEST_IN_A_DOT, len(position) // MOST_DOTS))
        sales = pl.DataFrame(
            {"group": group, "lat": lat, "lon": lon, "price": np.exp(market.register.log_price[sample])}
        )
        medians = sales.group_by("group").agg(
            pl.col("lat", "lon").median().round(5), pl.median("price").round_sig_figs(3)
        )
        return medians.sort("group").drop("group").rows()


def _asset(name: str) -> str:
    return files("lotwise.service").joinpath("assets", name).read_text("utf-8")
