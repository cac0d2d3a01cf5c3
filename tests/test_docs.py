"""The examples in the docs run."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


@pytest.fixture
def files(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small.write_csv("sales.csv")
    small.drop("price", "date").write_csv("roll.csv")


def test_the_readmes_commands(cli, files):
    lines = "".join(blocks("README.md", "sh")).splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lotwise ")]
    assert {cli(*words).code for words in commands} == {0}


@pytest.mark.parametrize("page", ["README.md", "docs/reference.md"])
def test_the_python_examples(page, files):
    for block in blocks(page, "python"):
        names = {}
        exec(block, names)
        assert names["values"]["value"].min() > 0


def test_the_config_example(cli, small):
    small.rename({"price": "SalePrice", "floor": "school_zone"}).write_csv("sales.csv")
    Path("job.toml").write_text(blocks("docs/reference.md", "toml")[0])
    assert "school_zone" in cli("fit", "sales.csv", "--out", "model", "--config", "job.toml").out


def test_the_features_example(cli, small):
    small.write_csv("sales.csv")
    small[::9].select("lat", "lon", rating="bedrooms").write_csv("schools.csv")
    world = {
        "type": "Polygon",
        "coordinates": [[[-180, -90], [180, -90], [180, 90], [-180, 90], [-180, -90]]],
    }
    district = {"type": "Feature", "geometry": world, "properties": {"name": "all"}}
    Path("districts.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [district]}))
    Path("job.toml").write_text(blocks("docs/data.md", "toml")[0])
    summary = json.loads(cli("fit", "sales.csv", "--out", "model", "--config", "job.toml", "--json").out)
    assert set(tomllib.loads(Path("job.toml").read_text())["features"]) < {
        *summary["numbers"],
        *summary["categories"],
    }
