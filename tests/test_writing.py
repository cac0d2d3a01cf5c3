import datetime
import zipfile

import polars as pl
from python_calamine import CalamineWorkbook

import lotwise
from lotwise.data.writing import write_table


def test_text_is_not_written_as_a_formula_in_csv(tmp_path):
    cells = ["=1+1", "@a", "-2+3", "-7.5", "007", None]
    write_table(pl.DataFrame({"=id": cells, "n": -1}), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["'=id,n", "'=1+1,-1", "'@a,-1", "'-2+3,-1", "-7.5,-1", "007,-1", ",-1"]


def test_text_stays_text_in_a_workbook(tmp_path):
    cells = ["=1+1", "{=1+1}", "https://example.org", "007", "<r><t>x</t></r>", "<r>broken</r>"]
    day = datetime.date(2024, 3, 1)
    write_table(pl.DataFrame({"=id": cells, "n": 1.5, "day": day, "none": None}), tmp_path / "out.xlsx")
    rows = (
        CalamineWorkbook.from_path(tmp_path / "out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert rows == [["=id", "n", "day", "none"], *([cell, 1.5, day, ""] for cell in cells)]
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


def test_the_sheet_of_exclusions_holds_no_formula(small, tmp_path):
    sales = small.with_columns(
        pl.lit("=1+1").alias("@note"), reason=pl.lit("moving"), price=pl.col("price").shift()
    )
    sheet = pl.read_csv(lotwise.check(sales, out=tmp_path).files["excluded"])
    assert sheet["row", "reason", "'@note", "reason (as read)"].rows() == [(1, "no price", "'=1+1", "moving")]
