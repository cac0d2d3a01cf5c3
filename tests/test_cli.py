import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import lotwise


@pytest.fixture
def sales(small, tmp_path):
    small.write_csv(tmp_path / "sales.csv")
    return "sales.csv"


def test_fit_and_value_match_python(cli, sales, small):
    fitted = cli(
        "fit", sales, "--out", "model", "--category", "lift", "--param", "neighbours=12", "--seed", 3
    )
    assert "area = floor_area" in fitted.out
    valued = cli("value", "model", sales, "--out", "values.parquet", "--level", 80, "--json")
    assert json.loads(valued.out)["valued"] == small.height
    model = lotwise.fit(small, category="lift", param={"neighbours": 12}, seed=3)
    assert pl.read_parquet("values.parquet").equals(model.value(small, level=0.8))


def test_flags_can_stand_in_a_config_file_and_the_command_line_wins(cli, sales):
    config = """
        out = "model"
        seed = 5
        effort = "best"
        ignore = ["lift"]
        as-of = 2023-01-05
        param.neighbours = 9
    """
    Path("job.toml").write_text(config)
    assert cli("fit", sales, "--config", "job.toml", "--effort", "fast").code == 0
    settings = lotwise.load("model").provenance.settings
    assert (settings["seed"], settings["effort"], settings["ignore"]) == (5, "fast", ["lift"])
    assert settings["param"] == {"neighbours": "9"}
    valued = cli("value", "model", sales, "--config", "job.toml", "--out", "values.csv", "--json")
    assert json.loads(valued.out)["as_of"] == "2023-01-05"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --out m", "Cannot read absent.csv"),
        ("fit sales.csv --out sales.csv", "would replace an input"),
        ("fit sales.csv --out .", "is a folder"),
        ("fit sales.csv --out m --model comparable", "Did you mean 'comparables'"),
        ("fit sales.csv --out m --effort max", "'fast', 'standard' or 'best'"),
        ("fit sales.csv --out m --param neighbors=9", "Did you mean 'neighbours'"),
        ("fit sales.csv --out m --param neighbours", "KEY=VALUE"),
        ("fit sales.csv --out m --config typo.toml", "unknown key 'prise'. Did you mean 'price'"),
        ("value sales.csv sales.csv --out v.csv", "not a lotwise model"),
        ("value m sales.csv --out v.doc", "one of .csv, .tsv, .parquet"),
        ("appraise sales.csv --out sales.csv", "not a folder"),
        ("appraise sales.csv --out r --as-of soon", "as-of cannot be 'soon'"),
        ("appraise sales.csv --out r --as-of 2023", "as-of cannot be '2023'"),
        ("appraise sales.csv --out r --level 100", "level cannot be 100"),
        ("appraise sales.csv a.csv b.csv --out r", "a pattern in quotes"),
        ("fit sales.csv --out m --keep duplicates", "Did you mean 'duplicate'"),
        ("fit sales.csv --out m --keep-row 500", "has no row 500"),
        ("fit sales.csv --out m --only type", "takes a condition"),
        ("fit sales.csv --out m --only type=castle", "No row has 'castle' in 'type'"),
        ("fit sales.csv --out m --only price>cheap", "plain number or YYYY-MM-DD"),
        ("fit sales.csv --out m --rescale price+1", "COL*FACTOR"),
        ("fit sales.csv --out m --rescale type*2", "not a column of numbers"),
        ("fit sales.csv --out m --encoding klingon", "as klingon text"),
        ("simulate --rows 5 --municipalities 9 --out s.csv", "need at least as many --rows"),
    ],
)
def test_a_mistake_exits_2_with_the_fix(cli, sales, command, message):
    Path("typo.toml").write_text('prise = "price"')
    result = cli(*command.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_blank_column_is_named_on_standard_error(cli, sales, small):
    small.with_columns(condition=None).write_csv("roll.csv")
    cli("fit", sales, "--out", "model")
    result = cli("value", "model", "roll.csv", "--out", "values.csv", "--json")
    assert "'condition' is wholly blank" in result.err
    assert len(json.loads(result.out)["warnings"]) == 1


def test_check_lists_every_problem_in_one_run_and_exits_2(cli, small):
    broken = small.with_columns(list_price="price", date=pl.lit("01/02/2021"), lat=pl.col("lat") * 1e5)
    broken.with_columns(floor_area=pl.format("{} to 9", "floor_area")).write_csv("sales.csv")
    result = cli("check", "sales.csv", "--json", "--category", "lyft")
    summary = json.loads(result.out)
    stops = {problem["kind"] for problem in summary["problems"] if problem["level"] == "stop"}
    assert stops == {"no price", "no category", "date order", "no crs", "unreadable"}
    assert (result.code, summary["can_fit"], summary["rows_read"], summary["rows_kept"]) == (2, False, 120, 0)
    assert sum(summary["excluded"].values()) == 120
    assert cli("fit", "sales.csv", "--out", "m", "--category", "lyft").err == result.err


def test_check_of_sound_sales_in_two_files(cli, small):
    small[:50].write_csv("a.csv")
    small[50:].with_columns(note=None).write_parquet("b.parquet")
    result = cli("check", "a.csv", "b.parquet", "--json")
    summary = json.loads(result.out)
    assert (result.code, summary["rows_read"], summary["rows_kept"]) == (0, 120, 120)
    assert (summary["roles"]["area"], summary["ignored"]["note"]) == ("floor_area", "wholly blank")
    assert sorted(map(Path, summary["files"].values())) == sorted(Path("lotwise-check").iterdir())


def test_a_rescale_in_the_config_is_for_the_sales_alone(cli, small):
    small.with_columns(pl.col("floor_area") / 2).write_csv("sales.csv")
    small.write_csv("roll.csv")
    Path("job.toml").write_text('rescale = "floor_area*2"')
    cli("fit", "sales.csv", "--out", "model", "--config", "job.toml")
    cli("value", "model", "roll.csv", "--out", "values.parquet", "--config", "job.toml")
    assert pl.read_parquet("values.parquet").equals(lotwise.fit(small).value(small))


def test_the_demo_appraises_ames(cli):
    summary = json.loads(cli("demo", "--json").out)
    assert summary["rows_kept"] + sum(summary["excluded"].values()) == summary["valued"] == 2930
    assert summary["backtest"]["mdape"] < 6.5
    assert summary["backtest"]["coverage"] == pytest.approx(90, abs=4)
    assert sorted(map(Path, summary["files"].values())) == sorted(Path("lotwise-demo").iterdir())


def run_python(*words, **environment):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment)


def test_help_imports_nothing_heavy():
    imports = run_python("-X", "importtime", "-m", "lotwise", "--help").stderr
    assert "typer" in imports
    assert not any(name in imports for name in ("numpy", "polars", "pydantic"))


def test_only_the_first_run_says_that_it_is_compiling(valuer, market, tmp_path):
    valuer.save(tmp_path / "model")
    market.test[:1].write_csv(tmp_path / "one.csv")
    words = "-X", "importtime", "-m", "lotwise", "value", tmp_path / "model", tmp_path / "one.csv"
    first, second = (
        run_python(*words, "--out", tmp_path / "v.csv", NUMBA_CACHE_DIR=str(tmp_path / "cache"))
        for _ in range(2)
    )
    assert (first.stderr.count("Compiling"), second.stderr.count("Compiling")) == (1, 0)
    assert "lightgbm" not in second.stderr
