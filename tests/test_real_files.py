"""Real files as their publishers saved them, where those are at hand."""

import pytest
from measures import messages

import lotwise


@pytest.fixture
def check(shared_file):
    def run(name, **settings):
        found = lotwise.check(shared_file(f"as-saved/{name}"), **settings)
        assert found.rows_read == found.rows_kept + found.excluded.height
        return found

    return run


def count(found, words):
    return found.excluded["reason"].str.contains(words).sum()


def test_king_county(check):
    found = check("king_county.csv")
    assert found.can_fit
    assert "zipcode" in found.columns.categories
    assert (count(found, "several"), found.ignored) == (0, {})


def test_california(check):
    found = check("california.csv")
    assert found.rows_kept == 20_640
    assert "capped at 500,001" in messages(found, "note")


def test_leaks_in_barcelona_and_czechia(check):
    assert list(check("barcelona_as_published.parquet").ignored) == ["UNITPRICE"]
    ignored = check("czech_flats.xlsx", price="cena").ignored
    assert {name for name, reason in ignored.items() if "leaks" in reason} == {"popis", "cena_metr"}


def test_polish_snapshots_and_spreadsheet_damage(check):
    assert count(check("poland_rent_all_snapshots.parquet"), "again within a year") > 25_000
    found = check("poland_excel_damaged.csv")
    damaged = {problem.column for problem in found.problems if problem.kind == "spreadsheet damage"}
    assert found.can_fit
    assert {"centreDistance", "squareMeters"} < damaged
    assert not damaged & set(found.columns.categories)


def test_mixed_markets_in_czechia_and_sao_paulo(check):
    assert "--only 'TYP NABÍDKY=PRODEJ'" in messages(check("czech_text_units.csv"), "stop")
    found = check("czech_text_units.csv", only="TYP NABÍDKY=PRODEJ")
    assert found.can_fit
    assert {"PLOCHA", "MHD"} < set(found.columns.numbers)
    found = check("sao_paulo.csv")
    assert "--only Negotiation_Type=sale" in messages(found, "stop")
    assert (count(found, "no usable coordinates"), count(found, "swapped")) == (881, 17)


def test_french_sales_are_counted_once(check):
    found = check("france_dvf.csv")
    assert found.can_fit
    assert 5000 < found.rows_kept < 7036
    assert "code_postal" in found.columns.categories
    assert count(found, "token") > 0


def test_brno_changes_its_unit(check):
    mend = "price*1000 where listed<2020-05-02"
    assert mend in messages(check("brno_unit_change.csv"), "stop")
    assert check("brno_unit_change.csv", rescale=mend).can_fit
