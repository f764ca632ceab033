"""The kernels of the losses: each row's gradient and hessian, and the sums of the loss.

Rows are padded to a multiple of eight. A row's weight is positive if it is fitted, negative if it is held out for early
stopping, and zero otherwise. Sums are taken a stripe at a time and then in order, so they do not depend on the threads.
Each kernel returns the sums of the gradients' sizes, of the hessians, of the fitted loss and of the held-out loss.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.kernel import inline, kernel
from fivefold.core.simd import convert, exp, interleave, lane, load, log, splat, store, total, where
from fivefold.core.single_precision import single_exp2, single_log1p
from fivefold.core.spans import Bytes, Float32s, Float64Matrix, Float64s, Int32s
from fivefold.core.team import Member, wait_for_team
from fivefold.engines.losses import HUBER, LANES, PINBALL, huber, pinball, squared
from fivefold.engines.trees.gradient.grow import STRIPE

_BITS_OF_E = 1 / math.log(2)


class Sheet(NamedTuple):
    """What a loss reads and writes besides the scores."""

    shard: Member  # among those who share the rows
    weights: Float32s
    gradients: Float32s  # with the hessians, side by side
    stripe_sums: Float64Matrix


@inline
def _no_sums() -> Any:
    zero = splat(0.0, LANES)
    return zero, zero, zero, zero


@inline
def _record(sheet: Sheet, row: int, gradient: Any, hessian: Any, loss: Any, sums: Any) -> Any:
    weight = convert(load(sheet.weights, row, LANES), np.float64)
    fitted = max(weight, 0.0)
    gradient, hessian = gradient * fitted, hessian * fitted
    store(sheet.gradients, 2 * row, interleave(convert(gradient, np.float32), convert(hessian, np.float32)))
    size = max(gradient, 0.0 - gradient)
    return sums[0] + size, sums[1] + hessian, sums[2] + loss * fitted, sums[3] + loss * (fitted - weight)


@inline
def _close_stripe(sheet: Sheet, first: int, sums: Any) -> None:
    for column in range(4):
        sheet.stripe_sums[first // STRIPE, column] = total(sums[column])


@inline
def totals(shard: Member, parts: Float64Matrix) -> tuple[float, float, float, float]:
    """Of the four sums of each part, once every member has written its own."""
    wait_for_team(shard)
    sums = splat(0.0, 4)
    for part in range(len(parts)):
        sums += load(parts[part], 0, 4)
    return lane(sums, 0), lane(sums, 1), lane(sums, 2), lane(sums, 3)


@kernel
def logistic_gradients(sheet: Sheet, scores: Float64s, labels: Bytes) -> tuple[float, float, float, float]:
    """Of log(1 + exp(-s)), where s is the score with the sign of the row's class.

    As `losses.logistic`, but in float32, which is all that a gradient keeps.
    """
    for first in range(sheet.shard.rank * STRIPE, len(scores), sheet.shard.size * STRIPE):
        sums = _no_sums()
        for row in range(first, min(first + STRIPE, len(scores)), LANES):
            sign = convert(convert(load(labels, row, LANES), np.int32) * 2 - 1, np.float32)
            margin = convert(load(scores, row, LANES), np.float32) * sign
            odds = min(single_exp2(min(margin, 0.0 - margin) * _BITS_OF_E), 1.0)  # of the less likely class
            likelier = 1.0 / (1.0 + odds)
            gradient = convert(where(margin > 0.0, odds * likelier, likelier) * (0.0 - sign), np.float64)
            loss = convert(max(0.0 - margin, 0.0) + single_log1p(odds), np.float64)
            sums = _record(sheet, row, gradient, convert(odds * likelier * likelier, np.float64), loss, sums)
        _close_stripe(sheet, first, sums)
    return totals(sheet.shard, sheet.stripe_sums)


@kernel
def softmax_gradients(
    sheet: Sheet, scores: Float64Matrix, labels: Int32s, normalisers: Float64s, label: int
) -> tuple[float, float, float, float]:
    """For one class. Class 0 begins a round: it alone renews each row's log sum exp, and sums the loss.

    The hessian p (1 - p) is raised by K / (K - 1), since all classes step at once (Friedman, 2001, section 4.6).
    """
    damping, n_rows = len(scores) / (len(scores) - 1), scores.shape[1]
    for first in range(sheet.shard.rank * STRIPE, n_rows, sheet.shard.size * STRIPE):
        sums = _no_sums()
        for row in range(first, min(first + STRIPE, n_rows), LANES):
            own_labels, loss = load(labels, row, LANES), splat(0.0, LANES)
            if label == 0:
                highest, mass, own_score = load(scores[0], row, LANES), loss, loss
                for other in range(1, len(scores)):
                    highest = max(highest, load(scores[other], row, LANES))
                for other in range(len(scores)):
                    mass += exp(load(scores[other], row, LANES) - highest)
                    own_score = where(own_labels == other, load(scores[other], row, LANES), own_score)
                normaliser = highest + log(mass)
                store(normalisers, row, normaliser)
                loss = normaliser - own_score
            p = exp(load(scores[label], row, LANES) - load(normalisers, row, LANES))
            gradient = where(own_labels == label, p - 1.0, p)
            sums = _record(sheet, row, gradient, max(p * (1.0 - p), 0.0) * damping, loss, sums)
        _close_stripe(sheet, first, sums)
    return totals(sheet.shard, sheet.stripe_sums)


@kernel
def error_gradients(sheet: Sheet, errors: Float64s, kind: int, shape: float) -> tuple[float, float, float, float]:
    """Of a loss of the errors, prediction less target. `shape` is the pinball's quantile, or Huber's delta."""
    for first in range(sheet.shard.rank * STRIPE, len(errors), sheet.shard.size * STRIPE):
        sums = _no_sums()
        for row in range(first, min(first + STRIPE, len(errors)), LANES):
            error = load(errors, row, LANES)
            if kind == PINBALL:
                loss, gradient = pinball(error, shape)
            elif kind == HUBER:
                loss, gradient = max(error, 0.0 - error), huber(error, shape)[1]
            else:
                loss, gradient = squared(error)
            sums = _record(sheet, row, gradient, splat(1.0, LANES), loss, sums)
        _close_stripe(sheet, first, sums)
    return totals(sheet.shard, sheet.stripe_sums)
