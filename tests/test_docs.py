"""The examples in the docs run."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import polars as pl
import pytest

import lotwise

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


@pytest.fixture
def files(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small.write_csv("sales.csv")
    small.drop("price", "date").with_columns(
        last_year=small["price"], balance=small["price"] * 0.7
    ).write_csv("roll.csv")


def commands(page, language="sh"):
    lines = "".join(blocks(page, language)).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lotwise ")]


@pytest.mark.parametrize(
    "page", [str(page.relative_to(ROOT)) for page in PAGES if "```sh" in page.read_text("utf-8")]
)
def test_every_command_runs(page, cli, files, small):
    small.with_columns(assessed=small["price"].sort()).write_csv("audit.csv")
    small[-9:].with_columns(pl.col("id") + "a").write_csv("new-sales.csv")
    lotwise.fit(small, out="model.lotwise", effort="fast")
    lotwise.fit(small.with_columns(pl.col("price") / 240), out="rent.lotwise", model="linear")
    for words in commands(page):
        assert (done := cli(*words)).code == 0, (words, done.err)


def test_the_commands_that_wait_or_need_a_cluster_reach_their_verbs(cli, monkeypatch):
    def stop(*paths, **settings):
        raise lotwise.LotwiseError(f"reached with {settings.get('cluster') or settings['port']}")

    for verb in ("fit", "serve"):
        monkeypatch.setattr(lotwise, verb, stop, raising=False)
    errors = [cli(*words).err for words in commands("docs/scale.md", "text")]
    assert errors == ["Error: reached with tcp://10.0.0.1:8786\n", "Error: reached with 8000\n"]


def test_every_link_between_pages_lands():
    for page in PAGES:
        for target, _, anchor in re.findall(r"\]\(([^)#]*)(#([^)]*))?\)", page.read_text("utf-8")):
            path = page.parent / (target or page.name)
            assert path.exists(), (page, target)
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles
            ]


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
