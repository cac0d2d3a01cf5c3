"""Screens for a price that does not go with the property."""

import numpy as np
from scipy.special import chdtri

from lotwise.numerics.mcd import robust_distances
from lotwise.numerics.scores import correlations
from lotwise.screening.records import Records
from lotwise.screening.rules import Findings

ODD_FACTOR = 2.5
ODD_DEVIATIONS = 5.0
MAHALANOBIS_TAIL = 0.001
MOST_MEASURES = 3


def newer_buildings(records: Records) -> Findings:
    """The price was for the land or an older house. A home finished the next year may be sold off plan."""
    built, date = records.roles.built, records.roles.date
    if not built or not date:
        return {}
    years_later = (records.frame[built] - records.frame[date].dt.year()).to_numpy()
    newer = years_later > 1
    if (years_later == 1).any():
        newer |= (years_later == 1) & (records.surprise < -np.log(1.5))
    return {"a building newer than its sale": newer}


def odd_prices(records: Records) -> Findings:
    surprise = records.surprise
    bound = max(np.log(ODD_FACTOR), ODD_DEVIATIONS * 1.4826 * float(np.median(np.abs(surprise))))
    return {
        "a price far below its comparables": surprise < -bound,
        "a price far above its comparables": surprise > bound,
    }


def mahalanobis(records: Records) -> Findings:
    """On log price and the measured numbers that go most with it. Tied counts would make it singular."""
    step = 1 + len(records.homes) // 5000
    measures = []
    for column in records.homes.attributes[:, records.layout.level_counts == 0].T:
        sample = column[::step]
        values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
        is_measured = len(values) > 20 and max(counts.max(), np.isnan(sample).sum()) < 0.2 * len(sample)
        # Building comes in booms, so years are far from Gaussian.
        if is_measured and np.mean((sample > 1800) & (sample < 2100)) < 0.7:
            filled = np.nan_to_num(column, nan=float(np.nanmedian(sample)))
            measures.append(np.log(filled) if filled.min() > 0 else np.arcsinh(filled))
    if not measures or len(records.homes) < 50 or not records.log_price.std():
        return {}
    strength = np.abs(
        correlations(np.column_stack([c[::step] for c in (records.log_price, *measures)]))[0, 1:]
    )
    chosen = [records.log_price]
    for at in np.argsort(-strength, kind="stable"):
        # Living area equals the area above ground in most homes, and MCD would call all the rest outliers.
        is_new = all(np.mean(measures[at][::step] == other[::step]) < 0.1 for other in chosen)
        if is_new and len(chosen) <= min(MOST_MEASURES, len(records.homes) // 25):
            chosen.append(measures[at])
    x = np.column_stack(chosen)
    return {"a large robust Mahalanobis distance": robust_distances(x) > chdtri(x.shape[1], MAHALANOBIS_TAIL)}
