"""Contributions to a score, carried through the function that makes a prediction of it.

Each is multiplied by the function's mean slope between the baseline and the row (as in Shrikumar et al., 2017), so
they still add up exactly, and a player that had none gets none.
"""

import numpy as np

from fivefold.metrics._inputs import Floats
from fivefold.model.explanation.parts import Parts
from fivefold.model.predictors import Smoothed, Unskewed

_LOG_OF_NOTHING = -750.0  # its exponential rounds to 0
_NEARLY_EQUAL = 1e-9


def divided(parts: Parts, divisor: float) -> Parts:
    return Parts(*(part / divisor for part in parts))


def through_softmax(parts: Parts) -> Parts:
    """A single score is the log odds of the second of two classes.

    A probability moves by L times the move of its log, where L is the logarithmic mean of its two ends (Ang, 2005).
    Its log moves as its score does, less a shift that all classes share, and that keeps their sum at 1.
    """
    if len(parts.baseline) == 1:
        parts = Parts(*(np.concatenate([np.zeros_like(part), part], axis=-1) for part in parts))
    before, after = _log_softmax(parts.baseline), _log_softmax(parts.outputs)
    distance = np.maximum(np.abs(after - before), 1e-300)
    slopes = (np.exp(np.maximum(after, before)) * -np.expm1(-distance) / distance)[:, None]
    # Measured from the steepest class, huge scores do not cancel.
    moves = parts.contributions - np.take_along_axis(parts.contributions, slopes.argmax(axis=2)[..., None], axis=2)
    moves -= (moves * slopes).sum(axis=2, keepdims=True) / slopes.sum(axis=2, keepdims=True)
    return Parts(np.exp(before), moves * slopes, np.exp(after))


def through_smoothing(step: Smoothed, parts: Parts) -> Parts:
    parts = parts if step.power == 1 else through_softmax(_logs_of_power(parts, step.power))
    kept, even = step.n_rows / (step.n_rows + 1), 1 / step.n_outputs / (step.n_rows + 1)
    spread = Parts(*(np.zeros((*part.shape[:-1], step.n_outputs)) for part in parts))
    for whole, part in zip(spread, parts, strict=True):
        whole[..., step.known] = kept * part
    return spread._replace(baseline=spread.baseline + even, outputs=spread.outputs + even)


def through_unskewing(step: Unskewed, parts: Parts) -> Parts:
    before, least = step.restored(parts.baseline), _NEARLY_EQUAL * max(abs(step.low), abs(step.high), 1e-100)
    ends = np.where(np.abs(parts.outputs - parts.baseline) < least, parts.baseline + least, parts.outputs)
    slopes = np.nan_to_num((step.restored(ends) - before) / (ends - parts.baseline))
    return Parts(before, parts.contributions * slopes[:, None], step.restored(parts.outputs))


def _log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _logs_of_power(parts: Parts, power: float) -> Parts:
    """From probabilities to the logs of their powers. One of 0 gets a log that is far below any other."""
    before, after = (
        np.where(p > 0, power * np.log(p), (power + 1) * _LOG_OF_NOTHING) for p in (parts.baseline, parts.outputs)
    )
    moves = parts.outputs - parts.baseline
    runs = np.where(np.abs(moves) > _NEARLY_EQUAL * parts.baseline, moves / (after - before), parts.baseline / power)
    return Parts(before, parts.contributions / np.where(runs > 0, runs, np.inf)[:, None], after)
