"""Multivariate adaptive regression splines (Friedman 1991).

For every parent term, column and knot, the forward pass keeps the candidate hinge's products with
itself, its linear term and the residual, each net of the terms so far. A new term then costs one pass.
"""

from dataclasses import dataclass

import numpy as np

from lotwise.core.arrays import Floats, Ints
from lotwise.numerics.binning import binned
from lotwise.numerics.compiled import compiled

MOST_KNOTS = 48
SPAN_ALPHA = 0.05
DEPENDENT = 1e-7
LEAST_GAIN = 1e-4
"""Of R squared, for a pair of terms."""


@dataclass(frozen=True)
class Splines:
    """Each term is a product of hinges max(0, sign (x - knot)). A sign of zero pads a short product."""

    columns: Ints
    knots: Floats
    signs: Floats
    coefficients: Floats

    def basis(self, x: Floats) -> Floats:
        hinges = np.maximum(self.signs * (x[:, self.columns] - self.knots), 0)
        return (hinges + (self.signs == 0)).prod(axis=2)

    def predict(self, x: Floats) -> Floats:
        return self.basis(x) @ self.coefficients


Hinge = tuple[int, float, float]


def fit_mars(x: Floats, y: Floats, degree: int, most_terms: int) -> tuple[Splines, Floats]:
    """The model with the least GCV, and its basis on the rows. Columns should be of about unit scale."""
    terms, basis = forward_pass(x, y, degree, most_terms)
    kept, coefficients = backward_pass(basis, y, 3.0 if degree > 1 else 2.0)
    padded = np.array([[*terms[at], *[(0, 0.0, 0.0)] * (degree - len(terms[at]))] for at in kept])
    return Splines(padded[..., 0].astype(np.int64), padded[..., 1], padded[..., 2], coefficients), basis[
        kept
    ].T


