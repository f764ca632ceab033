"""The log loss of a linear model, with its gradient and Hessian, each in one pass over the rows.

With one output the loss is Σ w log(1 + exp(∓s)) for scores s = B a; with one for each class, -Σ w log softmax(s)[y].
"""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s, Int32s
from fivefold.engines.linear.design import Array, Design, padded
from fivefold.engines.linear.gram import gram
from fivefold.engines.linear.preconditioners import best_inverse
from fivefold.engines.linear.rows import CHUNK, Rows, Scratch, add_chunk, score_chunk
from fivefold.engines.losses import LEAST_LOG_ODDS, logistic
from fivefold.engines.optimize.conjugate_gradient import Operator
from fivefold.engines.optimize.newton import Expansion

# A floor for the Hessian only: confident rows have next to no curvature, which would make Newton's step endless.
_LEAST_PROBABILITY = 1e-12


class LogLoss:
    """The weighted loss plus ½ `l2` times the squared coefficients, the intercepts aside."""

    def __init__(self, design: Design, labels: NDArray[np.int32], weights: Array, l2: float) -> None:
        self.design, self.labels, self.weights = design, padded(labels), padded(weights)
        self.penalties = np.append(np.full(design.n_columns, l2), 0)

    def expand(self, coefficients: Array) -> Expansion:
        is_binary = len(coefficients) == 1
        per_row = np.empty((len(coefficients), len(self.weights)))
        sweep = _sweep_sigmoid if is_binary else _sweep_softmax
        loss, gradient = self.design.sweep(sweep, coefficients, self.labels, self.weights, per_row)
        shrinkage = self.penalties * coefficients
        curvature = (
            RowCurvature(self.design, self.penalties, per_row[0])
            if is_binary
            else _SoftmaxCurvature(self.design, self.penalties, self.weights, per_row)
        )
        return Expansion(loss + 0.5 * float(np.vdot(shrinkage, coefficients)), gradient + shrinkage, curvature)


@dataclass
class RowCurvature:
    """Σ v a aᵀ + diag(penalties), the Hessian of any loss on one score a row."""

    design: Design
    penalties: Array
    variances: Array  # v, which for the sigmoid is w p (1 - p)

    def times(self, direction: Array) -> Array:
        return self.design.gram_times(direction, self.variances) + self.penalties * direction

    def preconditioner(self) -> Operator:
        inverse = best_inverse(self.design, self.variances, self.penalties, 1)
        return lambda residual: inverse(residual[0])[None]

    def diagonal(self) -> Array:
        return self.design.moments(self.variances)[1:] + self.penalties

    def matrix(self) -> Array:
        return gram(self.design, self.variances) + np.diag(self.penalties)

    def of_columns(self, columns: NDArray[np.intp]) -> "RowCurvature":
        return replace(self, design=self.design.of_columns(columns), penalties=np.append(self.penalties[columns], 0))


@dataclass
class _SoftmaxCurvature:
    """Σ w (diag(p) - p pᵀ) ⊗ a aᵀ."""

    design: Design
    penalties: Array
    weights: Array
    probabilities: Array  # (classes, rows)

    def times(self, direction: Array) -> Array:
        _, product = self.design.sweep(_sweep_softmax_curvature, direction, self.weights, self.probabilities)
        return product + self.penalties * direction

    def preconditioner(self) -> Operator:
        """Each class by itself, but among directions that sum to zero over the classes: the loss is flat otherwise."""
        n_classes = len(self.probabilities)
        inverses = [best_inverse(self.design, row, self.penalties, n_classes) for row in self._variances()]

        def apply(residual: Array) -> Array:
            balanced = residual - residual.mean(axis=0)
            result = np.array([inverse(row) for inverse, row in zip(inverses, balanced, strict=True)])
            return result - result.mean(axis=0)

        return apply

    def diagonal(self) -> Array:
        return np.array([self.design.moments(row)[1] for row in self._variances()]) + self.penalties

    def matrix(self) -> Array:
        """Since p (1 - p) is p times the sum of the others, one Gram matrix for each pair of classes gives it all."""
        n_classes, width = len(self.probabilities), self.design.width
        blocks = np.zeros((n_classes, width, n_classes, width))
        for one, other in combinations(range(n_classes), 2):
            shared = gram(self.design, self.weights * self.probabilities[one] * self.probabilities[other])
            blocks[one, :, other] = blocks[other, :, one] = -shared
            blocks[one, :, one] += shared
            blocks[other, :, other] += shared
        return blocks.reshape(n_classes * width, -1) + np.diag(np.tile(self.penalties, n_classes))

    def of_columns(self, columns: NDArray[np.intp]) -> "_SoftmaxCurvature":
        return replace(self, design=self.design.of_columns(columns), penalties=np.append(self.penalties[columns], 0))

    def _variances(self) -> Array:
        return self.weights * self.probabilities * np.maximum(1 - self.probabilities, _LEAST_PROBABILITY)


