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


def spent(work: Callable[[], object]) -> Spent:
    cpu, wall = sum(os.times()[:4]), time.perf_counter()
    work()
    return Spent(time.perf_counter() - wall, sum(os.times()[:4]) - cpu)


def run_command(*words: object) -> Spent:
    command = [sys.executable, "-m", "lotwise", *map(str, words)]
    return spent(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