def candidate_knots(x: Floats) -> Floats:
    """A row for each column: its least value, which makes a hinge linear, then values that the rows have."""
    n, p = x.shape
    minspan = max(1, int(-np.log2(-np.log1p(-SPAN_ALPHA) / (p * n)) / 2.5))
    most = int(np.clip(n // minspan, 2, MOST_KNOTS))
    bins, _ = binned(x, most)
    knots = np.full((p, most), np.inf)
    for at in range(p):
        np.minimum.at(knots[at], bins[at], x[:, at])
    return np.where(np.isfinite(knots), knots, x.max(axis=0)[:, None])


def endspan(p: int) -> int:
    return round(3 - np.log2(SPAN_ALPHA / p))


def forward_pass(x: Floats, y: Floats, degree: int, most_terms: int) -> tuple[list[list[Hinge]], Floats]:
    """The terms, and their values as rows."""
    n, p = x.shape
    knots, columns = candidate_knots(x), np.ascontiguousarray(x.T)
    bins = np.array(
        [np.searchsorted(row, column, "right") - 1 for row, column in zip(knots, columns, strict=True)],
        np.uint8,
    )
    basis, q = np.zeros((most_terms, n)), np.zeros((most_terms, n))
    basis[0], q[0] = 1, n**-0.5
    terms: list[list[Hinge]] = [[]]
    residual = y - y.mean()
    total = residual @ residual
    parents: list[int] = []
    supports: list[Ints] = []
    # For each parent, column and knot: hinge.hinge, hinge.linear, hinge.residual, and the first unnetted.
    cc, cu, cr, raw = np.zeros((4, most_terms, p, knots.shape[1]))
    netted = 0
    while len(terms) + 2 <= most_terms and residual @ residual > 1e-3 * total:
        count = len(terms)
        fresh = np.ascontiguousarray(q[netted:count].T)
        along = q[netted:count] @ y
        for slot, parent in enumerate(parents):
            cq = _hinge_products(supports[slot], basis[parent], bins, columns, knots, fresh)
            _net(cq, along, cc[slot], cu[slot], cr[slot])
        if new_parents := [at for at in range(netted, count) if len(terms[at]) < degree]:
            everything = np.ascontiguousarray(np.vstack([q[:count], residual]).T)
        for parent in new_parents:
            slot = len(parents)
            parents.append(parent)
            supports.append(np.flatnonzero(basis[parent]))
            _hinge_squares(
                supports[slot],
                basis[parent],
                bins,
                columns,
                knots,
                endspan(p) * (1 + bool(parent)),
                cc[slot],
                cu[slot],
            )
            raw[slot] = cc[slot]
            raw[slot, [column for column, _, _ in terms[parent]]] = 0
            cq = _hinge_products(supports[slot], basis[parent], bins, columns, knots, everything)
            cr[slot] = cq[..., -1]
            _net(np.ascontiguousarray(cq[..., :-1]), np.zeros(count), cc[slot], cu[slot], cr[slot])
        netted = count

        gains = _gains(*(table[: len(parents)] for table in (cc, cu, cr, raw)))
        slot, column, knot = map(int, np.unravel_index(gains.argmax(), gains.shape))
        if gains[slot, column, knot] <= LEAST_GAIN * total:
            break
        raw[slot, column, knot] = 0
        for sign in (1.0, -1.0):
            term = basis[parents[slot]] * np.maximum(sign * (columns[column] - knots[column, knot]), 0)
            at, rest = len(terms), term
            for _ in range(2):
                rest = rest - (q[:at] @ rest) @ q[:at]
            if rest @ rest > DEPENDENT * (term @ term):
                basis[at], q[at] = term, rest / np.linalg.norm(rest)
                residual = residual - (q[at] @ residual) * q[at]
                terms.append([*terms[parents[slot]], (column, knots[column, knot], sign)])
    return terms, basis[: len(terms)]


def _gains(cc: Floats, cu: Floats, cr: Floats, raw: Floats) -> Floats:
    """The fall in RSS from each pair of hinges. Knot 0 is the linear term, which a pair also spans."""
    uu, ur = cc[..., :1], cr[..., :1]
    inverse = np.divide(1, uu, out=np.zeros(uu.shape), where=uu > DEPENDENT * np.abs(raw[..., :1]) + 1e-12)
    rest = cc - cu**2 * inverse
    extra = np.divide(
        (cr - cu * ur * inverse) ** 2, rest, out=np.zeros(rest.shape), where=rest > DEPENDENT * raw + 1e-12
    )
    return np.where(raw > 0, ur**2 * inverse + extra, 0)


def backward_pass(basis: Floats, y: Floats, penalty: float) -> tuple[Ints, Floats]:
    """The terms to keep, and their coefficients."""
    n, norms = len(y), np.linalg.norm(basis, axis=1)
    gram, right = basis @ basis.T / np.outer(norms, norms), basis @ y / norms
    inverse = np.linalg.inv(gram + 1e-12 * np.eye(len(gram)))
    beta, kept = inverse @ right, np.arange(len(gram))
    rss = float(np.sum((y - (beta / norms) @ basis) ** 2))
    best = (np.inf, kept[:1], np.array([y.mean()]))
    while True:
        charge = len(kept) + penalty * (len(kept) - 1) / 2
        if charge < n and (gcv := rss / (1 - charge / n) ** 2) <= best[0]:
            best = (gcv, kept, beta / norms[kept])
        if len(kept) == 1:
            return best[1], best[2]
        rises = beta**2 / np.diag(inverse)
        out = 1 + int(rises[1:].argmin())
        rss, pivot, rest = rss + rises[out], inverse[out] / inverse[out, out], np.arange(len(kept)) != out
        beta, inverse = (
            (beta - pivot * beta[out])[rest],
            (inverse - np.outer(pivot, inverse[out]))[np.ix_(rest, rest)],
        )
        kept = kept[rest]


@compiled
def _hinge_products(
    rows: Ints, parent: Floats, bins: Ints, columns: Floats, knots: Floats, vectors: Floats
) -> Floats:
    """For each column and knot, the product of parent max(0, x - knot) with each of the vectors."""
    width = vectors.shape[1]
    products = np.zeros((len(knots), knots.shape[1], width))
    plain = np.zeros((knots.shape[1], width))
    for j in range(len(knots)):
        out = products[j]
        for i in rows:
            b, weight = bins[j, i], parent[i]
            moment = weight * columns[j, i]
            for m in range(width):
                plain[b, m] += weight * vectors[i, m]
                out[b, m] += moment * vectors[i, m]
        for m in range(width):
            above = above_moment = 0.0
            for b in range(knots.shape[1] - 1, -1, -1):
                above, above_moment = above + plain[b, m], above_moment + out[b, m]
                out[b, m], plain[b, m] = above_moment - knots[j, b] * above, 0.0
    return products


@compiled
def _hinge_squares(
    rows: Ints, parent: Floats, bins: Ints, columns: Floats, knots: Floats, span: int, cc: Floats, cu: Floats
) -> None:
    """`cc` is negative where a knot has fewer than `span` rows on one side, so that it is never chosen."""
    for j in range(len(knots)):
        sums = np.zeros((knots.shape[1], 5))
        for i in rows:
            b, square, x = bins[j, i], parent[i] ** 2, columns[j, i]
            sums[b, 0] += square
            sums[b, 1] += square * x
            sums[b, 2] += square * x * x
            sums[b, 3] += 1
            sums[b, 4] += x > knots[j, b]
        s0 = s1 = s2 = count = 0.0
        for b in range(knots.shape[1] - 1, -1, -1):
            above, t, least = count + sums[b, 4], knots[j, b], knots[j, 0]
            s0, s1, s2, count = s0 + sums[b, 0], s1 + sums[b, 1], s2 + sums[b, 2], count + sums[b, 3]
            cu[j, b] = s2 - (t + least) * s1 + t * least * s0
            cc[j, b] = s2 - 2 * t * s1 + t * t * s0
            if above < span or (b > 0 and len(rows) - count < span):
                cc[j, b] = -cc[j, b]


@compiled
def _net(cq: Floats, along: Floats, cc: Floats, cu: Floats, cr: Floats) -> None:
    """Take out what some new orthonormal vectors explain."""
    for j in range(cq.shape[0]):
        for b in range(cq.shape[1]):
            for m in range(cq.shape[2]):
                cc[j, b] -= cq[j, b, m] ** 2
                cu[j, b] -= cq[j, b, m] * cq[j, 0, m]
                cr[j, b] -= cq[j, b, m] * along[m]
