"""The loss of one row's scores, and its slope by each of them. These few numbers are worked out in float64."""

import math

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.simd import convert, exp, load_rest, log, splat, store, total, view, where
from fivefold.core.spans import Float32Matrix, Float32s, Float64s
from fivefold.engines.losses import LANES, logistic, squared
from fivefold.engines.neural.lanes import flushed

# The targets are values; counts; 0 or 1; and, for the softmax, one number: the index of the class.
SQUARED, POISSON, LOGISTIC, SOFTMAX = range(4)

_LEAST_LOG_ODDS = -50.0
_LANE_NUMBERS = 0x0706050403020100  # a byte each


@inline
def _softmax_loss(scores: Float32s, label: int, weight: float, deltas: Float32s) -> float:
    highest, normaliser = -math.inf, 0.0
    for index in range(len(scores)):
        highest = max(highest, scores[index])
    for index in range(len(scores)):
        odds = math.exp(scores[index] - highest)
        deltas[index] = odds if odds > 1e-15 else 0.0
        normaliser += odds
    for index in range(len(scores)):
        deltas[index] = weight * (deltas[index] / normaliser - (index == label))
    return math.log(normaliser) + highest - scores[label]


@subkernel
def row_loss(kind: int, scores: Float32s, targets: Float32s, weight: float, deltas: Float32s) -> float:
    """Return the loss times `weight`, and write its slopes to `deltas`, which has room for whole vectors."""
    if kind == SOFTMAX:
        return weight * _softmax_loss(scores, int(targets[0]), weight, deltas)
    losses = splat(0.0, LANES)
    for at in range(0, len(scores), LANES):
        score = convert(load_rest(scores, at, LANES), np.float64)
        target = convert(load_rest(targets, at, LANES), np.float64)
        if kind == SQUARED:
            loss, slope = squared(score - target)
        elif kind == POISSON:  # half the deviance; the score is the logarithm of the mean
            slope = exp(score) - target
            loss = target * (log(max(target, 1e-300)) - score) + slope
        else:
            sign = 2.0 * target - 1.0
            loss, wrong, _ = logistic(sign * score, _LEAST_LOG_ODDS)
            slope = 0.0 - sign * wrong
        is_real = convert(view(splat(_LANE_NUMBERS, 1), np.uint8), np.int64) < len(scores) - at
        losses += where(is_real, loss, 0.0)
        store(deltas, at, convert(flushed(where(is_real, slope * weight, 0.0)), np.float32))
    return weight * total(losses)


def mean_loss(kind: int, scores: NDArray[np.float64], targets: Float32Matrix, weights: Float64s) -> float:
    room = np.empty(scores.shape[1] + LANES, np.float32)
    return _total_loss(kind, scores.astype(np.float32), targets, weights, room) / weights.sum()


@kernel
def _total_loss(kind: int, scores: Float32Matrix, targets: Float32Matrix, weights: Float64s, room: Float32s) -> float:
    loss = 0.0
    for row in range(len(scores)):
        loss += row_loss(kind, scores[row], targets[row], weights[row], room)
    return loss
