import datetime
import re
import shlex

import numpy as np
import polars as pl
import pytest
from measures import messages, set_aside, typed

import lotwise

ROW = pl.int_range(1, pl.len() + 1)
PRICE = pl.col("price")


@pytest.fixture(scope="module")
def sales(market):
    return market.test.unique("id", keep="first", maintain_order=True)


def changed(frame, rows, **cells):
    return frame.with_columns(
        pl.when(ROW.is_in(rows)).then(cell).otherwise(name).alias(name) for name, cell in cells.items()
    )


def test_sound_sales_all_stay(sales):
    found = lotwise.check(sales)
    assert (found.rows_kept, found.ignored, messages(found, "stop")) == (sales.height, {}, "")


FAULTS = {
    "impossible-price": ({"price": 1}, "a token price"),
    "impossible-price ": ({"price": 999_999_999}, "an impossibly high price"),
    "stray-coordinates": ({"lat": "lon", "lon": "lat"}, "latitude and longitude swapped"),
    "stray-coordinates ": ({"lat": pl.col("lat") - 20}, "coordinates far from the market"),
    "stray-date": ({"date": datetime.date(1900, 1, 1)}, "a date far from all the others"),
    "newer-building": ({"year_built": pl.col("date").dt.year() + 2}, "a building newer than its sale"),
}


@pytest.mark.parametrize("screen", FAULTS)
def test_a_fault_is_set_aside_and_can_be_overruled(sales, screen):
    cells, reason = FAULTS[screen]
    faulty = changed(sales, [3, 7], **cells)
    found = lotwise.check(faulty)
    assert set_aside(found) == {3: reason, 7: reason}
    assert found.excluded["overrule", "id"].row(0) == (f"keep {screen.strip()}", sales["id"][2])
    assert set_aside(lotwise.check(faulty, keep_row=3)) == {7: reason}
    assert reason not in set_aside(lotwise.check(faulty, keep=screen.strip())).values()


def test_a_distant_town_is_no_stray(sales):
    assert (
        set_aside(
            lotwise.check(
                changed(sales, range(1, 41), lat=pl.col("lat") - 20, lon=sales["lon"][0]).with_columns(
                    lat=pl.when(ROW <= 40).then(20 + ROW / 1000).otherwise("lat")
                )
            )
        )
        == {}
    )


@pytest.mark.parametrize("dropped", [[], ["id"], ["id", "date"]])
def test_one_copy_of_a_repeated_sale_stays(sales, dropped):
    relisted = sales[:5].with_columns(pl.col("date") - datetime.timedelta(40))
    repeated = pl.concat([sales, sales[:9], sales[:3], relisted]).drop(dropped)
    assert lotwise.check(repeated).rows_kept == sales.height
    model, clean = (lotwise.fit(rows, effort="fast") for rows in (repeated, sales.drop(dropped)))
    assert model.value(sales[:30]).equals(clean.value(sales[:30]))


@pytest.mark.parametrize("has_deeds", [True, False])
def test_a_price_on_every_row_of_its_sale_counts_once(sales, has_deeds):
    whole = sales.drop("id").with_columns(id_mutation=ROW)
    cellars = whole[:400].with_columns(floor_area=None, type=pl.lit("cellar"))
    second_flats = whole[300:450].with_columns(pl.col("floor_area") + 9)
    twin_flats = whole[450:460]
    parts = pl.concat([whole, cellars, second_flats, twin_flats], how="vertical_relaxed")
    found = lotwise.check(parts if has_deeds else parts.drop("id_mutation"))
    kept = set(range(1, parts.height + 1)) - set(found.excluded["row"])
    assert kept == set(range(1, 301)) | set(range(461, whole.height + 1))
    assert set_aside(found)[301] == "one price for several properties"


def test_a_portfolio_is_found_but_a_shared_round_price_stays(sales):
    day = sales["date"][0]
    portfolio = changed(sales, [1, 2, 3], date=day, price=1_234_567)
    assert set(set_aside(lotwise.check(portfolio))) == {1, 2, 3}
    for price in (250_000, 249_950):
        assert set_aside(lotwise.check(changed(sales, [1, 2, 3], date=day, price=price))) == {}


