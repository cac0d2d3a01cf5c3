"""Latency and load of `lotwise serve`. The clients run on the same cores. Needs psutil."""

import argparse
import http.client
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import psutil

import lotwise

CLIENTS = 16


@contextmanager
def served(model: Path) -> Iterator[tuple[int, psutil.Process]]:
    command = [sys.executable, "-m", "lotwise", "serve", str(model), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(found[1] for line in process.stderr if (found := re.search(r":(\d+)/ until", line)))
            yield int(port), psutil.Process(process.pid)
        finally:
            process.terminate()


def post(connection: http.client.HTTPConnection, path: str, body: object) -> float:
    """The seconds that a good answer took."""
    content, start = json.dumps(body, default=str).encode(), time.perf_counter()
    connection.request("POST", path, content, {"Content-Type": "application/json"})
    answer = connection.getresponse()
    if (text := answer.read()) and answer.status != 200:
        raise RuntimeError(f"{answer.status}: {text[:300]}")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "market", nargs="?", help="a file with a `test` column. Default: 100,000 simulated sales"
    )
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    if options.market:
        rows = pl.read_parquet(options.market)
    else:
        rows = lotwise.simulate(100_000, 30, seed=11).sales.with_columns(
            test=pl.int_range(pl.len()) % 20 == 0
        )
    properties = rows.filter("test").to_dicts()
    with tempfile.TemporaryDirectory() as folder:
        lotwise.fit(rows.filter(~pl.col("test")).drop("test"), out=Path(folder, "model"))
        with served(Path(folder, "model")) as (port, process):

            def client(first: int, seconds: float) -> list[float]:
                connection, end, times = (
                    http.client.HTTPConnection("127.0.0.1", port),
                    time.monotonic() + seconds,
                    [],
                )
                while time.monotonic() < end:
                    times.append(
                        post(connection, "/value", [properties[(first + len(times)) % len(properties)]])
                    )
                return times

            print(f"One client: {1000 * statistics.median(client(0, 4)):.1f} ms at the median")
            with ThreadPoolExecutor(CLIENTS) as pool:
                runs, memory = [pool.submit(client, 300 * at, options.seconds) for at in range(CLIENTS)], []
                for _ in range(4):
                    time.sleep(options.seconds / 4)
                    memory.append(round(process.memory_info().rss / 1e6))
            times = [each for run in runs for each in run.result()]
            print(
                f"{CLIENTS} clients: {len(times) / options.seconds:.0f} a second with no error; MB by "
                f"quarter {memory}"
            )


if __name__ == "__main__":
    main()
