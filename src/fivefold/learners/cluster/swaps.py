"""A way out of a local minimum: move one centre from where it is least missed to where one is most wanted.

Rounds alone cannot take a centre across the data. This is the step of Lattanzi and Sohler (2019), from a few rows.
"""

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, Float64s, FloatMatrix, Int32s
from fivefold.learners.cluster.points import Array, DensePoints

_CANDIDATES = 3
_MOST_COSTS = 2**22  # for more, a sample of the rows decides


def swapped(points: DensePoints, centres: Array, random: np.random.Generator) -> Array:
    if (size := max(_MOST_COSTS // len(centres), 10 * len(centres))) < len(points.weights):
        points = points.subset(np.sort(random.choice(len(points.weights), size, replace=False)))
    costs = points.costs(centres)
    labels, (own, next_best) = np.empty(len(costs), np.int32), np.empty((2, len(costs)))
    _two_nearest(costs, labels, own, next_best)
    if not (ends := np.cumsum(own * points.weights))[-1]:
        return centres
    candidates = points.rows(np.searchsorted(ends, (1 - random.random(_CANDIDATES)) * ends[-1]))
    errors = np.zeros((_CANDIDATES, len(centres) + 1))
    _add_errors(points.costs(candidates), labels, own, next_best, points.weights, errors)
    candidate, dropped = divmod(int(np.argmin(errors[:, :-1] + errors[:, -1:])), len(centres))
    centres = centres.copy()
    centres[dropped] = candidates[candidate]
    return centres


@kernel
def _two_nearest(costs: FloatMatrix, labels: Int32s, own: Float64s, next_best: Float64s) -> None:
    for row in range(len(costs)):
        label, least, second = 0, np.inf, np.inf
        for centre in range(costs.shape[1]):
            cost = costs[row, centre]
            label, least, second = (
                simd.where(cost < least, centre, label),
                min(cost, least),
                min(max(cost, least), second),
            )
        labels[row], own[row], next_best[row] = label, least, second


@kernel
def _add_errors(
    costs: FloatMatrix, labels: Int32s, own: Float64s, next_best: Float64s, weights: Float64s, errors: Float64Matrix
) -> None:
    """For each candidate: what dropping each centre would add; and last, the error with none dropped."""
    for row in range(len(costs)):
        for candidate in range(len(errors)):
            kept = min(own[row], costs[row, candidate])
            errors[candidate, labels[row]] += weights[row] * (min(next_best[row], costs[row, candidate]) - kept)
            errors[candidate, errors.shape[1] - 1] += weights[row] * kept
