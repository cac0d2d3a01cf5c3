"""`simulate`: a made-up market."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lotwise.core.errors import LotwiseError
from lotwise.core.files import PathLike
from lotwise.core.settings import checked
from lotwise.data.simulator import SimulateSettings, Simulation, simulate_market
from lotwise.data.writing import check_format, write_table


def simulate(
    rows: int | None = None,
    municipalities: int | None = None,
    out: PathLike | None = None,
    truth: PathLike | None = None,
    **settings: Any,
) -> Simulation:
    """Make up a market. `out` gets its sales, and `truth` their true values."""
    chosen = checked(SimulateSettings, settings | {"rows": rows, "municipalities": municipalities})
    if out is not None and truth is not None and Path(out).resolve() == Path(truth).resolve():
        raise LotwiseError("--out and --truth must be different files.")
    for path in (out, truth):
        if path is not None:
            check_format(path, chosen.rows)
    simulation = simulate_market(chosen)
    for frame, path in zip(simulation, (out, truth), strict=True):
        if path is not None:
            write_table(frame, path, simulation.sales["lat", "lon"])
    return simulation
