"""A fitted linear model: scores s = W x + b, then the identity, the sigmoid or the softmax.

Kernels take the place of BLAS, whose rounding depends on where a row stands in its batch.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel
from fivefold.core.spans import Float64Matrix, Float64s, FloatMatrix, Floats, Int32s, Int64s
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map

Link = Literal["identity", "sigmoid", "softmax"]

_LANES = 8
_WORK_OF_A_BLOCK = 2**20
_LARGEST_SCORE = 1e300


@dataclass
class LinearPredictor(Predictor):
    _kind: ClassVar[str] = "linear"
    _version: ClassVar[int] = 1

    slopes: NDArray[np.float64]  # (scores, inputs); the sigmoid has one score for its two classes
    intercepts: NDArray[np.float64]
    link: Link

    @property
    def n_inputs(self) -> int:
        return self.slopes.shape[1]

    @property
    def n_outputs(self) -> int:
        return 2 if self.link == "sigmoid" else len(self.slopes)

    def _check(self) -> None:
        self._require(self.link in get_args(Link), "an unknown link")
        self._require_array("slopes", np.float64, (1 if self.link == "sigmoid" else None, None))
        self._require_array("intercepts", np.float64, (len(self.slopes),))
        self._require(self.slopes.size, "no coefficients")
        self._require(np.isfinite(self.slopes).all() and np.isfinite(self.intercepts).all(), "a coefficient not finite")

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        return self.linked(self.scores(X, n_threads))

    def scores(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        """(rows, scores). NaN or infinity in a row of X leaves none of its scores finite."""
        n_rows = X.shape[0]
        scores = np.empty((n_rows, len(self.slopes)))
        if isinstance(X, np.ndarray):
            if n_threads == 1:
                _dense_scores(X, self.slopes, self.intercepts, scores)
                return scores

            def score(block: slice) -> None:
                _dense_scores(X[block], self.slopes, self.intercepts, scores[block])
        else:
            starts, columns = X.indptr.astype(np.int64, copy=False), X.indices.astype(np.int32, copy=False)

            def score(block: slice) -> None:
                _sparse_scores(X.data, starts[block.start :], columns, self.slopes, self.intercepts, scores[block])

        rows_of_a_block = 1 + _WORK_OF_A_BLOCK * n_rows // (1 + (X.size + n_rows) * len(self.slopes))
        parallel_map(score, blocks(n_rows, rows_of_a_block), n_threads)
        return scores

    def linked(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.link == "identity":
            return scores
        probabilities = np.empty((len(scores), self.n_outputs))
        softmax(scores, probabilities)
        return probabilities


@kernel
def _dense_scores(X: FloatMatrix, slopes: Float64Matrix, intercepts: Float64s, scores: Float64Matrix) -> None:
    """`slopes` is (outputs, columns). Overwrites `scores`, which is (rows, outputs)."""
    whole = X.shape[1] - X.shape[1] % _LANES
    for row in range(len(X)):
        for output in range(len(slopes)):
            sums = simd.splat(0.0, _LANES)
            for column in range(0, whole, _LANES):
                cells = simd.convert(simd.load(X[row], column, _LANES), np.float64)
                sums = simd.multiply_add(cells, simd.load(slopes[output], column, _LANES), sums)
            score = simd.total(sums)
            for column in range(whole, X.shape[1]):
                score += X[row, column] * slopes[output, column]
            scores[row, output] = score + intercepts[output]


@kernel
def _sparse_scores(
    values: Floats, starts: Int64s, columns: Int32s, slopes: Float64Matrix, intercepts: Float64s, scores: Float64Matrix
) -> None:
    """As `_dense_scores`, for the parts of a CSR matrix."""
    for row in range(len(scores)):
        for output in range(len(slopes)):
            score = 0.0
            for at in range(starts[row], starts[row + 1]):
                score += values[at] * slopes[output, columns[at]]
            scores[row, output] = score + intercepts[output]


@inline
def _bounded(score: Any) -> Any:
    """A score that overflowed, as a number."""
    return min(max(score, -_LARGEST_SCORE), _LARGEST_SCORE) if score == score else 0.0


@kernel
def softmax(scores: Float64Matrix, probabilities: Float64Matrix) -> None:
    """Overwrites `probabilities`, which is (rows, classes). The sigmoid is the softmax of 0 and its one score."""
    n_classes = probabilities.shape[1]
    implied = n_classes - scores.shape[1]
    for row in range(len(scores)):
        out, highest, total = probabilities[row], -math.inf, 0.0
        for index in range(n_classes):
            out[index] = _bounded(scores[row, index - implied]) if index >= implied else 0.0
            highest = max(highest, out[index])
        for index in range(n_classes):
            out[index] = math.exp(out[index] - highest)
            total += out[index]
        for index in range(n_classes):
            out[index] /= total
