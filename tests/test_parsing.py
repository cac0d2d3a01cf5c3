"""Numbers and dates read back as they were written, on seeded random values."""

import datetime
import string

import numpy as np
import polars as pl
import pytest

from lotwise.data.parsing.dates import dates, looks_like_dates, month_number
from lotwise.data.parsing.numbers import NumberHints, numbers
from lotwise.data.parsing.text import cleaned, keys

MONTH_NAMES = (
    "January February March April May June July August September October November December",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "leden únor březen duben květen červen červenec srpen září říjen listopad prosinec",
    "ledna února března dubna května června července srpna září října listopadu prosince",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada grudnia",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
)


def read(cells, **hints):
    return numbers(pl.Series(cells), NumberHints(**hints)).values.to_list()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "around", ["{}", "${}", "{} Kč", "R$ {}", "EUR {}", "{} m²", "{} sq. ft.", "{},- zł", "£{} pcm"]
)
@pytest.mark.parametrize(
    ("group", "mark"), [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", ".")]
)
def test_numbers_read_back(seed, around, group, mark):
    random = np.random.default_rng(seed)
    amounts = (random.lognormal(8, 4, 100) * random.choice([-1, 1], 100)).round(seed)
    written = [around.format(f"{n:_.{seed}f}".replace(".", mark).replace("_", group)) for n in amounts]
    np.testing.assert_allclose(read(written), amounts, rtol=1e-12)


@pytest.mark.parametrize(
    ("cells", "hints", "expected"),
    [
        (["1.225e+006", "-$5", "(1,200.50)", "−3"], {}, [1_225_000, -5, -1200.5, -3]),
        (["$450K", "$1.2M", "980000"], {}, [450_000, 1_200_000, 980_000]),
        (["12,34,567", "45 lakh"], {}, [1_234_567, 4_500_000]),
        (["1 324 m", "1,5 km", "800 m"], {}, [1324, 1500, 800]),
        (["£1,300 pcm", "£300 pw", "£900 pcm"], {}, [1300, 1300, 900]),
        (["1000 sqft"], {"unit": "m2"}, [92.90304]),
        (["Ja", "nein", "TRUE", "não", "Sí"], {}, [1, 0, 1, 0, 1]),
        (["900 Kč", "950 Kč", "40 €"], {}, [900, 950, None]),
        (["5000", "6000", "7000", "0.5 acres"], {}, [5000, 6000, 7000, None]),
        (["250000", "300000", "1.2 mil"], {}, [250_000, 300_000, None]),
        (["about 5", "2-3", "3+1", "1,2,3", "1 2", "inf", "7"], {}, [None] * 6 + [7]),
        (["850", "1.234"], {}, [850, 1234]),
        (["1", "1.125"], {}, [1, 1.125]),
        (["0.5", "1.234"], {}, [0.5, 1.234]),
        (["0,5", "1.234"], {}, [0.5, 1234]),
        (["218.400 €"], {}, [218_400]),
        (["1.234"], {"mark": "comma"}, [1234]),
        (["1.234"], {"habit": "comma"}, [1234]),
        (["1,234"], {"habit": "comma"}, [1.234]),
        (["1.234"], {"typical": 900.0}, [1234]),
        (["1,234"], {"typical": 2.0}, [1.234]),
    ],
)
def test_written_numbers(cells, hints, expected):
    assert read(cells, **hints) == pytest.approx(expected)


def random_days(seed, span=13_000):
    offsets = np.random.default_rng(seed).integers(span, size=150)
    return [datetime.date(2025, 12, 31) - datetime.timedelta(int(n)) for n in offsets]


SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y%m%dT000000", "%Y%m%d134500", "%Y-%m-%dT23:45:00+02:00", "%d%m%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%Y 1:45 PM", "%d. %m. %Y", "%d-%m-%y", "%m/%d/%y", "%y-%m-%d"),
    *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %dth of %B %Y", "%d%b%Y"),
    lambda day: str((day - datetime.date(1899, 12, 30)).days),
    lambda day: f"{(day - datetime.date(1899, 12, 30)).days}.573",
    lambda day: str((day - datetime.date(1970, 1, 1)).days * 86_400 + 50_000),
    lambda day: str((day - datetime.date(1970, 1, 1)).days * 86_400_000),
    *(
        lambda day, names=names: f"{day.day} de {names.split()[day.month - 1]} {day.year}"
        for names in MONTH_NAMES
    ),
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_read_back(spelling, seed):
    days = random_days(seed, 3000 if spelling in ("%y-%m-%d", "%d-%m-%y") else 13_000)
    found = dates(
        pl.Series([spelling(day) if callable(spelling) else day.strftime(spelling) for day in days])
    )
    assert (found.values.to_list(), found.doubtful) == (days, None)


@pytest.mark.parametrize("layout", ["%Y%m", "%Y-%m", "%m/%Y", "%Y.%m", "%b %Y", "%b-%y", "%YM%m"])
def test_months_read_back(layout):
    days = [day.replace(day=1) for day in random_days(0)]
    assert dates(pl.Series([day.strftime(layout) for day in days])).values.to_list() == days


def test_quarters_years_and_parts_of_years():
    assert [str(day) for day in dates(pl.Series(["2018Q3", "Q1 2019", "2T 2020", "2021"])).values] == [
        *("2018-07-01", "2019-01-01", "2020-04-01", "2021-01-01")
    ]
    assert [day.month for day in dates(pl.Series([2013.0, 2013.25, 2013.5, 2012.917])).values] == [
        1,
        4,
        7,
        12,
    ]


def test_an_order_that_the_column_cannot_settle_is_in_doubt():
    cells = pl.Series(["01/02/2021", "03/03/2021"])
    assert dates(cells).doubtful == "01/02/2021"
    assert [dates(cells, order).values[0].month for order in ("dmy", "mdy")] == [2, 1]
    assert dates(pl.Series(["03/03/2021"])).doubtful is None
    both_orders = [f"{13 + n}/01/2021" for n in range(9)] + [f"01/{13 + n}/2022" for n in range(5)]
    assert dates(pl.Series(both_orders)).doubtful


def test_numbers_codes_and_words_are_not_dates():
    for cells in (
        ["2003", "1999"],
        ["201803"],
        ["1.234.567"],
        ["2+kk"],
        ["12 March Street"],
        ["10-20"],
        ["45.1234"],
    ):
        assert not looks_like_dates(pl.Series(cells))
    assert month_number("floor") is None


def test_no_cell_makes_a_parser_raise():
    random = np.random.default_rng(0)
    alphabet = [*(string.digits * 4), *".,-+/ :eEkmTQ$€%()'²٣", "jan", "2020", "99999999999999999999"]
    cells = cleaned(pl.Series(["".join(random.choice(alphabet, random.integers(1, 9))) for _ in range(4000)]))
    assert numbers(cells).values.drop_nulls().is_finite().all()
    assert dates(cells).values.drop_nulls().dt.year().is_between(1800, 2200).all()


def test_keys_match_spellings_and_keep_different_things_apart():
    for alike in (["Plzeň", "PLZEN ", "plzen\u030c."], ["3", "3.0", "003", "3,00"], ["SW1A 1AA", "sw1a1aa"]):
        assert keys(pl.Series(alike)).n_unique() == 1
    different = ["N", "NE", "NO", "0", "10", "100", "12.10", "12.1", "й", "и"]
    assert keys(pl.Series(different)).n_unique() == len(different)
