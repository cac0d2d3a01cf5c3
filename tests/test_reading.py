import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lotwise
from lotwise.core.settings import FitSettings
from lotwise.data import parsing
from lotwise.data.reading import read_table
from lotwise.data.sales import check_sales
from lotwise.data.writing import write_table


def checked(source, **flags):
    return check_sales(read_table(source), FitSettings(**flags))


@pytest.mark.parametrize(
    "names",
    [
        ("Sale Price", "Latitude", "Longitude", "SaleDate", "PARCEL_ID", "Living Area (sq ft)"),
        ("price", "lat", "long", "date", "id", "sqft_living"),
        ("monthly_rent", "LAT", "lng", "listed", "listing_id", "squareMeters"),
        ("Sold Price ($)", "latitude", "lon", "Date Sold", "APN", "Floor area m²"),
    ],
)
def test_usual_names_find_their_roles(small, names):
    sales = small.rename(dict(zip(["price", "lat", "lon", "date", "id", "floor_area"], names, strict=True)))
    assert tuple(checked(sales).roles.singles().values()) == names


def test_namesakes_and_non_attributes_are_told_apart(small):
    row = pl.int_range(pl.len())
    sales = small.drop("date", "floor_area").with_columns(
        row.alias("Unnamed: 0"),
        area=row % 7,
        month=row % 12 + 1,
        zipcode=98000 + row % 5,
        sale_id=row,
        address=pl.format("{} High Street", row),
        pool=None,
        finished=datetime.date(2001, 1, 1),
    )
    roles = checked(sales).roles
    assert (roles.area, roles.date) == (None, None)
    assert roles.places == ("municipality", "zipcode")
    assert roles.other_dates == ("finished",)
    assert set(roles.ignored) == {"Unnamed: 0", "sale_id", "address", "pool"}


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda s: s.drop("price"), {}, "looks like the price. Name it with --price"),
        (lambda s: s.with_columns(list_price="price"), {}, "'price', 'list_price' could be the price"),
        (lambda s: s, {"area": "floor_are"}, "no column 'floor_are'. Did you mean 'floor_area'"),
        (lambda s: s, {"price": "price", "ignore": "price"}, "both --price and --ignore"),
        (lambda s: s.drop("lon"), {}, "nothing for --lon"),
        (lambda s: s.with_columns(pl.col("lat") * 1e4), {}, "Only 0 of the 120 rows.*degrees"),
        (lambda s: s.with_columns(price=pl.lit("12k")), {}, "'price'.*120 cells.*'12k' in row 1"),
        (lambda s: s.with_columns(date=pl.lit("01/02/2021")), {}, "day-first or month-first"),
        (lambda s: s.with_columns(date=pl.lit("2021-02-30")), {}, "not dates: '2021-02-30' in row 1"),
        (lambda s: s.with_columns(price=pl.lit("218.400")), {}, "thousands or decimals"),
        (lambda s: s.clear(), {}, "no rows"),
    ],
)
def test_mistakes_name_the_cause(small, change, flags, message):
    with pytest.raises(lotwise.LotwiseError, match=message):
        checked(change(small), **flags)


def test_csv_parquet_and_pandas_give_the_same_table(small, tmp_path):
    sales = small.with_columns(lift=pl.col("lift").cast(bool), floor=pl.col("floor").replace(2, None))
    sales.write_parquet(tmp_path / "sales.parquet")
    sales.write_csv(tmp_path / "sales.csv")
    sales.write_csv(
        tmp_path / "euro.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y", include_bom=True
    )
    frame = pd.read_csv(tmp_path / "sales.csv", parse_dates=["date"], dtype={"type": "category"})
    for source in [*tmp_path.iterdir(), frame, frame.convert_dtypes()]:
        assert checked(source).frame.equals(checked(sales).frame)


def test_the_tables_decimal_mark_settles_a_column_that_could_go_either_way(small, tmp_path):
    doubtful = small.with_columns(plot_area=pl.lit("1.234"), floor=pl.lit("1,234"))
    for decimal_comma, expected in ((True, (1234, 1.234)), (False, (1.234, 1234))):
        doubtful.write_csv(tmp_path / "sales.csv", separator=";", decimal_comma=decimal_comma)
        assert checked(tmp_path / "sales.csv").frame["plot_area", "floor"].row(0) == expected


def test_properties_may_be_spelt_differently_from_the_sales(small):
    sales = small.with_columns(zipcode=(pl.int_range(pl.len()) % 3 + 501).cast(pl.String).str.zfill(5))
    respelt = sales.with_columns(
        pl.col("zipcode").cast(float),
        pl.col("condition").str.to_uppercase() + " ",
        pl.col("lift").replace_strict({0: "No", 1: "Yes"}),
    ).rename({"floor_area": "Floor Area", "id": "ID"})
    model = lotwise.fit(sales)
    assert model.value(respelt).equals(model.value(sales))


@pytest.mark.parametrize(
    "spell",
    [
        "{:.2f}".format,
        "${:,.2f}".format,
        "{:.12e}".format,
        lambda n: f"{n:,.2f} €".replace(",", " ").replace(".", ","),
        lambda n: f"{n:_.2f}".replace(".", ",").replace("_", "."),
    ],
)
def test_numbers_read_back_as_they_were_written(spell):
    random = np.random.default_rng(0)
    amounts = (random.lognormal(8, 4, 300) * random.choice([-1, 1], 300)).round(2)
    np.testing.assert_allclose(parsing.numbers(pl.Series([spell(n) for n in amounts])), amounts, rtol=1e-11)


@pytest.mark.parametrize(
    "layout",
    ["%Y-%m-%d", "%Y%m%dT000000", "%Y-%m-%d 13:45:00", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"],
)
def test_dates_read_back_as_they_were_written(layout):
    days = [
        datetime.date(1990, 1, 1) + datetime.timedelta(int(n))
        for n in np.random.default_rng(0).integers(15000, size=200)
    ]
    assert parsing.dates(pl.Series([day.strftime(layout) for day in days])).to_list() == days


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"price,area\n1,2\n3\n", "Line 3 of sales.csv has 1 cells"),
        (b"price,price\n1,2\n", "more than one column named 'price'"),
        (b'price,note\n1,"open\n2,b\n', "Cannot read"),
        ("price,town\n1,Plze\u0148\n".encode("cp1250"), "not UTF-8"),
    ],
)
def test_broken_files_name_the_cause(tmp_path, content, message):
    (tmp_path / "sales.csv").write_bytes(content)
    with pytest.raises(lotwise.LotwiseError, match=message):
        read_table(tmp_path / "sales.csv")


def test_text_is_not_written_as_a_formula(tmp_path):
    write_table(
        pl.DataFrame({"=id": ["=1+1", "@a", "-2+3", "-7", "007", None], "n": -1}), tmp_path / "out.csv"
    )
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["'=id,n", "'=1+1,-1", "'@a,-1", "'-2+3,-1", "-7,-1", "007,-1", ",-1"]
