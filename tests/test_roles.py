"""Finding roles and types, for sales and for properties."""

import datetime

import numpy as np
import polars as pl
import pyproj
import pytest
from measures import messages, typed

import lotwise

ROW = pl.int_range(pl.len())
OWN_NAMES = ["price", "lat", "lon", "date", "id", "floor_area"]


@pytest.fixture(scope="module")
def model(small):
    return lotwise.fit(small)


@pytest.mark.parametrize(
    "names",
    [
        ("Sale Price", "Latitude", "Longitude", "SaleDate", "PARCEL_ID", "Living Area (sq ft)"),
        ("monthly_rent", "LAT", "lng", "listed", "listing_id", "squareMeters"),
        ("Sold Price ($)", "latitude", "lon", "Date Sold", "APN", "Floor area m²"),
        (
            "Precio de venta (€)",
            "Latitud",
            "Longitud",
            "Fecha de venta",
            "Referencia catastral",
            "Superficie útil",
        ),
        (
            "Kupní cena (Kč)",
            "Zeměpisná šířka",
            "Zeměpisná délka",
            "Datum prodeje",
            "Číslo inzerátu",
            "Užitná plocha",
        ),
        ("Prix de vente", "latitude", "longitude", "Date de mutation", "id_bien", "Surface habitable (m²)"),
        ("Kaufpreis in EUR", "Breitengrad", "Längengrad", "Verkaufsdatum", "Objekt-Nr.", "Wohnfläche"),
        (
            "Cena (zł)",
            "Szerokość geograficzna",
            "Długość geograficzna",
            "Data transakcji",
            "id_oferty",
            "Powierzchnia",
        ),
        ("Preço (R$)", "Latitude", "Longitude", "Data da venda", "ID Imóvel", "Área útil"),
    ],
)
def test_usual_names_find_their_roles(small, names):
    found = lotwise.check(small.rename(dict(zip(OWN_NAMES, names, strict=True))))
    assert tuple(found.roles.values())[:6] == names


def test_values_find_roles_where_names_do_not(small):
    sales = small.with_columns(
        pl.format("€ {}", "price").alias("price"), pl.format("{} m²", "floor_area").alias("floor_area")
    )
    found = lotwise.check(
        sales.rename({"price": "hinta", "lat": "p", "lon": "i", "date": "pvm", "floor_area": "ala"})
    )
    assert [found.roles[role] for role in ("price", "lat", "lon", "date", "area")] == [
        "hinta",
        "p",
        "i",
        "pvm",
        "ala",
    ]
    assert "Took 'pvm' for --date from its values" in messages(found, "note")


def test_namesakes_and_non_attributes_are_told_apart(small):
    sales = small.drop("date", "floor_area").with_columns(
        ROW.alias("Unnamed: 0"),
        area=ROW % 7,
        month=ROW % 12 + 1,
        zipcode=98000 + ROW % 5,
        zone=(ROW % 30).cast(pl.String).str.zfill(4),
        facing=pl.lit(pl.Series(["N", "NE", "NO"])).gather(ROW % 3),
        sale_id=ROW,
        address=pl.format("{} High Street", ROW),
        pool=None,
        finished=datetime.date(2001, 1, 1),
    )
    found = typed(sales)
    assert (found.roles.area, found.roles.date, found.roles.other_dates) == (None, None, ("finished",))
    assert found.roles.places == ("municipality", "zipcode")
    assert set(found.roles.ignored) == {"Unnamed: 0", "sale_id", "address", "pool"}
    assert found.frame["zone", "facing"].equals(sales["zone", "facing"])


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda s: s.drop("price"), {}, "looks like the price. Name it with --price"),
        (lambda s: s.with_columns(list_price="price"), {}, "'price', 'list_price' could be the price"),
        (lambda s: s, {"area": "floor_are"}, "no column 'floor_are'. Did you mean 'floor_area'"),
        (lambda s: s, {"price": "price", "ignore": "price"}, "both --price and --ignore"),
        (lambda s: s.drop("lon"), {}, "nothing for --lon"),
        (lambda s: s.with_columns(pl.col("lat") * 1e4), {}, "not degrees.*--crs"),
        (lambda s: s.with_columns(pl.col("lat") * 1e4), {"crs": "moon"}, "--crs cannot be 'moon'"),
        (lambda s: s.with_columns(lat=120.5), {}, "Only 0 of the 120 rows.*swapped"),
        (lambda s: s.with_columns(price=pl.lit("12-14")), {}, "'price'.*120 cells.*'12-14' in row 1"),
        (lambda s: s.with_columns(date=pl.lit("01/02/2021")), {}, "month-first. Add --date-order dmy"),
        (lambda s: s.with_columns(date=pl.lit("2021-02-30")), {}, "as dates: '2021-02-30' in row 1"),
        (lambda s: s.with_columns(price=pl.lit("218.400")), {}, "thousands or decimals.*--decimal"),
        (lambda s: s.clear(), {}, "no rows"),
    ],
)
def test_mistakes_name_the_cause(small, change, flags, message):
    with pytest.raises(lotwise.LotwiseError, match=message):
        lotwise.fit(change(small), **flags)


