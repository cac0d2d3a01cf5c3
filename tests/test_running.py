"""Clusters, run folders, and rolls that come in pieces."""

import errno
import gzip
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from distributed import LocalCluster
from polars.testing import assert_frame_equal

import lotwise
from lotwise.core import archive
from lotwise.core.settings import ReadSettings
from lotwise.data.reading import pieces
from lotwise.models import auto, registry
from lotwise.run import tasks

BY_TOWN = {"model": "auto", "by": "municipality", "effort": "fast", "param": {"candidates": "linear,forest"}}


@pytest.fixture(scope="module")
def sales():
    return lotwise.simulate(rows=3000, municipalities=6, years=1, seed=4).sales


@pytest.fixture(scope="module")
def expected(sales):
    return lotwise.fit(sales, **BY_TOWN).value(sales)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


def same(one, other):
    assert_frame_equal(one, other, check_exact=True)


def finished(cluster):
    return sum(group.state_counts.get("memory", 0) for group in cluster.scheduler.task_prefixes.values())


def test_a_cluster_gives_the_same_values_also_when_a_worker_is_killed(cluster, sales, expected):
    def kill_a_busy_worker():
        while finished(cluster) < 2 or not (
            busy := [w for w in list(cluster.scheduler.workers.values()) if w.processing]
        ):
            time.sleep(0.002)
        os.kill(cluster.workers[busy[0].name].pid, signal.SIGKILL)

    before = set(cluster.scheduler.workers)
    killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
    killer.start()
    valuer = lotwise.fit(sales, cluster=cluster.scheduler_address, **BY_TOWN)
    assert not killer.is_alive()
    assert not before <= set(cluster.scheduler.workers)
    done = finished(cluster)
    same(valuer.value(pl.concat([sales] * 4), cluster=cluster.scheduler_address), pl.concat([expected] * 4))
    assert finished(cluster) >= done + 4


def test_a_cluster_runs_windows_and_models_and_passes_on_a_refusal(cluster, sales):
    settings = {"models": "linear,mars,svc", "split": "rolling", "train_months": 10, "ignore": ["lat", "lon"]}
    with pytest.warns(lotwise.LotwiseWarning, match="svc failed .* only where the sales have coordinates"):
        local, remote = (
            lotwise.compare(sales, cluster=where, **settings) for where in (None, cluster.scheduler_address)
        )
    same(remote.backtest, local.backtest)
    assert remote.runs["fit_seconds"].min() > 0


def test_the_largest_tasks_start_first():
    started = []
    with tasks.running(ReadSettings(jobs=1)):
        assert tasks.task_map(lambda name: started.append(name) or name, ["a", "b", "c"], [1, 3, 2]) == [
            "a",
            "b",
            "c",
        ]
    assert started == ["b", "c", "a"]


@pytest.fixture
def fits(monkeypatch):
    """The tasks that really ran."""
    ran, timed = [], tasks._timed

    def counted(work, *arguments):
        ran.extend([work] * (work in (auto._choose, registry._fit)))
        return timed(work, *arguments)

    monkeypatch.setattr(tasks, "_timed", counted)
    return ran


def test_a_killed_run_resumes_to_the_same_result(sales, expected, tmp_path, fits):
    sales.write_parquet(tmp_path / "sales.parquet")
    script = f"import lotwise; lotwise.fit('sales.parquet', run_dir='run', jobs=1, **{BY_TOWN})"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        while len(list(tmp_path.glob("run/*.task"))) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("run/*.task")}
    same(lotwise.fit(tmp_path / "sales.parquet", run_dir=tmp_path / "run", **BY_TOWN).value(sales), expected)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert fits
    fits.clear()
    same(lotwise.fit(sales, run_dir=tmp_path / "run", **BY_TOWN).value(sales), expected)
    assert not fits


@pytest.mark.parametrize("change", ["price", "seed", "param", "damage"])
def test_a_changed_input_or_a_damaged_file_is_never_served(small, tmp_path, change):
    settings = {"model": "forest", "effort": "fast"}
    first = lotwise.fit(small, run_dir=tmp_path, **settings).value(small)
    rows = small.clone()
    rows[7, "price"] *= 1.3 if change == "price" else 1
    settings |= {"seed": {"seed": 1}, "param": {"param": {"leaf": 4}}}.get(change, {})
    for path in tmp_path.glob("*.task") if change == "damage" else ():
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 255
        path.write_bytes(content)
    second = lotwise.fit(rows, run_dir=tmp_path, **settings).value(small)
    same(second, lotwise.fit(rows, **settings).value(small))
    assert second.equals(first) == (change == "damage")


def test_two_runs_share_a_folder(sales, expected, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        for valuer in pool.map(lambda _: lotwise.fit(sales, run_dir=tmp_path, **BY_TOWN), range(2)):
            same(valuer.value(sales), expected)
    assert {path.suffix for path in tmp_path.iterdir()} == {".task"}


def test_a_full_disk_is_named_and_leaves_earlier_results_whole(small, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    lotwise.compare(small, models="linear", run_dir=tmp_path)
    kept = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(archive.np, "save", full)
    with pytest.raises(lotwise.LotwiseError, match="No space left on device"):
        lotwise.compare(small, models="linear,mars", run_dir=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == kept != {}


@pytest.fixture
def in_pieces(monkeypatch):
    for name, size in (("SMALL_BYTES", 64), ("PIECE_CELLS", 4000), ("SNIFFED_BYTES", 2**15)):
        monkeypatch.setattr(pieces, name, size)


@pytest.mark.parametrize(
    ("source", "out"),
    [("a.csv", "v.parquet"), ("a.csv.gz", "v.xlsx"), ("a.parquet", "v.geojson"), ("a.jsonl", "v.csv")],
)
def test_a_roll_in_pieces_gives_the_same_files(valuer, market, cli, request, source, out):
    roll = market.test.drop("id").with_columns(note=pl.lit('two\n"lines"'))
    roll[900, "note"], roll[500, "floor_area"] = "žluťoučký kůň úpěl ďábelské ódy", 1e6
    text = ("A title\n" + roll.write_csv()).encode("cp1250")
    writers = {"a.parquet": roll.write_parquet, "a.jsonl": roll.write_ndjson}
    with (gzip.open if source.endswith(".gz") else open)(source, "wb") as file:
        writers.get(source, lambda file: file.write(text))(file)
    valuer.save("model")
    words = ["value", "model", source, "--rescale", "plot_area*2 where row>900", "--json", "--out"]
    words[-1:-1] = ["--comparables", "2"] * (out == "v.csv")
    whole = json.loads(cli(*words, f"whole-{out}").out)
    request.getfixturevalue("in_pieces")
    assert len(list(pieces.read_pieces(source, None))) > 2
    parted = json.loads(cli(*words, out).out)
    assert parted | {"files": 0} == whole | {"files": 0}
    for path in parted["files"].values():
        same(*(pieces.read_table(each).frame for each in (path, f"whole-{path}")))


def test_a_mistake_late_in_a_roll_names_its_row_and_writes_nothing(valuer, market, cli, in_pieces):
    roll = market.test.with_columns(pl.col("bedrooms").cast(pl.String))
    roll[list(range(900, 960)), "bedrooms"] = "2 or 3"
    roll.write_csv("roll.csv")
    valuer.save("model")
    assert "'2 or 3' in row 901" in cli("value", "model", "roll.csv", "--out", "values.parquet").err
    assert sorted(os.listdir()) == ["model", "roll.csv"]
