"""Declared features, joins and shapes."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pyogrio.raw
import pyproj
import pytest
import shapely
from measures import messages, set_aside, typed

import lotwise

ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def schools(small):
    return small[::9].select(
        Latitude=pl.col("lat") + 0.003,
        Longitude=pl.col("lon") - 0.002,
        rating=ROW * 1.5,
        kind=pl.format("k{}", ROW % 2),
    )


def write_shapes(path, shapes, cells, crs="EPSG:4326"):
    fields = [column.to_numpy() for column in cells]
    pyogrio.raw.write(path, shapely.to_wkb(shapes), fields, cells.columns, geometry_type="Unknown", crs=crs)


def test_distances_and_counts_match_a_slow_twin(small, schools):
    features = {
        "to_school": {"nearest": schools},
        "its_rating": {"nearest": schools, "take": "Rating"},
        "its_kind": {"nearest": schools, "take": "kind"},
        "around": {"count": schools, "within_km": 2},
        "to_first": {"distance_to": schools.row(0)[:2]},
    }
    sales = small.with_columns(lat=pl.when(ROW > 0).then("lat"))
    frame = typed(sales, features=features).frame
    assert set(frame[list(features)].row(0)) == {None}
    globe = pyproj.Geod(a=6371008.8, f=0)
    km = np.array(
        [
            [globe.inv(lon, lat, x, y)[2] / 1000 for y, x, *_ in schools.rows()]
            for lat, lon in sales[1:]["lat", "lon"].rows()
        ]
    )
    np.testing.assert_allclose(
        frame[1:]["to_school", "to_first"], np.column_stack([km.min(axis=1), km[:, 0]]), rtol=1e-8
    )
    assert frame[1:]["its_rating", "its_kind"].rows() == schools[km.argmin(axis=1)]["rating", "kind"].rows()
    assert frame["around"][1:].to_list() == (km <= 2).sum(axis=1).tolist()


def test_ratios_logs_and_bands(small):
    sales = small[:4].with_columns(
        bedrooms=pl.Series([2, 0, None, 4]), floor_area=pl.Series([50, 60, 70, 100])
    )
    features = {
        "per_room": {"ratio": ["Floor Area", "bedrooms"]},
        "log_rooms": {"log": "bedrooms"},
        "size": {"bands": "per_room", "edges": [40, 25]},
    }
    frame = typed(sales, features=features).frame[list(features)]
    assert frame.rows() == [
        (25, np.log(2), "from 25"),
        (None, None, None),
        (None, None, None),
        (25, np.log(4), "from 25"),
    ]


def test_features_are_declared_in_a_config_and_live_on_in_the_model(cli, small, schools):
    Path("job").mkdir()
    schools.write_csv("job/schools.csv")
    middle, edge = small["lon"].median(), small["lat"].median()
    zones = [shapely.box(-180, -90, 180, 90), shapely.box(middle, edge, 180, 90)]
    write_shapes("job/zones.geojson", zones, pl.DataFrame({"name": ["rest", "north-east"]}))
    small["municipality"].unique().sort().to_frame().with_columns(income=ROW + 30.5).write_csv(
        "job/towns.csv"
    )
    config = """
        lookup = ["towns.csv"]
        ignore = ["bathrooms"]
        [features]
        baths_per_bed = { ratio = ["bathrooms", "bedrooms"] }
        school = { nearest = "schools.csv", take = "rating" }
        zone = { polygon = "zones.geojson", take = "name" }
    """
    Path("job/job.toml").write_text(config)
    small.write_csv("sales.csv")
    assert cli("fit", "sales.csv", "--config", "job/job.toml", "--out", "model").code == 0
    Path("job").rename("gone")

    made = typed(
        small, lookup="gone/towns.csv", features={"school": {"nearest": schools, "take": "rating"}}
    ).frame
    is_north_east = (pl.col("lon") >= middle) & (pl.col("lat") >= edge)
    by_hand = made.with_columns(
        baths_per_bed=pl.col("bathrooms") / pl.col("bedrooms"),
        zone=pl.when(is_north_east).then(pl.lit("north-east")).otherwise(pl.lit("rest")),
    ).drop("bathrooms")
    assert lotwise.value("model", small).equals(lotwise.fit(by_hand, place="zone").value(by_hand))
    with pytest.raises(lotwise.LotwiseError, match="lacks 1 of the model's columns: 'bathrooms'"):
        lotwise.value("model", small.drop("bathrooms"))


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"ratio": ["price", "bedrooms"]}, "uses the price"),
        ({"log": "__import__('os')"}, "there is no column"),
        ({"log": "type"}, "needs numbers"),
        ({"log": "floor", "bands": "floor"}, "exactly one of"),
        ({"bands": "floor"}, "also needs edges"),
        ({"lgo": "floor"}, "Unknown setting 'features.made.lgo'"),
        ({"nearest": "absent.csv"}, "Cannot read absent.csv"),
        ({"nearest": pl.DataFrame({"name": ["a"]})}, "finds no coordinates"),
        ({"polygon": pl.DataFrame({"name": ["a"]}), "take": "name"}, "finds no polygons"),
    ],
)
def test_a_mistaken_feature_names_the_cause(small, feature, message):
    with pytest.raises(lotwise.LotwiseError, match=message):
        lotwise.fit(small, features={"made": feature})


def test_a_feature_made_from_a_leak_is_left_out_too(small):
    leaky = small.with_columns(duty=pl.col("price") * 0.03)
    model = lotwise.fit(leaky, features={"made": {"ratio": ["duty", "year_built"]}})
    assert set(model.roles.ignored) == {"duty", "made"}
    assert model.value(small)["value"].count() == small.height


def test_a_look_up_supplies_coordinates_and_never_adds_a_row(small):
    coded = small.with_columns(postcode=pl.format("AB{} 1CD", ROW))
    table = coded.select(
        zip=pl.col("postcode").str.to_lowercase().str.replace(" ", ""), latitude="lat", longitude="lon"
    )
    bare = coded.drop("lat", "lon")
    model = lotwise.fit(bare, lookup=pl.concat([table, table]))
    assert model.value(bare).equals(lotwise.fit(coded).value(coded))
    with pytest.warns(lotwise.LotwiseWarning, match="1 row of the table found no 'postcode'"):
        statuses = model.value(bare.with_columns(pl.col("postcode").replace("AB0 1CD", "ZZ9")))["status"]
    assert "no usable coordinates" in statuses[0]
    half = coded.with_columns(pl.when(ROW % 2 == 0).then(pl.col("lat", "lon")))
    assert typed(half, lookup=table).frame["lat", "lon"].equals(small["lat", "lon"])
    with pytest.raises(lotwise.LotwiseError, match="rows that differ for one 'zip'"):
        lotwise.check(bare, lookup=pl.concat([table, table[:1].with_columns(latitude=1.0)]))


def test_sales_and_parcels_join_by_id(small):
    whole = small.unique("id", keep="first", maintain_order=True)
    sold, parcels = whole["id", "date", "price"], whole.drop("date", "price").rename({"id": "PIN"}).reverse()
    expected = lotwise.appraise(whole, whole.reverse()).values
    for appraisal in (lotwise.appraise(sold, parcels=parcels), lotwise.appraise(sold, parcels)):
        assert appraisal.values.equals(expected.rename({"id": "PIN"}))

    flawed = pl.concat([parcels[:-1], parcels[-2:-1].with_columns(pl.col("floor_area") + 1)])
    found = lotwise.check(sold, parcels=flawed.rename({"PIN": "plot"}), join_on="id=plot")
    assert set_aside(found) == {1: "no row in the parcel table", 2: "several rows in the parcel table"}
    assert found.rows_read == whole.height
    with pytest.raises(lotwise.LotwiseError, match="--join-on"):
        lotwise.check(sold, parcels=parcels.rename({"PIN": "plot"}))


@pytest.mark.parametrize(("suffix", "crs"), [("geojson", 4326), ("gpkg", 3857), ("shp", 3857)])
def test_a_polygon_stands_at_a_point_inside_it(small, tmp_path, suffix, crs):
    # The centroid of a horseshoe is outside it.
    horseshoe = shapely.box(-3, -3, 3, 3).difference(shapely.box(-2, -2, 3, 2))
    plots = np.array(
        [shapely.transform(horseshoe, lambda xy, at=at: xy * 1e-4 + at) for at in small["lon", "lat"].rows()]
    )
    project = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    cells = small.select("id", "price", pl.col("date").cast(pl.String), "floor_area")
    write_shapes(
        tmp_path / f"s.{suffix}", shapely.transform(plots, project, interleaved=False), cells, f"EPSG:{crs}"
    )
    found = typed(tmp_path / f"s.{suffix}")
    assert not messages(found, "stop")
    lat, lon = found.frame.select(found.roles.coordinates)
    assert shapely.contains_xy(plots, lon.to_numpy(), lat.to_numpy()).all()
    assert found.frame[cells.columns].equals(small[cells.columns])


def test_a_file_that_only_points_to_another_is_refused(small, tmp_path):
    small.write_csv(tmp_path / "other.csv")
    pointer = (
        "<OGRVRTDataSource><OGRVRTLayer "
        f"name='other'><SrcDataSource>{tmp_path}/other.csv</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    for suffix in ("geojson", "gpkg", "shp"):
        (tmp_path / f"s.{suffix}").write_text(pointer)
        with pytest.raises(lotwise.LotwiseError, match="is not a GeoPackage"):
            lotwise.check(tmp_path / f"s.{suffix}")


def test_values_as_geojson(small, tmp_path):
    roll = small[:3].with_columns(lat=pl.when(ROW > 0).then("lat"))
    values = lotwise.value(lotwise.fit(small), roll, out=tmp_path / "v.geojson")
    features = json.loads((tmp_path / "v.geojson").read_text())["features"]
    assert [f["geometry"] and f["geometry"]["coordinates"] for f in features] == [
        None,
        *map(list, roll[1:]["lon", "lat"].rows()),
    ]
    assert [f["properties"]["value"] for f in features] == values["value"].to_list()
    with pytest.raises(lotwise.LotwiseError, match="GeoJSON needs coordinates"):
        lotwise.appraise(small.drop("lat", "lon"), out=tmp_path, format="geojson")