def test_flags_settle_what_the_data_cannot(small):
    doubtful = small.with_columns(date=pl.lit("01/02/2021"), price=pl.lit("218.400"))
    assert typed(doubtful, date_order="mdy", decimal="comma").frame["date", "price"].row(0) == (
        datetime.date(2021, 1, 2),
        218_400,
    )


@pytest.mark.parametrize("month", [pl.col("date").dt.month(), pl.col("date").dt.strftime("%B")])
def test_year_and_month_in_two_columns(small, month):
    parted = small.with_columns(YrSold=pl.col("date").dt.year(), MoSold=month).drop("date")
    whole = small.with_columns(pl.col("date").dt.month_start())
    assert lotwise.check(parted).roles["month"] == "MoSold"
    model, expected = lotwise.fit(parted), lotwise.fit(whole).value(whole)
    assert model.value(parted).equals(expected)


def in_utm(sales):
    zone = 32601 + int((sales["lon"].median() + 180) // 6)
    x, y = pyproj.Transformer.from_crs(4326, zone, always_xy=True).transform(sales["lon"], sales["lat"])
    return sales.with_columns(Easting=np.array(x), Northing=np.array(y)), {"crs": f"EPSG:{zone}"}


def with_compass(sales):
    def written(name, sides):
        size = pl.col(name).abs()
        side = pl.when(pl.col(name) < 0).then(pl.lit(sides[1])).otherwise(pl.lit(sides[0]))
        return pl.format("{}°{}'{}", size.cast(int), (size % 1 * 60).round(7), side)

    return sales.with_columns(Latitude=written("lat", "NS"), Longitude=written("lon", "EW")), {}


@pytest.mark.parametrize(
    "rewrite",
    [
        in_utm,
        with_compass,
        lambda s: (s.with_columns(coords=pl.format("({}, {})", "lat", "lon")), {}),
        lambda s: (s.with_columns(gps=pl.format("{},{}", "lat", "lon")), {"lat": "gps"}),
        lambda s: (s.with_columns(geom=pl.format("POINT ({} {})", "lon", "lat")), {}),
        lambda s: (s.with_columns(location=pl.struct("lat", "lon")), {}),
    ],
)
def test_coordinates_in_any_form(small, model, rewrite):
    sales, flags = rewrite(small)
    sales = sales.drop("lat", "lon")
    found = typed(sales, **flags)
    np.testing.assert_allclose(found.frame.select(found.roles.coordinates), small["lat", "lon"], atol=1e-7)
    assert found.roles.attributes == model.roles.attributes
    values = model.value(sales, crs=flags.get("crs"))
    np.testing.assert_allclose(values["value"], model.value(small)["value"], rtol=1e-4)


def test_a_projection_is_kept_in_the_model(small, tmp_path):
    sales, flags = in_utm(small)
    lotwise.fit(sales.drop("lat", "lon"), out=tmp_path / "model", **flags)
    projected, in_degrees = (
        lotwise.value(tmp_path / "model", sales.drop(other))
        for other in (["lat", "lon"], ["Easting", "Northing"])
    )
    np.testing.assert_allclose(projected["value"], in_degrees["value"], rtol=1e-4)


def test_properties_may_be_spelt_differently_from_the_sales(small):
    sales = small.with_columns(
        pl.format("{} m²", "floor_area").alias("floor_area"),
        zipcode=(ROW % 3 + 501).cast(pl.String).str.zfill(5),
        garden=ROW % 2,
    )
    respelt = sales.with_columns(
        pl.col("zipcode").cast(float),
        pl.col("condition").str.to_uppercase() + " ",
        pl.col("lift", "garden").replace_strict({0: "Nein", 1: "Ja"}),
        floor_area=pl.format("{} sq ft", small["floor_area"] / 0.09290304),
    ).rename({"floor_area": "Floor Area", "id": "ID"})
    model = lotwise.fit(sales, category="garden")
    assert model.value(respelt).equals(model.value(sales))


def test_a_doubtful_date_among_properties_follows_the_sales_and_says_so(small, model):
    day_first = lotwise.fit(small.with_columns(pl.col("date").dt.strftime("%d/%m/%Y")))
    one = small[:1].with_columns(date=pl.lit("01/02/2021"))
    with pytest.warns(lotwise.LotwiseWarning, match="read as dmy"):
        assert day_first.value(one)["as_of"][0] == datetime.date(2021, 2, 1)
    with pytest.raises(lotwise.LotwiseError, match="--date-order"):
        model.value(one)


def test_properties_in_another_unit_of_area_are_refused_until_converted(small, model):
    feet = small.with_columns(pl.col("floor_area") * 10.7639)
    with pytest.raises(lotwise.LotwiseError, match=r"another unit.*--rescale floor_area/10.7639"):
        model.value(feet)
    np.testing.assert_allclose(
        model.value(feet, rescale="floor_area/10.7639")["value"], model.value(small)["value"], rtol=1e-6
    )


def test_ids_come_back_even_if_the_sales_had_none(small):
    assert lotwise.fit(small.drop("id")).value(small)["id"].equals(small["id"])


def test_decimals_that_a_spreadsheet_made_dates_are_named_and_never_categories(small):
    km = (ROW * 0.37 % 30).round(2)
    damaged = {
        "to_school": pl.when(ROW % 10 == 0).then(pl.lit("Січ.28")).otherwise(km.cast(pl.String)),
        "to_shop": pl.when(ROW % 10 == 0).then(pl.lit("4-Mar")).otherwise(km.cast(pl.String)),
        "to_centre": pl.when(ROW % 10 > 0)
        .then(pl.format("Jan.{}", 13 + ROW % 80))
        .otherwise(km.cast(pl.String)),
    }
    found = typed(small.with_columns(**damaged))
    assert {p.column for p in found.problems if p.kind == "spreadsheet damage"} == set(damaged)
    assert found.frame["to_school", "to_shop"].null_count().row(0) == (12, 12)
    assert found.roles.ignored == {"to_centre": "a spreadsheet turned its decimals into dates"}


def test_ids_that_are_cut_short_or_shared_by_many_homes_are_not_used(small):
    for ids, words in ((pl.format("7.1{}E+09", ROW % 7), "cut the digits"), (ROW // 6, "share an id")):
        found = typed(small.with_columns(id=ids))
        assert found.roles.id is None
        assert words in found.problems[0].message


def test_an_address_gives_its_town_where_there_are_no_coordinates(market):
    sales, roll = (
        rows.with_columns(address=pl.format("{} High Street, {}", ROW, "municipality")).drop(
            "lat", "lon", "municipality"
        )
        for rows in (market.train[::4], market.test[:50])
    )
    model = lotwise.fit(sales, effort="fast")
    assert model.roles.places == ("address (last part)",)
    assert not model.value(roll)["status"].str.contains("place").any()
