import hashlib
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lotwise
from lotwise.core.errors import ModelFileError
from lotwise.valuation.model_file import FORMAT_VERSION

GOLDEN = Path(__file__).parent / "golden"


@pytest.fixture(scope="module")
def saved(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    small.write_csv(folder / "sales.csv")
    lotwise.fit(folder / "sales.csv", out=folder / "model")
    return folder / "model"


def test_the_header_has_the_version_and_the_hash_of_the_input(saved):
    header = json.loads(zipfile.ZipFile(saved).read("model.json"))
    assert header["format_version"] == FORMAT_VERSION
    assert header["input_sha256"] == hashlib.sha256(saved.with_name("sales.csv").read_bytes()).hexdigest()


def test_the_same_input_gives_the_same_bytes(saved, tmp_path):
    lotwise.fit(saved.with_name("sales.csv"), out=tmp_path / "again", jobs=1)
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_every_format_version_gives_its_old_values(version):
    folder = GOLDEN / f"format-{version}"
    values = lotwise.value(folder / "model.lotwise", folder / "properties.parquet", use_own_sales=True)
    assert_frame_equal(values, pl.read_parquet(folder / "values.parquet"), rel_tol=2e-3)


@pytest.mark.parametrize("change", [{"format_version": FORMAT_VERSION + 1}, {"family": "not yet written"}])
def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path, change):
    with zipfile.ZipFile(tmp_path / "newer", "w") as newer:
        newer.writestr(
            "model.json", json.dumps(json.loads(zipfile.ZipFile(saved).read("model.json")) | change)
        )
    with pytest.raises(ModelFileError, match=r"newer lotwise.*Upgrade"):
        lotwise.load(tmp_path / "newer")


@pytest.mark.parametrize("kept", [0, 10, -1000, -1])
def test_a_cut_file_is_called_damaged(saved, tmp_path, kept):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(ModelFileError, match="damaged"):
        lotwise.load(tmp_path / "cut")


def test_a_flipped_bit_is_caught_or_harmless(saved, small, tmp_path):
    content, expected = saved.read_bytes(), lotwise.value(saved, small)
    random, caught = np.random.default_rng(0), 0
    for at in [*random.integers(len(content), size=60), *-random.integers(1, 4000, size=60)]:
        flipped = bytearray(content)
        flipped[at] ^= 1 << random.integers(8)
        (tmp_path / "flipped").write_bytes(flipped)
        try:
            assert lotwise.value(tmp_path / "flipped", small).equals(expected)
        except ModelFileError:
            caught += 1
    assert caught > 60


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), lotwise.LotwiseError)],
)
def test_an_interrupted_write_leaves_the_old_file_whole(valuer, tmp_path, monkeypatch, fault, raised):
    def fail(*_, **__):
        raise fault

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(raised):
        valuer.save(tmp_path / "model")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", b"old")]


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_a_private_model_stays_private_when_it_is_replaced(valuer, tmp_path):
    (tmp_path / "model").touch(0o600)
    valuer.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600
