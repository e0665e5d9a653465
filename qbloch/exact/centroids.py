"""The paper's two classifiers: one centroid for each class, and the nearest wins."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array
from scipy.spatial.distance import cdist

from qbloch._typing import Bools, Floats, Ints
from qbloch.exact.projection import dot, to_sphere
from qbloch.exact.scaling import Scaling

NORMALIZED = "normalized_trace"
"""The metric of the classical centroid."""


@dataclass(frozen=True)
class CentroidRule:
    """Ranks classes by a loss that is affine in the pattern's Bloch vector r.

    loss = gain · (h − r·c / 2) for the centroid c:

    ====================  ============  ========  ==========================
    metric                h             gain      distance
    ====================  ============  ========  ==========================
    trace                 (1 + |c|²)/4  1         √loss
    Bures                 1/2           1         √(2 − 2√(1 − loss))
    normalised trace      1/2           1 + |a|²  √((1 + |x|²) · loss)
    ====================  ============  ========  ==========================

    Here a is the class's mean, and Hilbert–Schmidt is the same as trace.
    """

    scaling: Scaling
    metric: str
    offsets: Floats
    """Centroids minus the north pole, where unscaled data crowd; shape (classes, n + 1)."""
    temperature: float

    copies = 1

    @classmethod
    def fit(
        cls, X: Floats, codes: Ints, weights: Floats | None, scaling: Scaling, metric: str
    ) -> "CentroidRule":
        """Fit to patterns whose classes are numbered from 0 by ``codes``."""
        totals = class_totals(codes, weights)
        quantum = _mean_offsets(X, codes, weights, scaling, totals)
        if metric == NORMALIZED:
            means = _class_means(X, codes, weights, scaling, totals)
            depth = 2 / (1 + dot(means, means))
            offsets = np.column_stack([means * depth[:, None], -depth])
            own_loss = (dot(offsets - quantum, offsets - quantum) + _impurity(quantum)) / depth / 2
        else:
            offsets, own_loss = quantum, _impurity(quantum) / 4
        # That of Gaussian classes, with a floor for classes that are single points.
        spread = max(totals @ own_loss / totals.sum(), 1e-3 * offsets.var(axis=0).sum(), 1e-200)
        return cls(scaling, metric, _merge_twins(offsets), 2 * float(spread) / X.shape[1])

    @cached_property
    def centroids(self) -> Floats:
        """Bloch vectors, shape (classes, n + 1)."""
        centroids = self.offsets.copy()
        centroids[:, -1] += 1
        return centroids

    @property
    def uses_purity(self) -> bool:
        """Whether the loss depends on the centroid's length."""
        return self.metric not in ("bures", NORMALIZED)

    @cached_property
    def gains(self) -> Floats:
        """The factor of each class's loss."""
        if self.metric == NORMALIZED:
            return -2 / self.offsets[:, -1]
        return np.ones(len(self.offsets))

    @cached_property
    def distinct(self) -> Bools:
        """False for a class whose centroid an earlier class has too: it loses every tie."""
        first = np.zeros(len(self.offsets), dtype=bool)
        first[np.unique(self.offsets, axis=0, return_index=True)[1]] = True
        return first

    def losses(self, products: Floats, squares: Floats) -> Floats:
        """Losses from r·c, shape (patterns, classes), and |c|², shape (classes,)."""
        base = (1 + squares) / 4 if self.uses_purity else 0.5
        return self.gains * (base - products / 2)

    def to_distances(self, losses: Floats, X: Floats) -> Floats:
        """Distances from losses, which are first clipped to their possible range."""
        losses = np.clip(losses, 0.0, self.gains)
        if self.metric == "bures":
            losses = 2 * losses / (1 + np.sqrt(1 - losses))
        if self.metric == NORMALIZED:
            x = self.scaling.apply(X)
            return self.scaling.factor * np.sqrt(1 + dot(x, x))[:, None] * np.sqrt(losses)
        return np.sqrt(losses)

    def distances(self, X: Floats) -> Floats:
        """Distances from coordinate differences, so that they stay exact near zero."""
        out = np.empty((len(X), len(self.offsets)))
        factor = self.scaling.factor
        for rows, shifted, _ in self.scaling.blocks(X, len(self.offsets)):
            if self.metric == NORMALIZED:
                out[rows] = cdist(shifted, factor * self.offsets[:, :-1] / -self.offsets[:, -1:])
                continue
            losses = cdist(to_sphere(shifted / factor), self.centroids, "sqeuclidean") / 4
            if self.metric == "bures":
                losses += _impurity(self.offsets) / 4
            out[rows] = self.to_distances(losses, X[rows])
        return out

    def scores(self, X: Floats) -> Floats:
        """Minus the losses, up to a constant in each row."""
        out = np.empty((len(X), len(self.offsets)))
        for rows, scores, square in self._stretched_scores(X):
            np.divide(scores.T, 1 + square[:, None] / self.scaling.factor**2, out=out[rows])
        return out

    def labels(self, X: Floats) -> Ints:
        """The index of each pattern's nearest class; a tie goes to the first."""
        out = np.empty(len(X), dtype=np.intp)
        for rows, scores, _ in self._stretched_scores(X):
            out[rows] = scores[1] > scores[0] if len(scores) == 2 else scores.argmax(axis=0)
        return out

    def _stretched_scores(self, X: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Scores times 1 + |x|², which are linear in x, |x|² and 1; shape (classes, block)."""
        factor, depth = self.scaling.factor, -self.offsets[:, -1]
        linear = self.gains[:, None] * self.offsets[:, :-1] / factor
        if self.metric == NORMALIZED:
            curve, constant = np.zeros_like(depth), -dot(linear, linear) * factor**2 / 4
        else:
            curve = -dot(self.offsets, self.offsets) / 4 if self.uses_purity else -depth / 2
            constant = depth + curve
        twins = np.flatnonzero(~self.distinct)
        originals = [np.argmax((self.offsets == self.offsets[k]).all(axis=1)) for k in twins]
        for rows, shifted, square in self.scaling.blocks(X, len(depth)):
            scores = linear @ shifted.T
            scores += (curve / factor**2)[:, None] * square
            scores += constant[:, None]
            scores[twins] = scores[originals]  # BLAS may round equal rows differently
            yield rows, scores, square


def _impurity(offsets: Floats) -> Floats:
    """1 − |c|², with rounding noise set to zero."""
    depth = -offsets[:, -1]
    value = 2 * depth - dot(offsets, offsets)
    return np.where(value > 1e-14 * depth, value, 0.0)


def class_totals(codes: Ints, weights: Floats | None) -> Floats:
    """The weight of each class."""
    return np.bincount(codes, weights).astype(np.float64)


def class_sums(values: Floats, codes: Ints, weights: Floats, classes: int) -> Floats:
    """The weighted sum of each class's rows of ``values``."""
    adder = csc_array((weights, codes, np.arange(len(codes) + 1)), shape=(classes, len(codes)))
    return np.asarray(adder @ values)


def _mean_offsets(
    X: Floats, codes: Ints, weights: Floats | None, scaling: Scaling, totals: Floats
) -> Floats:
    """Class means of r − north pole = (x, −1) · 2 / (|x|² + 1)."""
    sums = np.zeros((len(totals), X.shape[1] + 1))
    for rows, shifted, square in scaling.blocks(X):
        depth = 2 * scaling.factor**2 / (square + scaling.factor**2)
        if weights is not None:
            depth *= weights[rows]
        sums[:, :-1] += class_sums(shifted, codes[rows], depth, len(totals)) / scaling.factor
        sums[:, -1] -= np.bincount(codes[rows], depth, len(totals))
    return sums / totals[:, None]


def _class_means(
    X: Floats, codes: Ints, weights: Floats | None, scaling: Scaling, totals: Floats
) -> Floats:
    sums = np.zeros((len(totals), X.shape[1]))
    for rows, shifted, _ in scaling.blocks(X):
        w = np.ones(len(shifted)) if weights is None else weights[rows]
        sums += class_sums(shifted, codes[rows], w, len(totals))
    return sums / totals[:, None] / scaling.factor


def _merge_twins(offsets: Floats) -> Floats:
    """Make centroids equal that differ only by rounding, so that their classes tie."""
    close = cdist(offsets, offsets) <= 1e-14 * np.linalg.norm(offsets, axis=1)
    return np.asarray(offsets[close.argmax(axis=1)])
