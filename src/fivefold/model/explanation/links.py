"""Contributions to a score, carried through the function that makes a prediction of it.

Each is multiplied by the function's mean slope between the baseline and the row (Shrikumar et al., 2017), so they
still add up exactly, and a player that had none gets none.
"""

from functools import cache

import numpy as np

from fivefold.core.step import Predictor
from fivefold.data.features.typical import TYPICAL_ROWS
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.learners.linear.predictor import LinearPredictor
from fivefold.metrics._inputs import Floats
from fivefold.model.explanation import effort
from fivefold.model.explanation.parts import Explainer, Parts, Setting
from fivefold.model.predictors import Smoothed, Unskewed

_LOG_OF_NOTHING = -750.0  # its exponential rounds to 0
_NEARLY_EQUAL = 1e-9


def linked(predictor: Predictor, parts: Parts) -> Parts:
    """From the parts of its innermost learner's scores to those of its outputs."""
    if isinstance(predictor, Smoothed):
        return _through_smoothing(predictor, linked(predictor.learner, parts))
    if isinstance(predictor, Unskewed):
        return _through_unskewing(predictor, linked(predictor.learner, parts))
    if ends_in_softmax(predictor):
        return _through_softmax(divided(parts, getattr(predictor, "spread", 1.0)))  # a perceptron has one
    return parts


def ends_in_softmax(learner: Predictor) -> bool:
    return isinstance(learner, TreeEnsemble | LinearPredictor) and learner.link in ("logistic", "sigmoid", "softmax")


def linked_from_background(predictor: Predictor, scores: Explainer, setting: Setting) -> Explainer:
    """The mean of `linked` from each row of the background (Chen, Lundberg and Lee, 2022).

    The baseline is then the mean prediction, from which the prediction at the mean score can be far.
    """
    starts = cache(lambda: _slices_of(list(scores.over_background(setting))))

    def link(own: Parts) -> Parts:
        (shares, means, origins), n_rows = starts(), len(own.outputs)
        if len(own.baseline) == 1:  # the slopes are then plain numbers, and need not be found again for each player
            ends, ones = own.outputs.repeat(len(shares), axis=0), np.ones((n_rows * len(shares), 1, 1))
            pairs = linked(predictor, Parts(np.tile(origins, (n_rows, 1)), ones, ends))
            before, slopes, after = (part.reshape(n_rows, len(shares), -1) for part in pairs)
            slopes = np.ascontiguousarray(slopes.transpose(0, 2, 1)) * shares
            moves = own.contributions * slopes.sum(axis=2)[:, None]
            moves -= np.einsum("rks,ps->rpk", slopes, means[..., 0].T.copy())
            return Parts((before[0] * shares[:, None]).sum(axis=0), moves, after[:, 0])
        baseline, moves = np.zeros(predictor.n_outputs), np.zeros((n_rows, means.shape[1], predictor.n_outputs))
        for share, mean, origin in zip(shares, means, origins, strict=True):
            one = linked(predictor, Parts(origin, own.contributions - mean, own.outputs))
            baseline += share * one.baseline
            moves += share * one.contributions
        return Parts(baseline, moves, one.outputs)

    cells = TYPICAL_ROWS * predictor.n_outputs
    seconds = effort.A_LINK * cells * (setting.n_players if predictor.n_outputs > 2 else 4)
    return scores.then(link)._replace(seconds=scores.seconds + seconds, cells=scores.cells + cells)


def _slices_of(background: list[Parts]) -> tuple[Floats, Floats, Floats]:
    """Rows of like scores go together, in up to 32 slices: each one's share, mean contributions and mean scores."""
    contributions, scores = (np.concatenate([parts[field] for parts in background]) for field in (1, 2))
    order = np.lexsort((scores.max(axis=1) - scores.mean(axis=1) * (scores.shape[1] > 1), scores.argmax(axis=1)))
    slices = np.array_split(order, min(len(order), TYPICAL_ROWS))
    means = (np.array([part[rows].mean(axis=0) for rows in slices]) for part in (contributions, scores))
    return np.array([len(rows) / len(order) for rows in slices]), next(means), next(means)


def divided(parts: Parts, divisor: float) -> Parts:
    return Parts(*(part / divisor for part in parts))


def _through_softmax(parts: Parts) -> Parts:
    """A single score is the log odds of the second of two classes.

    A probability moves by L times the move of its log, where L is the logarithmic mean of its two ends (Ang, 2005).
    Its log moves as its score does, less a shift that all classes share, and that keeps their sum at 1.
    """
    if parts.baseline.shape[-1] == 1:
        parts = Parts(*(np.concatenate([np.zeros_like(part), part], axis=-1) for part in parts))
    before, after = _log_softmax(parts.baseline), _log_softmax(parts.outputs)
    distance = np.maximum(np.abs(after - before), 1e-300)
    slopes = (np.exp(np.maximum(after, before)) * -np.expm1(-distance) / distance)[:, None]
    # Measured from the steepest class, huge scores do not cancel.
    moves = parts.contributions - np.take_along_axis(parts.contributions, slopes.argmax(axis=2)[..., None], axis=2)
    moves -= (moves * slopes).sum(axis=2, keepdims=True) / slopes.sum(axis=2, keepdims=True)
    return Parts(np.exp(before), moves * slopes, np.exp(after))


def _through_smoothing(step: Smoothed, parts: Parts) -> Parts:
    parts = parts if step.power == 1 else _through_softmax(_logs_of_power(parts, step.power))
    kept, even = step.n_rows / (step.n_rows + 1), 1 / step.n_outputs / (step.n_rows + 1)
    spread = Parts(*(np.zeros((*part.shape[:-1], step.n_outputs)) for part in parts))
    for whole, part in zip(spread, parts, strict=True):
        whole[..., step.known] = kept * part
    return spread._replace(baseline=spread.baseline + even, outputs=spread.outputs + even)


def _through_unskewing(step: Unskewed, parts: Parts) -> Parts:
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
