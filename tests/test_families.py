"""What is particular to each family, as a user meets it."""

import json
import re

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from measures import mdape, own_price_share

import lotwise

ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def plain(market):
    """Undated, so that no trend stands between the prices and the family."""
    return market.test.unique("id", keep="first", maintain_order=True)[
        "price", "lat", "lon", "floor_area", "bedrooms", "condition"
    ]


@pytest.mark.parametrize(("model", "target"), [("glm", "log"), ("linear", "log"), ("linear", "price")])
def test_the_coefficient_table_matches_statsmodels(plain, model, target):
    sales = plain.with_columns(condition=pl.when(ROW > 2).then("condition"))
    table = lotwise.fit(sales, model=model, target=target).tables["coefficients"]
    condition = sales["condition"].fill_null("unknown")
    levels = table.filter(term="condition")
    assert dict(levels["level", "count"].rows()) == dict(condition.value_counts().rows())
    assert levels.filter(note="reference level")["level"].to_list() == condition.mode().to_list()

    table = table.drop_nulls("estimate")
    columns = sales.with_columns(latitude="lat", longitude="lon", **{"(intercept)": 1})
    x = np.column_stack(
        [condition == level if level else columns[term] for term, level in table["term", "level"].rows()]
    ).astype(float)
    y = sales["price"].to_numpy()
    if model == "glm":
        oracle = sm.GLM(y, x, sm.families.Poisson()).fit(scale="X2", use_t=True, tol=1e-12)
    else:
        oracle = sm.OLS(np.log(y) if target == "log" else y, x).fit()
    expected = np.column_stack([oracle.params, oracle.bse, oracle.tvalues, oracle.pvalues])
    np.testing.assert_allclose(table["estimate", "std_error", "t", "p"], expected, rtol=1e-6, atol=1e-12)


def test_smearing_aims_at_the_mean(plain):
    median, mean = (lotwise.fit(plain, model="linear", param={"smearing": on}) for on in (False, True))
    blind = median.value(plain)["value"]
    factor = (plain["price"] / blind).mean()
    assert factor > 1.01
    np.testing.assert_allclose(mean.value(plain)["value"], factor * blind, rtol=1e-5)


@pytest.mark.parametrize("by", [None, "condition"])
def test_an_estimate_below_zero_is_no_value_but_is_scored(plain, by):
    steep = plain.with_columns(price=pl.col("price") ** 2 / 1e5, test=ROW % 2 == 0)
    comparison = lotwise.compare(
        steep, models="linear", target="price", split="test", keep="impossible-price", by=by
    )
    negative = comparison.backtest.filter(pl.col("estimate") <= 0)
    assert set(negative["value", "low", "confidence", "status"].rows()) == {
        (None, None, None, "no value: the model gives zero or less")
    }
    assert comparison.backtest["estimate"].null_count() == 0
    misses = comparison.backtest["estimate"] - comparison.backtest["price"]
    assert comparison.leaderboard["rmse"][0] == pytest.approx((misses**2).mean() ** 0.5)
    assert comparison.leaderboard["hit_rate"][0] < 100


def as_python(text):
    return re.sub(r"\[(.+?)\]", r"cell['\1']", text)


def cells(row):
    numbers = {
        "latitude": row["lat"],
        "longitude": row["lon"],
        "floor_area": row["floor_area"],
        "bedrooms": row["bedrooms"],
    }
    return numbers | {
        f"condition is {level}": row["condition"] == level
        for level in ("new", "renovated", "good", "fair", "poor")
    }


def unsold(plain):
    middle = pl.all_horizontal(
        pl.col(name).is_between(*plain[name].quantile([0.1, 0.9]))
        for name in ("lat", "lon", "floor_area", "bedrooms")
    )
    return plain.filter(middle)[:40].with_columns(pl.col("floor_area") + 0.25)


