"""Changes to attributes and to places."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import lotwise

pytestmark = pytest.mark.filterwarnings("ignore::lotwise.core.errors.LotwiseWarning")


def on_globe(km):
    return pl.DataFrame({"lat": km[:, 1] / 111.195, "lon": 20 + km[:, 0] / 111.195})


@pytest.fixture(scope="module")
def planted():
    """A station adds 15% at its door, fading over 400 m. A school adds 4% a grade."""
    random, count = np.random.default_rng(0), 8000
    homes, stations, schools = (random.uniform(-6, 6, (size, 2)) for size in (count, 35, 60))
    ratings, area = random.integers(1, 5, 60), random.lognormal(4.4, 0.3, count).round()

    def premium(stations):
        return 0.15 * np.exp(-cdist(homes, stations).min(axis=1) / 0.4)

    place = 0.2 * np.sin(homes[:, 0] / 1.5) * np.cos(homes[:, 1] / 2) - 0.03 * np.hypot(*homes.T)
    school = cdist(homes, schools).argmin(axis=1)
    log_price = (
        8
        + 0.85 * np.log(area)
        + place
        + premium(stations)
        + 0.04 * ratings[school]
        + random.normal(0, 0.08, count)
    )
    sales = on_globe(homes).with_columns(
        price=np.exp(log_price), area=area, county_tax=np.where(homes[:, 0] > 0, 1.0, 2.0)
    )
    features = {
        "station_km": {"nearest": on_globe(stations)},
        "rating": {"nearest": on_globe(schools).with_columns(grade=ratings), "take": "grade"},
        "centre_km": {"distance_to": (0.0, 20.0)},
    }
    valuer = lotwise.fit(sales, features=features)
    return SimpleNamespace(**locals())


def test_a_planted_station_effect_is_recovered(planted):
    new = planted.homes[cdist(planted.homes, planted.stations).min(axis=1) > 1.2][:5]
    found = lotwise.what_if(planted.valuer, planted.sales, add_places={"station_km": on_globe(new)})
    truth = 100 * np.expm1(planted.premium(np.r_[planted.stations, new]) - planted.premium(planted.stations))
    percent = found.changes["percent"].to_numpy()
    assert percent[truth > 3].mean() == pytest.approx(truth[truth > 3].mean(), rel=0.25)
    assert (percent[truth == 0] == 0).all()
    assert np.corrcoef(percent, truth)[0, 1] > 0.95
    assert found.cautions == []


def test_closing_a_station_and_re_rating_a_school(planted):
    closed = lotwise.what_if(
        planted.valuer, planted.sales, remove_places={"station_km": on_globe(planted.stations[:6])}
    )
    truth = np.expm1(planted.premium(planted.stations[6:]) - planted.premium(planted.stations))
    assert closed.totals["percent"] == pytest.approx(
        100 * np.average(truth, weights=planted.sales["price"]), rel=0.3
    )
    worst = int(np.argmin(planted.ratings))
    better = on_globe(planted.schools[[worst]]).with_columns(grade=4)
    percent = (
        lotwise.what_if(planted.valuer, planted.sales, add_places={"rating": better})
        .changes["percent"]
        .to_numpy()
    )
    assert percent[planted.school == worst].mean() == pytest.approx(100 * np.expm1(0.12), rel=0.25)
    assert (percent[planted.school != worst] == 0).all()


@pytest.mark.parametrize("change", ["centre_km+1", "county_tax=2"])
def test_it_says_when_an_effect_cannot_be_told_from_location(planted, change):
    (caution,) = lotwise.what_if(planted.valuer, planted.sales[:50], set=change).cautions
    assert "apart from location" in caution


def test_a_changed_property_is_valued_as_value_would_value_it(valuer, market):
    changes = ["bedrooms+1 where type=house", "floor_area*1.1", "condition=Renovated"]
    found = lotwise.what_if(valuer, market.test, set=changes)
    changed = market.test.with_columns(
        pl.col("bedrooms") + (pl.col("type") == "house"),
        pl.col("floor_area") * 1.1,
        condition=pl.lit("renovated"),
    )
    assert found.changes["before"].equals(valuer.value(market.test)["value"])
    assert found.changes["after"].equals(valuer.value(changed)["value"])
    assert found.totals["change"] == pytest.approx(found.totals["after"] - found.totals["before"])


def test_without_ids_a_change_does_not_let_a_homes_own_price_in(market):
    sales = market.train.drop("id")
    found = lotwise.what_if(lotwise.fit(sales, effort="fast"), sales, set="plot_area+0.01")
    assert found.changes["percent"].abs().median() < 0.1


def test_gross_yields_from_a_model_of_rents(valuer, market, cli):
    valuer.save("sale")
    lotwise.fit(
        market.train.with_columns(pl.col("price") * 0.05 / 12).drop("lift"), out="rent", effort="fast"
    )
    market.test.write_csv("roll.csv")
    words = ["what-if", "sale", "roll.csv", "--rent-model", "rent"]
    assert "--rent-per" in cli(*words).err
    summary = json.loads(cli(*words, "--rent-per", "month", "--set", "lift=yes", "--json").out)
    assert summary["median_yield_before"] == pytest.approx(5, rel=0.03)
    assert "For the rents: --set 'lift=yes': the model has no attribute" in summary["cautions"][-1]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "Name a change"),
        ({"set": "bedroms+1"}, "Did you mean 'bedrooms'"),
        ({"set": "condition+1"}, "needs a column of numbers"),
        ({"set": "bedrooms/0"}, "plain number"),
        ({"set": "bedrooms=many"}, "not a usable value"),
        ({"set": "condition=palatial"}, "no sale has that condition"),
        ({"add_places": {"metro": "45,10"}}, "Fit it with a `nearest`"),
    ],
)
def test_mistakes_name_the_fix(valuer, market, settings, words):
    with pytest.raises(lotwise.LotwiseError, match=words):
        lotwise.what_if(valuer, market.test, **settings)
