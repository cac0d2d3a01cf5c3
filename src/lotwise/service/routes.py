"""The endpoints of one model."""

import asyncio
import json
from dataclasses import asdict
from pathlib import PurePath
from typing import Annotated, Any

import polars as pl
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field

from lotwise.api.supposing import what_if
from lotwise.core.errors import LotwiseError
from lotwise.core.settings import Day, ServeSettings, ValueSettings, checked
from lotwise.core.version import __version__
from lotwise.data.reading.files import parse_content, reading
from lotwise.data.writing import as_csv
from lotwise.screening.markets import UNIT_CHANGE
from lotwise.service import pages
from lotwise.service.batching import Batcher
from lotwise.service.schema import Body, Place, Text, columns_of, frame_of, property_type, value_type
from lotwise.valuation.explanation import Explanation
from lotwise.valuation.valuer import Valuer

SMALL_REQUEST = 10
"""From this many rows, a request is checked for an area in another unit, and so is valued alone."""
UPLOADS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl")
UPLOADED_BATCHES = 20
REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The Host is not allowed, or the body cannot be read."},
    401: {"description": "The token is missing or wrong."},
    413: {"description": "The body or the batch is too large."},
}


async def _asked(
    level: Annotated[float, Query(description="How often ranges should hold, as 90 or 0.9.")] = 90,
    as_of: Annotated[Day | None, Query(description="The date of the values.")] = None,
    use_own_sales: Annotated[bool, Query(description="Let a property's earlier sales count.")] = False,
) -> dict[str, Any]:
    return {"level": level, "as_of": as_of, "use_own_sales": use_own_sales}


Asked = Annotated[dict[str, Any], Depends(_asked)]


def app_for(valuer: Valuer, settings: ServeSettings) -> FastAPI:
    app = FastAPI(title="lotwise", version=__version__, docs_url=None, redoc_url=None, responses=REFUSALS)
    columns = columns_of(valuer)
    Property: Any = property_type(columns)
    Value: Any = value_type(label := columns[0].name)
    about = _json(
        _about(valuer) | {"columns": [asdict(column) for column in columns], "basemap": settings.basemap}
    )

    class WhatIf(Body):
        properties: list[Property]
        set: list[Text] = Field(
            [], max_length=50, description="Changes such as `bedrooms+1` or `lift=yes where floor>2`."
        )
        add_places: dict[Text, list[Place]] = Field(
            {}, description="By feature. A place at the same spot is replaced."
        )
        remove_places: dict[Text, list[Place]] = {}  # noqa: RUF012

    def limited(count: int, most: int = settings.max_batch) -> None:
        if count > most:
            raise HTTPException(413, f"A request may hold {most:,} rows, and this has {count:,}.")

    def valued(chosen: ValueSettings, properties: list[Any]) -> list[dict[str, Any]]:
        roll = valuer.read(frame_of(properties, columns), chosen)
        return valuer.value_checked(roll.frame, chosen, None).to_dicts()

    batched = Batcher(valued)

    @app.post("/value", response_model=list[Value])
    async def value(properties: list[Property], asked: Asked) -> Response:
        """A row of values for each property, in order."""
        limited(len(properties))
        # Whether coordinates are projected is judged from all the rows, so those requests stay apart too.
        if len(properties) < SMALL_REQUEST and all(column.kind != "axis" for column in columns):
            rows = await batched(checked(ValueSettings, asked | {"keep": UNIT_CHANGE, "jobs": 1}), properties)
        else:
            rows = await asyncio.to_thread(
                valued, checked(ValueSettings, asked | {"jobs": settings.jobs}), properties
            )
        ids = [None if each.column_0 is None else str(each.column_0) for each in properties]
        return _answer(_json([{label: name} | row for name, row in zip(ids, rows, strict=True)]))

    @app.post("/explain", response_model=Explanation)
    def explain(
        property: Property, asked: Asked, comparables: Annotated[int, Query(ge=1, le=200)] = 6
    ) -> Response:
        """One property's value, with the adjusted comparables that add up to it."""
        return _answer(
            _json(
                valuer.explain(
                    frame_of([property], columns), comparables=comparables, jobs=1, **asked
                ).to_dict()
            )
        )

    @app.post("/what-if")
    def suppose(body: WhatIf, asked: Asked) -> Response:
        """Each property's value before and after a change, with totals and cautions."""
        for each in (body.properties, *body.add_places.values(), *body.remove_places.values()):
            limited(len(each))
        takes = {feature.name: feature.take for feature in valuer.recipe.features}
        places: dict[str, Any] = {
            key: {name: _places(given, takes.get(name)) for name, given in getattr(body, key).items()}
            for key in ("add_places", "remove_places")
        }
        found = what_if(
            valuer, frame_of(body.properties, columns), set=body.set, jobs=settings.jobs, **places, **asked
        )
        return _answer(
            _json({"changes": found.changes.to_dicts(), "totals": found.totals, "cautions": found.cautions})
        )

    @app.post("/value-file", response_class=Response)
    async def value_file(
        request: Request,
        name: Annotated[Text, Query(description="Its extension says what it is.")],
        asked: Asked,
    ) -> Response:
        """The body is a file of properties, and the answer its values as CSV."""
        if (suffix := PurePath(name).suffix.lower()) not in UPLOADS:
            raise LotwiseError(f"name must end with one of {', '.join(UPLOADS)}.")

        def work(content: bytes) -> bytes:
            with reading(upload := PurePath(f"upload{suffix}")):
                tables = parse_content(content, upload.name, None, None)
            limited(sum(table.frame.height for table in tables), UPLOADED_BATCHES * settings.max_batch)
            return as_csv(valuer.value(tables, jobs=settings.jobs, **asked))

        return Response(await asyncio.to_thread(work, await request.body()), media_type="text/csv")

    @app.get("/model")
    async def model() -> Response:
        """What the model was fitted on, and the columns that it takes."""
        return _answer(about)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers while the service is up."""
        return {"status": "ok"}

    @app.exception_handler(LotwiseError)
    async def mistake(_: Request, error: LotwiseError) -> Response:
        return _answer(_json({"detail": [{"loc": ["body"], "msg": str(error), "type": "value_error"}]}), 422)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # The input is not echoed: it may be huge, or hold what JSON cannot.
        problems = [{key: problem[key] for key in ("loc", "msg", "type")} for problem in error.errors()[:50]]
        return _answer(_json({"detail": problems}), 422)

    pages.add_pages(app, valuer, settings)
    return app


def _about(valuer: Valuer) -> dict[str, Any]:
    source = valuer.provenance
    return {
        "model": source.settings["model"],
        "input_name": source.input_name,
        "input_sha256": source.input_sha256,
        "sales": source.sales,
        "last_sale": valuer.last_sale,
        "lotwise_version": source.lotwise_version,
        "places": valuer.roles.places,
        "features_of_places": [
            each.name for each in valuer.recipe.features if each.kind in ("nearest", "count")
        ],
    }


def _places(given: list[Place], take: str | None) -> pl.DataFrame:
    frame = pl.DataFrame(
        [(each.lat, each.lon) for each in given], {"lat": pl.Float64, "lon": pl.Float64}, orient="row"
    )
    cells = pl.Series([None if each.value is None else str(each.value) for each in given], dtype=pl.String)
    return frame.with_columns(cells.alias(take)) if take else frame


def _json(content: Any) -> bytes:
    return json.dumps(content, default=str, allow_nan=False).encode()


def _answer(content: bytes, status: int = 200) -> Response:
    return Response(content, status, {"Cache-Control": "no-store"}, "application/json")