def test_a_price_far_from_its_comparables_is_a_suspect_until_screened(sales):
    per_room = changed(sales, [5, 50, 500], price=PRICE / 5)
    found = lotwise.check(per_room)
    assert found.rows_kept == sales.height
    assert {5, 50, 500} <= set(found.suspects["row"])
    assert found.suspects.height < 0.02 * sales.height
    assert set(lotwise.check(per_room, screen="odd-price").excluded["row"]) == set(found.suspects["row"])


def test_mahalanobis_finds_a_price_that_does_not_go_with_the_area(sales):
    largest = sales["floor_area"].arg_max() + 1
    excluded = set_aside(
        lotwise.check(changed(sales, [largest], price=PRICE.quantile(0.02)), screen="mahalanobis")
    )
    assert "Mahalanobis" in excluded[largest]
    assert len(excluded) < 0.05 * sales.height


def test_every_row_is_kept_or_set_aside_whatever_the_damage(sales):
    random = np.random.default_rng(0)
    for _ in range(4):
        damaged = sales[random.integers(sales.height, size=300)]
        for cells in (
            {"price": None},
            {"lat": 0, "lon": 0},
            {"date": None},
            *(cells for cells, _ in FAULTS.values()),
        ):
            damaged = changed(damaged, random.integers(1, 300, 3).tolist(), **cells)
        found = lotwise.check(damaged, only="bedrooms>1", screen=["odd-price", "mahalanobis"])
        assert found.rows_read == found.rows_kept + found.excluded["row"].n_unique() == 300
        assert found.excluded["row"].is_unique().all()


