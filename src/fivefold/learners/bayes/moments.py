"""The weight, mean and variance of each class in each column, leaving out missing cells.

A block of rows takes two passes, the second about the means of the first, so that a column near 1e9 keeps its digits.
Blocks and batches are then merged as by Chan, Golub and LeVeque (1979).
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s, FloatMatrix, Int32s
from fivefold.core.threads import blocks, parallel_map
from fivefold.learners.bayes.posterior import Array

_CELLS_A_BLOCK = 2**19


class Moments(NamedTuple):
    """Each is (classes, columns), or (columns,) once pooled."""

    weights: Array
    means: Array
    variances: Array

    @classmethod
    def of(cls, X: Any, y: NDArray[np.int32], weights: Array, n_classes: int, n_threads: int) -> "Moments":
        def measure(rows: slice) -> Moments:
            means = np.zeros((n_classes, X.shape[1]))
            for _ in range(2):
                totals, sums, squares = np.zeros((3, *means.shape))
                _add_deviations(X[rows], y[rows], weights[rows], means, totals, sums, squares)
                shift = _ratio(sums, totals)
                means += shift
            return cls(totals, means, np.maximum(_ratio(squares, totals) - shift**2, 0))

        size = max(_CELLS_A_BLOCK // X.shape[1], 64 * n_classes)
        return reduce(cls.merged, parallel_map(measure, blocks(len(X), size), n_threads))

    def merged(self, other: "Moments") -> "Moments":
        weights, gap = self.weights + other.weights, other.means - self.means
        own, others = _ratio(self.weights, weights), _ratio(other.weights, weights)
        variances = own * self.variances + others * other.variances + (own * gap) * (others * gap)
        return Moments(weights, self.means + others * gap, variances)

    def pooled(self) -> "Moments":
        """Of all the classes together."""
        return reduce(Moments.merged, map(Moments, *self))


def _ratio(sums: Array, totals: Array) -> Array:
    return sums / np.where(totals > 0, totals, 1)


@kernel
def _add_deviations(
    X: FloatMatrix,
    y: Int32s,
    weights: Float64s,
    centres: Float64Matrix,
    totals: Float64Matrix,
    sums: Float64Matrix,
    squares: Float64Matrix,
) -> None:
    """Adds Σ w, Σ w d and Σ w d², for deviations d from the `centres`, to the last three: each (classes, columns)."""
    for row in range(len(X)):
        label, weight = y[row], weights[row]
        for column in range(X.shape[1]):
            deviation = X[row, column] - centres[label, column]
            is_present = abs(X[row, column]) < math.inf
            deviation = deviation if is_present else 0.0
            totals[label, column] += weight if is_present else 0.0
            sums[label, column] += weight * deviation
            squares[label, column] += weight * deviation * deviation
