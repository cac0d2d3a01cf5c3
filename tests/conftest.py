import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import lotwise
from lotwise.cli.commands import main

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def simulation():
    return lotwise.simulate(rows=4000, municipalities=4, seed=1)


@pytest.fixture(scope="session")
def market(simulation):
    """Sales to fit on, and sales of other properties."""
    held_out = pl.col("id").str.slice(1).cast(int) % 4 == 0
    return SimpleNamespace(train=simulation.sales.filter(~held_out), test=simulation.sales.filter(held_out))


@pytest.fixture(scope="session")
def valuer(market):
    return lotwise.fit(market.train)


@pytest.fixture(scope="session")
def small():
    return lotwise.simulate(rows=120, municipalities=2, seed=2).sales


@pytest.fixture(scope="session")
def real_market(shared_file):
    def read(name):
        rows = pl.read_parquet(shared_file(f"markets/{name}.parquet"))
        return rows.filter(~pl.col("test")).drop("test"), rows.filter("test").drop("test")

    return read


@pytest.fixture(scope="session")
def shared_file():
    def find(name):
        if not (SHARED / name).exists():
            pytest.skip("the real files are not beside this checkout")
        return SHARED / name

    return find


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run a command in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["lotwise", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code, out=out, err=err)

    return run