def test_printed_terms_give_the_value(plain):
    model, homes = lotwise.fit(plain, model="mars"), unsold(plain)
    formula = " + ".join(f"{size} * {as_python(term)}" for term, size in model.tables["terms"].rows())
    logs = [eval(formula, {"cell": cells(row), "h": lambda u: max(u, 0)}) for row in homes.to_dicts()]
    np.testing.assert_allclose(np.exp(logs), model.value(homes)["value"], rtol=1e-3)


def test_printed_rules_give_the_value(plain):
    sales = plain.drop("condition")
    model, homes = lotwise.fit(sales, model="cubist", param={"committees": 1}), unsold(plain)
    logs = []
    for row in homes.to_dicts():
        cell = cells(row)
        formulas = [
            then
            for when, then in model.tables["rules"]["if", "then"].rows()
            if eval(when, cell | {"always": True})
        ]
        logs.append(
            np.mean([eval(as_python(then.replace(" [", " * [")), {"cell": cell}) for then in formulas])
        )
    assert np.median(np.abs(np.exp(logs) / model.value(homes)["value"] - 1)) < 1e-3


def test_cubists_neighbours_pull_towards_nearby_sales_but_not_its_own(plain):
    alone, corrected = (
        lotwise.fit(plain, model="cubist", effort="fast", param={"neighbours": k}) for k in (0, 1)
    )
    twins = plain.with_columns(pl.col("floor_area") + 0.01)
    assert mdape(corrected.value(twins), plain["price"]) < 0.2 * mdape(alone.value(twins), plain["price"])
    assert mdape(corrected.value(plain), plain["price"]) > 0.9 * mdape(alone.value(plain), plain["price"])


def test_the_practitioner_matches_what_it_is_told_and_flags_its_fallback(plain):
    model = lotwise.fit(
        plain, model="practitioner", target="price", param={"match": "Bedrooms,condition", "km": 0.4}
    )
    assert model.tables["matching"]["column"].to_list() == ["bedrooms", "condition"]
    values = model.value(plain)
    fell_back = values["status"].str.contains("no comparables")
    assert model.tables["tuning"]["fallback_percent"][0] == pytest.approx(100 * fell_back.mean())
    kind = ["bedrooms", "condition"]
    medians = plain.with_columns(
        values["value"], median=pl.col("price").median().over(kind), sales=pl.len().over(kind)
    )
    medians = medians.filter(fell_back & (pl.col("sales") >= 10))
    assert medians.height > 20
    np.testing.assert_allclose(medians["value"], medians["median"], rtol=0.01)


def test_the_spanish_grid_is_a_preset(small):
    tuning = lotwise.fit(small, model="boosting", param={"grid": "spanish", "rounds": 10}).tables["tuning"]
    assert tuning["rate", "splits", "leaf"].n_unique() == 48
    assert tuning.filter("chosen")["rate", "rmse"].row(0) == (0.1, tuning["rmse"].min())


def test_a_stack_blends_or_keeps_one_member_alone(plain):
    blended = lotwise.fit(
        plain, model="stack", effort="fast", param={"models": "mars,forest", "mars.degree": 1}
    )
    weights = dict(blended.tables["blend"]["model", "weight"].rows())
    homes = unsold(plain)
    members = {
        name: lotwise.fit(plain, model=name, effort="fast", param=own).value(homes)["value"]
        for name, own in (("mars", {"degree": 1}), ("forest", {}))
    }
    assert min(weights.values()) > 0.1
    np.testing.assert_allclose(
        blended.value(homes)["value"].log(),
        sum(w * members[name].log() for name, w in weights.items()),
        rtol=1e-6,
    )
    exact = plain.with_columns(price=(10 + pl.col("floor_area") / 100).exp())
    assert lotwise.fit(exact, model="stack", param={"models": "tree,linear"}).tables["blend"][
        "weight"
    ].to_list() == [0, 1]