@kernel
def _sweep_sigmoid(
    rows: Rows,
    start: int,
    stop: int,
    coefficients: Float64Matrix,
    scratch: Scratch,
    gradient: Float64Matrix,
    labels: Int32s,
    weights: Float64s,
    variances: Float64Matrix,
) -> float:
    """Returns the loss, adds to `gradient`, and overwrites the one row of `variances`."""
    losses = simd.splat(0.0, CHUNK)
    for first in range(start, stop, CHUNK):
        score_chunk(rows, first, coefficients, scratch)
        weight = simd.load(weights, first, CHUNK)
        sign = simd.convert(simd.load(labels, first, CHUNK), np.float64) * 2.0 - 1.0
        loss, wrong, variance = logistic(sign * simd.load(scratch.scores[0], 0, CHUNK), LEAST_LOG_ODDS)
        simd.store(variances[0], first, weight * max(variance, _LEAST_PROBABILITY))
        simd.store(scratch.scores[0], 0, (0.0 - sign) * weight * wrong)
        add_chunk(rows, first, scratch, gradient)
        losses += weight * loss
    return simd.total(losses)


@kernel
def _sweep_softmax(
    rows: Rows,
    start: int,
    stop: int,
    coefficients: Float64Matrix,
    scratch: Scratch,
    gradient: Float64Matrix,
    labels: Int32s,
    weights: Float64s,
    probabilities: Float64Matrix,
) -> float:
    """Returns the loss, adds to `gradient`, and overwrites `probabilities`."""
    loss, scores = 0.0, scratch.scores
    for first in range(start, stop, CHUNK):
        score_chunk(rows, first, coefficients, scratch)
        highest, total = simd.load(scores[0], 0, CHUNK), simd.splat(0.0, CHUNK)
        for output in range(1, len(scores)):
            highest = max(highest, simd.load(scores[output], 0, CHUNK))
        for output in range(len(scores)):
            odds = simd.exp(max(simd.load(scores[output], 0, CHUNK) - highest, LEAST_LOG_ODDS))
            simd.store(probabilities[output], first, odds)
            total += odds
        for lane in range(CHUNK):
            shortfall = simd.lane(highest, lane) - scores[labels[first + lane], lane]
            loss += weights[first + lane] * (shortfall + math.log(simd.lane(total, lane)))
        weight, label = simd.load(weights, first, CHUNK), simd.load(labels, first, CHUNK)
        for output in range(len(scores)):
            probability = simd.load(probabilities[output], first, CHUNK) / total
            simd.store(scores[output], 0, weight * simd.where(label == output, probability - 1.0, probability))
            simd.store(probabilities[output], first, max(probability, _LEAST_PROBABILITY))
        add_chunk(rows, first, scratch, gradient)
    return loss


@kernel
def _sweep_softmax_curvature(
    rows: Rows,
    start: int,
    stop: int,
    direction: Float64Matrix,
    scratch: Scratch,
    product: Float64Matrix,
    weights: Float64s,
    probabilities: Float64Matrix,
) -> float:
    """Adds the Hessian times `direction` to `product`: a row's factors are w p (s - p·s) for its scores s."""
    scores = scratch.scores
    for first in range(start, stop, CHUNK):
        score_chunk(rows, first, direction, scratch)
        mean = total = simd.splat(0.0, CHUNK)
        for output in range(len(scores)):
            probability = simd.load(probabilities[output], first, CHUNK)
            mean += probability * simd.load(scores[output], 0, CHUNK)
            total += probability
        weight, mean = simd.load(weights, first, CHUNK), mean / total  # the floor can take the total above 1
        for output in range(len(scores)):
            deviation = simd.load(scores[output], 0, CHUNK) - mean
            simd.store(scores[output], 0, weight * simd.load(probabilities[output], first, CHUNK) * deviation)
        add_chunk(rows, first, scratch, product)
    return 0.0
