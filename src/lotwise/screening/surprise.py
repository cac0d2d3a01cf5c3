"""How far each price is from its comparables', by a model that is quick rather than sharp."""

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.core.threads import blocks, thread_map
from lotwise.features.homes import Homes, Layout
from lotwise.numerics.nearest import point_tree
from lotwise.numerics.ridge import ridge
from lotwise.numerics.scores import fit_scorer

NEIGHBOURS = 11
SAMPLE = 20_000
MOST_COLUMNS = 30


def price_surprises(homes: Homes, layout: Layout, log_price: Floats, owner: Ints) -> Floats:
    """Log price less that of the nearest other properties, once each is adjusted for its attributes."""
    if len(homes) <= 2 * NEIGHBOURS:
        return np.zeros(len(homes))
    tree = point_tree(homes.position)
    near = np.concatenate(
        thread_map(
            lambda b: tree.query(homes.position[b], NEIGHBOURS + 1)[1].astype(np.int32),
            blocks(len(homes), 20_000),
        )
    )
    sample = slice(None, None, 1 + len(homes) // SAMPLE)

    def local(residuals: Floats, rows: slice) -> Floats:
        others = owner[near[rows]] != owner[rows, None]
        around = np.sort(np.where(others, residuals[near[rows]], np.inf), axis=1)
        counts = others.sum(axis=1)
        middle = np.take_along_axis(around, np.column_stack([(counts - 1) // 2, counts // 2]), axis=1).mean(
            axis=1
        )
        return np.where(counts > 0, middle, np.median(residuals[sample]))

    design = _design(homes, layout, log_price, sample)
    target, weights = log_price[sample], np.ones(len(design[sample]))
    for _ in range(3):
        rows = np.column_stack([design[sample], target]) * np.sqrt(weights)[:, None]
        penalty = np.diag(np.r_[1e-6, np.full(design.shape[1] - 1, 3.0)])
        residuals = log_price - design @ ridge(rows.T @ rows, penalty).astype(np.float32)
        level = local(residuals, sample)
        target = log_price[sample] - level
        misses = np.abs(residuals[sample] - level)
        weights = 1 / (1 + (misses / (3 * np.median(misses) + 1e-6)) ** 2)
    return residuals - np.concatenate(thread_map(lambda b: local(residuals, b), blocks(len(homes), 20_000)))


def _design(homes: Homes, layout: Layout, log_price: Floats, sample: slice) -> Floats:
    """A constant, and scores of the columns that go most with the price."""
    centred = (log_price - np.median(log_price))[sample].clip(-3, 3)

    def scores(at: int, rows: slice) -> Floats:
        column = homes.time if at < 0 else homes.attributes[:, at]
        if at >= 0 and (levels := layout.level_counts[at]):
            known, codes = (np.nan_to_num(column[part], nan=levels).astype(int) for part in (sample, rows))
            return (
                3
                * (np.bincount(known, centred, levels + 1) / (np.bincount(known, minlength=levels + 1) + 20))[
                    codes
                ]
            )
        score = np.log if at == layout.area else fit_scorer(column[sample])
        values, blank = score(column[rows]) * (3 if at == layout.area else 1), np.isnan(column[sample])
        usual = (
            np.mean(score(column[sample][~blank])) * (3 if at == layout.area else 1)
            if not blank.all()
            else 0.0
        )
        # A blank stands where its sales' prices put it.
        return np.nan_to_num(values - usual, nan=2 * centred[blank].sum() / (blank.sum() + 20))

    def strength(at: int) -> float:
        column = scores(at, sample)
        return abs(column @ (centred - centred.mean())) / (np.linalg.norm(column) + 1e-9)

    chosen = sorted(range(-1, len(layout.names)), key=strength, reverse=True)[
        : min(MOST_COLUMNS, len(homes) // 8)
    ]
    design = np.ones((len(homes), 1 + len(chosen)), np.float32, order="F")
    thread_map(
        lambda at: np.copyto(design[:, 1 + at], scores(chosen[at], slice(None)), "same_kind"),
        range(len(chosen)),
    )
    return design