@pytest.fixture(scope="module")
def towns():
    """In Contrary, larger homes cost less. Hamlet is too small for a model of its own."""
    random = np.random.default_rng(0)
    town = np.repeat(["Usual", "Alike", "Contrary", "Hamlet"], [900, 150, 150, 30])
    area = random.uniform(40, 140, len(town))
    slope = np.where(town == "Contrary", -0.01, 0.01)
    return pl.DataFrame(
        {
            "town": town,
            "area": area,
            "price": np.exp(12 + slope * (area - 90) + 0.1 * random.normal(size=len(town))),
        }
    )


def test_auto_keeps_a_local_model_only_where_it_wins_by_more_than_noise(towns, tmp_path):
    lotwise.fit(
        towns.filter(pl.col("town") != "Contrary"),
        out=tmp_path / "m",
        model="auto",
        by="town",
        param={"pooled": "linear", "candidates": "linear,tree"},
    )
    assert set(lotwise.load(tmp_path / "m").tables["choices"]["model"]) == {"pooled linear"}
    model = lotwise.fit(
        towns,
        out=tmp_path / "m",
        model="auto",
        by="town",
        param={"pooled": "linear", "candidates": "linear,tree"},
    )
    choices = {row["segment"]: row for row in model.tables["choices"].to_dicts()}
    assert (choices["Contrary"]["model"], choices["all others"]["sales"]) == ("linear", 30)
    assert "where noise allows" in choices["Contrary"]["why"]
    homes = pl.DataFrame({"town": ["Contrary", "Hamlet", "Nowhere"], "area": 130.0})
    values = lotwise.load(tmp_path / "m").value(homes)["value"]
    assert values[0] == pytest.approx(np.exp(11.6), rel=0.05)
    assert values[1] == pytest.approx(lotwise.fit(towns, model="linear").value(homes)["value"][1])


def test_an_unseen_segment_gets_the_pooled_model_even_among_a_local_models_sales(market):
    sales = market.train[::2]
    by_town, pooled = (lotwise.fit(sales, model="linear", by=by) for by in ("municipality", None))
    homes = market.test[:50]
    assert not by_town.value(homes)["value"].equals(pooled.value(homes)["value"])
    renamed = homes.with_columns(
        municipality=pl.when(ROW > 0).then(pl.lit("Newtown")).otherwise("municipality")
    )
    assert by_town.value(renamed)["value"][1:].equals(pooled.value(renamed)["value"][1:])


def test_the_default_model_by_segment_does_not_chase_sales(market):
    model = lotwise.fit(market.train, by="municipality", effort="fast")
    assert "comparables" in model.tables["choices"]["model"]
    assert own_price_share(market.train, model, by="municipality", effort="fast") < 0.1


def test_describe_prints_and_writes_a_models_tables(cli, small):
    lotwise.fit(small, out="model", model="network", param={"layers": "8,4"})
    assert "[layers]\nunits  activation  weights\n8 " in cli("describe", "model").out
    summary = json.loads(cli("describe", "model", "--out", "tables", "--json").out)
    assert pl.read_csv("tables/loss.csv").to_dicts() == summary["tables"]["loss"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "mars", "param": {"rules": 3}}, "Unknown setting 'rules' for mars"),
        ({"model": "stack", "param": {"models": "auto"}}, "cannot hold auto"),
        ({"model": "stack", "param": {"models": "trees"}}, "Did you mean 'tree'"),
        ({"model": "cubist", "param": {"cubist": {"neighbours": 10}}}, "neighbours cannot be 10"),
        ({"model": "practitioner", "param": {"match": "beds"}}, "'beds' is no attribute"),
        ({"model": "glm"}, "25 sales are too few for"),
        ({"by": "town"}, "--by: the table has no column 'town'"),
    ],
)
def test_mistakes_name_the_cause(small, settings, message):
    with pytest.raises(lotwise.LotwiseError, match=message):
        lotwise.fit(small[:25], **settings)
