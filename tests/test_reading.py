"""Files as people save them give the clean file's table, or a message that names the cause."""

import bz2
import datetime
import gzip
import lzma
import re
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from measures import messages, set_aside, typed

import lotwise
from lotwise.data.reading import limits
from lotwise.data.reading.sources import read_table


@pytest.fixture(scope="module")
def sales(small):
    return small.with_columns(
        pl.col("municipality") + " Plzeň, Děčín", view=(pl.col("price") % 997 / 1000 + 1).round(3)
    )


def same(found, clean):
    return not messages(found, "stop") and found.frame.equals(clean.frame)


def below_header(lines, *extra):
    return [lines[0], *extra, *lines[1:]]


LAYOUTS = {
    "title": lambda lines: ["Sales, 2020 to 2022", "", "Exported by,the registry", *lines],
    "groups": lambda lines: ["Sale,,,Place" + "," * 12, *lines],
    "separator line": lambda lines: ["sep=,", *lines],
    "empty rows": lambda lines: [*lines[:9], "", "  ", "," * 15, *lines[9:], "", "," * 15],
    "units": lambda lines: below_header(lines, ",,EUR,deg,deg,,,m2" + "," * 8),
    "totals": lambda lines: [*lines, "Total,,123456789" + "," * 13],
    "subtotals": lambda lines: [*lines[:9], "North total,,1234567" + "," * 13, *lines[9:]],
    "footer": lambda lines: [*lines, "", "Source: the land registry"],
    "pasted twice": lambda lines: [*lines[:40], lines[0], *lines[40:]],
    "trailing separator": lambda lines: [line + "," for line in lines],
    "trailing separator below the header": lambda lines: [lines[0], *(line + "," for line in lines[1:])],
    "code fence": lambda lines: ["```csv", *lines, "```"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_rows_that_are_not_data_are_skipped(sales, tmp_path, layout, line_end):
    (tmp_path / "s.csv").write_bytes(line_end.join(LAYOUTS[layout](sales.write_csv().splitlines())).encode())
    found = typed(tmp_path / "s.csv")
    assert same(found, typed(sales))
    assert bool(found.problems) == ("separator" not in layout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1250"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_separators_encodings_and_decimal_commas(sales, tmp_path, encoding, separator):
    written = sales.write_csv(separator=separator, decimal_comma=True, date_format="%d.%m.%Y")
    (tmp_path / "s.txt").write_bytes(written.encode(encoding))
    assert same(typed(tmp_path / "s.txt"), typed(sales))


def test_pounds_in_a_windows_file_and_a_named_encoding(small, tmp_path):
    pounds = small.with_columns(
        pl.format("£{}", "price").alias("price"), pl.format("{} m²", "floor_area").alias("floor_area")
    )
    (tmp_path / "s.csv").write_bytes(pounds.write_csv().encode("cp1252"))
    assert same(typed(tmp_path / "s.csv"), typed(small))
    japanese = small.with_columns(pl.col("municipality") + "東京")
    (tmp_path / "s.csv").write_bytes(japanese.write_csv().encode("shift_jis"))
    assert same(typed(tmp_path / "s.csv", encoding="shift_jis"), typed(japanese))


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for title, frame in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.write(0, 1, "Sales of the year")
            for at, row in enumerate([frame.columns, *frame.rows()]):
                sheet.write_row(2 + at, 1, row)


def test_every_format_gives_the_same_table(sales, tmp_path):
    sales = sales.with_columns(lift=pl.col("lift").cast(bool), floor=pl.col("floor").replace(2, None))
    content = sales.write_csv().encode()
    for suffix, pack in (
        (".CSV", bytes),
        (".csv.gz", gzip.compress),
        (".csv.bz2", bz2.compress),
        (".csv.xz", lzma.compress),
    ):
        (tmp_path / f"s{suffix}").write_bytes(pack(content))
    with zipfile.ZipFile(tmp_path / "s.zip", "w") as archive:
        archive.writestr("export/s.csv", content)
        archive.writestr("__MACOSX/._s.csv", b"\0\5\26\7")
        archive.writestr("README.txt", "About the export")
    sales.write_parquet(tmp_path / "s.parquet")
    sales.write_ndjson(tmp_path / "s.jsonl")
    sales.write_json(tmp_path / "s.json")
    write_workbook(tmp_path / "s.xlsx", Notes=pl.DataFrame({"about": ["this file"]}), Sales=sales)
    frame = pd.read_csv(tmp_path / "s.CSV", parse_dates=["date"], dtype={"type": "category"})
    for source in [*tmp_path.iterdir(), frame, frame.convert_dtypes()]:
        assert same(typed(source), typed(sales)), source


def test_several_files_are_one_table(sales, tmp_path):
    sales[:70].write_csv(tmp_path / "2020.csv")
    sales[70:].rename(str.upper).select(reversed(sales.rename(str.upper).columns)).write_parquet(
        tmp_path / "2021.parquet"
    )
    for source in (tmp_path, tmp_path / "20*", sorted(tmp_path.iterdir()), [sales[:70], sales[70:]]):
        assert same(typed(source), typed(sales))
    with pytest.raises(lotwise.LotwiseError, match="would replace an input"):
        lotwise.fit(tmp_path / "20*", out=tmp_path / "2020.csv")


def test_sheets_with_the_same_columns_must_be_chosen(sales, tmp_path):
    write_workbook(tmp_path / "s.xlsx", Old=sales[:70], New=sales[70:])
    with pytest.raises(
        lotwise.LotwiseError, match=re.escape("'s.xlsx#Old', or read them all, as 's.xlsx#*'")
    ):
        read_table(tmp_path / "s.xlsx")
    assert same(typed(tmp_path / "s.xlsx#new"), typed(sales[70:]))
    assert same(typed(tmp_path / "s.xlsx#*"), typed(sales))


def test_a_slipped_row_is_set_aside_and_gets_no_value(small, tmp_path):
    lines = small.write_csv().splitlines()
    lines[5] = lines[5].replace(",", ",1,", 1)
    (tmp_path / "s.csv").write_text("\n".join(lines))
    assert set_aside(lotwise.check(tmp_path / "s.csv")) == {5: "more or fewer cells than the header"}
    model = lotwise.fit(small)
    values = model.value(tmp_path / "s.csv")
    assert values["id", "value", "status"].row(4) == (
        small["id"][4],
        None,
        "no value: more or fewer cells than the header",
    )
    assert values[5:].equals(model.value(small)[5:])


def test_a_town_called_total_is_no_totals_row(small, tmp_path):
    sales = small.select(pl.lit("Suma").alias("town"), pl.exclude("municipality"))
    sales.write_csv(tmp_path / "s.csv")
    assert same(typed(tmp_path / "s.csv"), typed(sales))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.csv", b"", "is empty"),
        (
            "s.csv",
            b"price,area\n1,2\n3,4,5\n6\n",
            "2 rows of s.csv do not fit its header of 2 cells: line 3 has 3",
        ),
        ("s.csv", b"price,price\n1,2\n", "more than one column named 'price'"),
        ("s.csv", b'price,note\n1,"open\n2,b\n', "line 2 of s.csv: a quote is left open"),
        ("s.csv.gz", gzip.compress(b"price\n1\n", mtime=0)[:-6], "damaged"),
        ("s.csv.gz", b"price\n1\n", "Not a gzipped file"),
        ("s.xlsx", b"price\n1\n", "damaged, locked or misnamed"),
        ("s.parquet", b"price\n1\n", "damaged, locked or misnamed"),
        ("s.jsonl", b'{"price": 1}\n{"price"\n', "damaged"),
        ("s.gpkg", b"price\n1\n", "Cannot read"),
        ("s.docx", b"price\n1\n", "Give CSV"),
    ],
)
def test_broken_files_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(lotwise.LotwiseError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "xlsx"])
@pytest.mark.parametrize(("what", "limit"), [("rows", 50), ("columns", 10), ("cells", 1000)])
def test_a_table_past_a_limit_is_refused(small, tmp_path, monkeypatch, suffix, what, limit):
    writers = {"csv": small.write_csv, "parquet": small.write_parquet, "jsonl": small.write_ndjson}
    writers.get(suffix, lambda path: write_workbook(path, Sales=small))(tmp_path / f"s.{suffix}")
    monkeypatch.setitem(limits.LIMITS, what, limit)
    with pytest.raises(lotwise.LotwiseError, match=f"past the limit of {limit:,} {what}"):
        read_table(tmp_path / f"s.{suffix}")


def test_long_cells_large_archives_and_far_cells_are_refused(tmp_path, monkeypatch):
    long = pl.DataFrame({"price": [1], "note": ["x" * 200_000]})
    long.write_csv(tmp_path / "long.csv")
    for source in (long, tmp_path / "long.csv"):
        with pytest.raises(lotwise.LotwiseError, match="131,072 characters in a cell"):
            read_table(source)
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "price")
        sheet.write("XFD1048576", datetime.date.min.year)
    with pytest.raises(lotwise.LotwiseError, match="cells in a sheet"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setitem(limits.LIMITS, "bytes, unpacked", 10_000)
    (tmp_path / "s.csv.gz").write_bytes(gzip.compress(b"1\n" * 6000))
    with zipfile.ZipFile(tmp_path / "s.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("s.csv", b"1\n" * 6000)
    for name in ("s.csv.gz", "s.zip"):
        with pytest.raises(lotwise.LotwiseError, match="10,000 bytes, unpacked"):
            read_table(tmp_path / name)
