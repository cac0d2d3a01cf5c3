"""Clocks for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Spent(NamedTuple):
    wall: float
    cpu: float
    gigabytes: float = 0.0
    """The most memory that a command held."""

    def __str__(self) -> str:
        return f"{self.wall:.1f} s, {self.cpu:.1f} CPU s, {self.gigabytes:.2f} GB"


def spent(work: Callable[[], object]) -> Spent:
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    work()
    return Spent(time.perf_counter() - wall, sum(os.times()[:4]) - cpu)


def run_program(*words: object, quiet: bool = False) -> Spent:
    start = time.perf_counter()
    errors = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=errors) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    return Spent(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)


def run_command(*words: object, quiet: bool = False) -> Spent:
    return run_program(sys.executable, "-m", "lotwise", *words, quiet=quiet)