NOISE = pl.lit(pl.Series(np.random.default_rng(0).lognormal(0, 1, 5000))).head(pl.len())
LEAKS = {
    "per_m2": (PRICE / pl.col("floor_area")).round(1),
    "per_m2_in_hundreds": (PRICE / pl.col("floor_area") / 100).round(),
    "in_dollars": (PRICE * 1.08).round(),
    "stamp_duty": (0.02 * (PRICE - 125_000).clip(0) + 0.03 * (PRICE - 250_000).clip(0)).round(),
    "town_tax": (PRICE * pl.col("municipality").rank("dense") / 100).round(),
    "log_amount": PRICE.log(),
    "gross_yield": (12_000 / PRICE).round(5),
    "per_bedroom": (PRICE / (pl.col("bedrooms") + 0.0).clip(1)).round(),
    "per_plot": (PRICE / pl.col("plot_area")).round(2),
    "band": pl.format("band {}", (PRICE // 100_000).clip(0, 5)),
    "is_dear": PRICE.gt(PRICE.median()),
    "headline": pl.format("Now only {} 000 EUR", (PRICE / 1000).cast(int)),
    "advert": pl.format("Flat {}, {} EUR", ROW, PRICE.cast(int)),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_left_out_and_named(sales, name):
    rounded = sales.with_columns((PRICE / 1000).round() * 1000)
    leaky = rounded.with_columns(LEAKS[name].alias(name))
    ignored = lotwise.check(leaky).ignored
    assert list(ignored) == [name]
    assert ignored[name].startswith("leaks the price")
    assert lotwise.check(leaky, use=name).ignored == {}


@pytest.mark.parametrize("rows", [40, 150, 900])
@pytest.mark.parametrize("error", [0.02, 0.05])
def test_an_honest_strong_predictor_is_no_leak(sales, rows, error):
    guess = PRICE * NOISE**error
    honest = sales[:rows].with_columns(
        assessed=guess.round(),
        assessed_per_m2=guess / pl.col("floor_area"),
        tax_band=pl.format("band {}", (guess // 100_000).clip(0, 5)),
        asking=pl.when(ROW % 3 == 0).then(PRICE).otherwise(guess),
    )
    assert lotwise.check(honest).ignored == {}


def test_a_ratio_to_the_price_goes_and_its_honest_partner_stays(sales):
    leaky = sales.with_columns(assessed=(PRICE * NOISE**0.1).round())
    for name, cells in (
        ("sales_ratio", (pl.col("assessed") / PRICE).round(3)),
        ("gain", PRICE - pl.col("assessed")),
    ):
        assert list(lotwise.check(leaky.with_columns(cells.alias(name))).ignored) == [name]


def followed(found):
    """The first flag that the stop proposes, as a keyword."""
    flag, setting = re.search(r"--(only|rescale) ('[^']+'|[^ ']+)", messages(found, "stop")).groups()
    return {flag: shlex.split(setting)[0]}


@pytest.mark.parametrize(("label", "factor"), [("rent", 250), ("B", 250), ("to let", 12)])
def test_mixed_markets_stop_with_the_column_that_parts_them(sales, label, factor):
    is_rent = ROW % 3 == 0
    mixed = sales.with_columns(
        offer=pl.when(is_rent).then(pl.lit(label)).otherwise(pl.lit("sale")),
        price=pl.when(is_rent).then(PRICE / factor).otherwise(PRICE),
    )
    found = lotwise.check(mixed)
    assert [(p.kind, p.column) for p in found.problems if p.level == "stop"] == [("mixed-markets", "offer")]
    assert typed(mixed, **followed(found)).frame["price"].equals(sales.filter(~is_rent)["price"])
    assert lotwise.check(mixed, keep="mixed-markets").rows_kept == sales.height


def test_rows_that_only_leaves_out_get_no_value_and_properties_need_not_have_its_column(small):
    offers = small.with_columns(offer=pl.when(ROW % 4 == 0).then(pl.lit("rent")).otherwise(pl.lit("sale")))
    appraisal = lotwise.appraise(offers, only="offer=sale")
    assert appraisal.values["value"].is_null().equals(offers["offer"] == "rent")
    assert appraisal.values["status"][3] == "no value: no match for --only"
    assert appraisal.valuer.value(small)["value"].count() == small.height


def test_mixed_markets_stop_even_if_no_column_parts_them(sales):
    mixed = sales.with_columns(price=pl.when(ROW % 3 == 0).then(PRICE / 250).otherwise(PRICE))
    found = lotwise.check(mixed)
    assert "two groups" in messages(found, "stop")
    assert lotwise.check(mixed, **followed(found)).rows_kept == sales.filter(ROW % 3 != 0).height


@pytest.mark.parametrize(
    ("name", "factor"), [("price", 1e-3), ("price", 1e3), ("price", 12), ("floor_area", 10.7639)]
)
@pytest.mark.parametrize("rows", [120, 900])
def test_a_change_of_unit_stops_with_the_flag_that_mends_it(sales, name, factor, rows):
    sales = sales.sample(rows, seed=0)
    early = pl.col("date") < datetime.date(2021, 3, 1)
    broken = sales.with_columns(pl.when(early).then(pl.col(name) * factor).otherwise(name).alias(name))
    found = lotwise.check(broken)
    assert [(p.kind, p.column) for p in found.problems if p.level == "stop"] == [("unit-change", name)]
    mended = typed(broken, **followed(found)).frame[name]
    assert np.isclose(mended, sales[name], rtol=0.25).mean() > 0.98


def test_a_file_in_another_unit_is_named(sales, tmp_path):
    sales[::2].write_csv(tmp_path / "a.csv")
    sales[1::2].with_columns(PRICE / 1000).write_csv(tmp_path / "b.csv")
    found = lotwise.check(tmp_path)
    assert followed(found) == {"rescale": "price*1000 where source_file=b.csv"}
    assert lotwise.check(tmp_path, **followed(found)).can_fit


@pytest.mark.parametrize("seed", range(8))
def test_small_or_sorted_markets_raise_no_false_stop(seed):
    sales = lotwise.simulate(rows=25 + 12 * seed**2, municipalities=6, years=1 + seed, seed=seed).sales
    for rows in (sales, sales.sort("price"), sales.sort("municipality").drop("date")):
        found = lotwise.check(rows)
        assert (found.can_fit, found.ignored) == (True, {})
