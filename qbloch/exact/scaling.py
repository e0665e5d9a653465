"""The shift and the single factor that spread a data set over the sphere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qbloch._typing import Floats
from qbloch.exact.projection import dot, to_sphere

MAX_MAGNITUDE = 1e100
"""Patterns may lie this far from the centre, in the user's units and after rescaling."""

_WILD = 10.0
_SAMPLE_ROWS = 1024
_BLOCK_VALUES = 2**16


@dataclass(frozen=True)
class Scaling:
    """The map x → (x − centre) / factor."""

    centre: Floats
    factor: float

    @classmethod
    def identity(cls, n_features: int) -> "Scaling":
        """No rescaling: the paper to the letter."""
        return cls(np.zeros(n_features), 1.0)

    @classmethod
    def fit(cls, X: Floats, weights: Floats | None) -> "Scaling":
        """The mean and the root-mean-square distance from it, both without wild rows."""
        median, reach = _bulk(X, weights)
        total, first, second = 0.0, np.zeros(X.shape[1]), 0.0
        for rows, shifted, square in cls(median, 1.0).blocks(X):
            kept = (square <= reach).astype(np.float64)
            if weights is not None:
                kept *= weights[rows]
            total += kept.sum()
            first += kept @ shifted
            second += float(kept @ square)
        mean = first / total
        spread = max(second / total - float(mean @ mean), 0.0) ** 0.5
        if spread < 1 / MAX_MAGNITUDE and np.isinf(reach) and (median != X).any():
            raise ValueError("The rows of X differ by less than 1e-100. Give them in other units.")
        return cls(median + mean, spread or 1.0)

    def apply(self, X: Floats) -> Floats:
        """The rescaled patterns."""
        return (X - self.centre) / self.factor

    def vectors(self, X: Floats) -> Floats:
        """The Bloch vectors of the rescaled patterns."""
        return to_sphere(self.apply(X))

    def check(self, X: Floats) -> None:
        """Refuse patterns that are not finite, or too far away."""
        for _ in self.blocks(X):
            pass

    def blocks(self, X: Floats, width: int = 0) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield rows, x − centre and |x − centre|² in blocks that stay in the processor's cache.

        The factor is left for the caller to fold into its coefficients, and the next block
        overwrites this one. ``width`` is how many more values the caller holds for each row.
        The squares double as the check for NaN and infinity, which saves a pass over ``X``.
        """
        n = X.shape[1]
        step = min(max(_BLOCK_VALUES // (n + width), 16), len(X))
        centre, buffer, ones = np.tile(self.centre, (step, 1)), np.empty((step, n)), np.ones(n)
        limit = (MAX_MAGNITUDE * min(self.factor, 1.0)) ** 2
        for start in range(0, len(X), step):
            block = X[start : start + step]
            with np.errstate(over="ignore", invalid="ignore"):
                shifted = np.subtract(block, centre[: len(block)], out=buffer[: len(block)])
                square = np.square(shifted) @ ones if n < 16 else dot(shifted, shifted)
            if not square.max() <= limit:
                raise _bad_value(X, start + int(np.argmax(~(square <= limit))))
            yield slice(start, start + len(block)), shifted, square


def _bulk(X: Floats, weights: Floats | None) -> tuple[Floats, float]:
    """The median, and the squared distance from it past which a row is wild."""
    if len(X) > 4 * _SAMPLE_ROWS:
        chance = None if weights is None else weights / weights.sum()
        sample, weights = X[np.random.default_rng(0).choice(len(X), _SAMPLE_ROWS, p=chance)], None
    else:
        sample = X
    if not (np.abs(sample) <= MAX_MAGNITUDE).all():
        Scaling.identity(X.shape[1]).check(X)
    median = _quantile(sample, 0.5, weights)
    square = dot(sample - median, sample - median)
    moved = square > 0
    if not moved.any():
        return median, np.inf
    # Where nine rows in ten equal the median, the others set the scale.
    usual = _quantile(square, 0.9, weights) or _quantile(
        square[moved], 0.5, None if weights is None else weights[moved]
    )
    return median, _WILD**2 * float(usual)


def _quantile(values: Floats, level: float, weights: Floats | None) -> Floats:
    """A quantile down the first axis, for which a weight counts as so many repeats."""
    return np.asarray(np.quantile(values, level, axis=0, weights=weights, method="inverted_cdf"))


def _bad_value(X: Floats, row: int) -> ValueError:
    column = int(np.argmax(np.abs(X[row])))
    value = X[row, column]
    what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
    return ValueError(
        f"X contains {what} in row {row}, column {column} (counting from 0). Every value must be "
        "finite, and below 1e100 in size both before and after rescaling."
    )
